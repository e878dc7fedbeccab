"""Moving packed values and tables between workers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import mmh3
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.errors import InputError
from beam_ssj.wiring.arguments import Call, for_beam
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.packed import Keyed, Packed, PackedFn

DEFAULT_SHARDS, MOST_SHARDS = 4, 100_000


class ShardOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: Any) -> None:
        parser.add_argument(
            "--beam_ssj_num_shards",
            type=int,
            help="How many tasks the transforms of beam_ssj divide their work into, at least.",
        )


def shard_count(pipeline: beam.Pipeline, chosen: int | None = None) -> int:
    given = chosen or pipeline.options.view_as(ShardOptions).beam_ssj_num_shards
    return checked_shards(given or DEFAULT_SHARDS)


def checked_shards(count: int) -> int:
    if not 1 <= count <= MOST_SHARDS:
        raise InputError(f"num_shards must be from 1 to {MOST_SHARDS}, not {count}")
    return count


def require_global_window(rows: beam.PCollection, transform: str) -> None:
    if not isinstance(rows, beam.PCollection):
        raise InputError(f"{transform} takes one collection, not {type(rows).__name__}")
    if not rows.is_bounded or not rows.windowing.is_default():
        raise InputError(
            f"{transform} needs a bounded collection in the global window, "
            "not a stream or a windowed collection"
        )


def stable_key(*names: object) -> int:
    """A 64-bit key for values with a stable repr. Random keys lose rows when Spark recomputes."""
    return mmh3.hash64(repr(names))[0]


def merged(collections: Sequence[beam.PCollection], label: str) -> beam.PCollection:
    """One collection from several of one type, none of which may also feed a GroupByKey."""
    if len(collections) == 1:
        return collections[0]
    return tuple(collections) | label >> beam.Flatten()


class _FlatMapFn(PackedFn):
    def __init__(self, call: Call) -> None:
        self._call = call

    def default_label(self) -> str:
        return self._call.function.__name__

    def process(self, element: Any, *arguments: Any) -> Any:
        return self._call.function(element, *self._call.arguments(arguments))


def flat_map(function: Callable[..., Any], *arguments: Any, keyed: bool = False) -> beam.ParDo:
    """A FlatMap that gives packed values or, if `keyed`, (integer key, packed value)."""
    step = beam.ParDo(_FlatMapFn(Call(function, arguments)), *for_beam(arguments))
    return step.with_output_types(Keyed if keyed else Packed)


def for_each_group(
    elements: beam.PCollection,
    label: str,
    function: Callable[..., Any],
    *arguments: Any,
    keyed: bool = False,
) -> beam.PCollection:
    """Group (integer key, packed value) elements, and flat-map `function` over each's values."""
    grouped = elements | f"GroupFor{label}" >> beam.GroupByKey()
    step = flat_map(lambda group, *given: function(group[1], *given), *arguments, keyed=keyed)
    return grouped | label >> step


def spread(elements: beam.PCollection, label: str) -> beam.PCollection:
    """Deal the values of (integer key, packed value) elements out to all workers."""
    return for_each_group(elements, label, iter)


def cogrouped(label: str, **keyed: beam.PCollection) -> beam.PCollection:
    """For each key of these (integer key, packed value) collections, a dict of their lists."""
    names = list(keyed)

    def by_name(values: Iterable[tuple[str, Any]]) -> Iterator[dict[str, list[Any]]]:
        group: dict[str, list[Any]] = {name: [] for name in names}
        for name, value in values:
            group[name].append(value)
        yield group

    tagged = [
        each | f"{label}-{name}" >> flat_map(_tagged, name, keyed=True)
        for name, each in keyed.items()
    ]
    return for_each_group(merged(tagged, f"{label}-all"), label, by_name)


def _tagged(element: tuple[int, Any], name: str) -> Iterator[tuple[int, Any]]:
    yield element[0], (name, element[1])


def tables_of(group: Mapping[str, list[Rows]]) -> dict[str, pa.Table]:
    """One table for each list of a `cogrouped` element that is not empty."""
    return {name: whole_table(batches) for name, batches in group.items() if batches}


def once(
    pipeline: beam.Pipeline,
    label: str,
    function: Callable[..., Any],
    *arguments: Any,
    keyed: bool = False,
) -> beam.PCollection:
    """What `function(*arguments)` yields, on one worker."""
    call = flat_map(lambda _, *given: function(*given), *arguments, keyed=keyed)
    return pipeline | f"Before{label}" >> beam.Impulse() | label >> call


def whole_table(batches: Iterable[Rows]) -> pa.Table:
    return pa.concat_tables(batch.table for batch in batches).combine_chunks()
