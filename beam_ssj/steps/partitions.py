"""How many partitions a shuffle has: as many as its size and a worker's memory ask for."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput
from beam_ssj.steps.options import Shards, memory_budget
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.transform import PackedStep, at_bundle_end

PARTITION_BYTES = 256 << 20  # This is the most that a step may need for one partition.
_SHARE_OF_BUDGET = 8  # A few partitions are in flight at once.
# Up to this many, partitions stay small: they then fit the processor's cache and fill its cores.
_SMALL_PARTITIONS, _SMALL_BYTES = 20, 32 << 20
_LEAST_BYTES = 8 << 20  # that are worth another core
_BYTES_PER_CELL, _COPIES = 16, 3


def weight_of(rows: Rows) -> int:
    """Estimates the bytes that a step needs for these rows."""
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
) -> SideInput:
    """Gives a side input with the number of partitions for these packed batches.

    `weigh` must add up to the same however the rows are batched, so that a retry agrees.
    """
    pipeline = collections[0].pipeline
    budget = memory_budget(pipeline)
    most_bytes = min(PARTITION_BYTES, budget // _SHARE_OF_BUDGET) if budget else PARTITION_BYTES
    count = functools.partial(_count, Shards.of(pipeline, num_shards), most_bytes)
    return sum_of(label, collections, weigh, count)


def sum_of(
    label: str,
    collections: Sequence[beam.PCollection],
    weigh: Callable[[Any], Any],
    reduce: Callable[[Iterable[Any]], Any],
) -> SideInput:
    """Gives a side input that `reduce` makes of each bundle's sum of weights."""
    weights = [
        each | f"Weigh{label}{number}" >> beam.ParDo(_SumFn(weigh)).with_output_types(Packed)
        for number, each in enumerate(collections)
    ]
    return SideInput(weights, reduce)


def _count(shards: Shards, most_bytes: int, weights: Iterable[int]) -> int:
    total = int(sum(weights))
    needed = max(1, min(_SMALL_PARTITIONS, total // _SMALL_BYTES), -(-total // most_bytes))
    # Partitions are alike, so whole rounds keep all cores busy. More would only cut batches finer.
    at_once = Shards(1, shards.cores).for_size(total, _LEAST_BYTES)
    return max(shards.least, -(-needed // at_once) * at_once)


class _SumFn(PackedStep):
    def __init__(self, weigh: Callable[[Any], Any]) -> None:
        self._weigh = weigh

    def start_bundle(self) -> None:
        self._total = 0

    def process(self, element: Any) -> None:
        self._total = self._total + self._weigh(element)

    def finish_bundle(self) -> Iterator[Any]:
        yield at_bundle_end(self._total)
