"""Cutting data into as many partitions as its size asks for, in pieces that are not tiny."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.wiring.arguments import Call, Once, for_beam
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.lineage import annotate, take_notes
from beam_ssj.wiring.memory import memory_budget
from beam_ssj.wiring.packed import InThreads, Keyed, Packed, PackedFn, at_bundle_end
from beam_ssj.wiring.shuffle import flat_map, merged, shard_count, whole_table
from beam_ssj.wiring.transform import Transform

PARTITION_BYTES = 256 << 20  # what a step may need for one partition
_SHARE_OF_BUDGET = 8  # a few are in flight at once
# Up to this many, partitions stay small: they then fit the processor's cache and fill its cores.
_SMALL_PARTITIONS, _SMALL_BYTES = 20, 32 << 20
_PIECE_BYTES, _LEAST_POOL_BYTES, _MOST_POOL_BYTES = 256 << 10, 8 << 20, 64 << 20
_BYTES_PER_CELL, _COPIES = 16, 3


def weight_of(rows: Rows) -> int:
    """About the bytes that a step needs for these rows."""
    texts = (
        each for each in rows.table.columns if each.type in (pa.large_string(), pa.large_binary())
    )
    content = sum(pc.sum(pc.binary_length(each)).as_py() or 0 for each in texts)
    return int(_COPIES * (content + _BYTES_PER_CELL * len(rows) * rows.table.num_columns))


def partitions_for(
    label: str,
    *collections: beam.PCollection,
    weigh: Callable[[Any], int] = weight_of,
    num_shards: int | None = None,
) -> Once:
    """A step's argument that becomes the number of partitions, once the collections are whole.

    `weigh` must add up to the same however the rows are batched, so that a retry agrees.
    """
    pipeline = collections[0].pipeline
    budget = memory_budget(pipeline)
    most_bytes = min(PARTITION_BYTES, budget // _SHARE_OF_BUDGET) if budget else PARTITION_BYTES
    count = functools.partial(_count, shard_count(pipeline, num_shards), most_bytes)
    return sum_of(label, collections, weigh, count)


def sum_of(
    label: str,
    collections: Sequence[beam.PCollection],
    weigh: Callable[[Any], Any],
    reduce: Callable[[Iterable[Any]], Any],
) -> Once:
    """Gives a side input that `reduce` makes of each bundle's sum of weights."""
    weights = [
        each | f"Weigh{label}{number}" >> beam.ParDo(_WeighFn(weigh)).with_output_types(Packed)
        for number, each in enumerate(collections)
    ]
    return Once(merged(weights, f"Weights{label}"), reduce)


def _count(least: int, most_bytes: int, weights: Iterable[int]) -> int:
    total = int(sum(weights))
    return max(least, min(_SMALL_PARTITIONS, total // _SMALL_BYTES), -(-total // most_bytes))


class _WeighFn(PackedFn):
    def __init__(self, weigh: Callable[[Any], int]) -> None:
        self._weigh = weigh

    def start_bundle(self) -> None:
        self._total = 0

    def process(self, element: Any) -> None:
        self._total = self._total + self._weigh(element)

    def finish_bundle(self) -> Any:
        yield at_bundle_end(self._total)


def pooled(cut: Callable[..., Iterable[Any]], partitions: Once, *arguments: Any) -> beam.PTransform:
    """Yields from `cut(elements, partitions, *arguments)` for lists of elements with `nbytes`.

    It runs on the thread pool, so it counts by yielding Counts.
    """
    return _Apart(in_pools(cut, pool_share, partitions, *arguments))


def pool_share(element: Any, partitions: int) -> float:
    """How much of a pool the element fills, if that is then cut into so many pieces."""
    wanted = min(max(_LEAST_POOL_BYTES, partitions * _PIECE_BYTES), _MOST_POOL_BYTES)
    return float(element.nbytes / wanted) if element.nbytes < wanted else 1


def in_pools(
    cut: Callable[..., Iterable[Any]], share: Callable[..., float], *arguments: Any
) -> beam.ParDo:
    """`in_threads` for lists of elements, whose `share` adds up to 1.

    `share` gets an element, and the first argument if there is one.
    """
    step = beam.ParDo(_PoolFn(Call(cut, arguments), share), *for_beam(arguments))
    return step.with_output_types(Keyed)


class _Unclaimed:
    """A note on a collection that no step waits with yet."""


def set_aside(elements: beam.PCollection, label: str) -> beam.PCollection:
    """The elements, to be weighed and then `pooled` once. For small ones made beside large ones.

    Flink writes all that a stage gives once for each of its collections. These are weighed in a
    later stage, so their weights are not one more.
    """
    return annotate(elements | f"SetAside{label}" >> flat_map(_same), _Unclaimed())


class _Apart(Transform):
    """Gives a step that waits for a side input a collection of its own to wait with.

    If two such steps share one, and a Flatten lies between them, Beam's local runner stalls.
    """

    def __init__(self, step: beam.ParDo) -> None:
        super().__init__()
        self._step = step

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        if not take_notes(elements, _Unclaimed):
            elements = elements | "Own" >> flat_map(_same)
        return elements | "Cut" >> self._step


def _same(element: Any) -> tuple[Any]:
    return (element,)


class _PoolFn(InThreads):
    def __init__(self, call: Call, share: Callable[..., float]) -> None:
        self._call, self._share = call, share

    def start_bundle(self) -> None:
        super().start_bundle()
        self._held: list[Any] = []
        self._filled = 0.0

    def process(self, element: Any, *arguments: Any) -> Any:
        self._arguments = self._call.arguments(arguments)
        self._held.append(element)
        self._filled += self._share(element, *self._arguments[:1])
        if self._filled >= 1:
            yield from self._release()

    def finish_bundle(self) -> Any:
        yield from map(at_bundle_end, self._release())
        yield from super().finish_bundle()

    def _release(self) -> Iterator[Any]:
        held, self._held, self._filled = self._held, [], 0.0
        if held:
            yield from super().process(held)

    def work(self, elements: list[Any]) -> Any:
        return self._call.function(elements, *self._arguments)


def by_text(column: str, partitions: Once) -> beam.PTransform:
    """From packed Rows to (partition, Rows). Equal texts in the column meet."""
    return pooled(cut_by_text, partitions, column)


def cut_by_text(batches: list[Rows], partitions: int, column: str) -> Iterator[tuple[int, Rows]]:
    table = whole_table(batches)
    if partitions == 1:
        yield 0, Rows(table)
        return
    yield from cut_by_hash(table, hash_strings(table[column]), partitions)


def cut_by_hash(table: pa.Table, hashes: Array, partitions: int) -> Iterator[tuple[int, Rows]]:
    for partition, rows in groups(hash_partitions(hashes, partitions)):
        yield partition, Rows(table.take(rows))
