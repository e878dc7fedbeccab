"""Repartitioning: bringing together the packed values that have the same integer key.

An input of a shuffle is a collection of (key, value), or a `Cut` that makes one. A key must depend
on the rows alone. Random keys lose rows when Spark recomputes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import apache_beam as beam
import mmh3
import pyarrow as pa

from beam_ssj.native.arrays import groups
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches

_PIECE_BYTES, _LEAST_CUT_BYTES, _MOST_CUT_BYTES = 256 << 10, 8 << 20, 64 << 20


class Cut:
    """Divides batches into partitions, once it is known how many there are.

    `function(batches, partitions, *arguments)` yields (key, value). It gets several batches at a
    time, each with `nbytes`, so that the pieces are not tiny.
    """

    def __init__(
        self,
        batches: beam.PCollection,
        function: Callable[..., Iterable[tuple[int, Any]]],
        partitions: SideInput,
        *arguments: Any,
    ) -> None:
        self.batches, self.function, self.arguments = batches, function, (partitions, *arguments)


Input: TypeAlias = beam.PCollection | Cut


def by_column(batches: beam.PCollection, column: str, partitions: SideInput) -> Cut:
    """Cuts packed Rows so that equal values in a column of texts or of hashes meet."""
    return Cut(batches, _cut_rows, partitions, column)


def _cut_rows(batches: list[Rows], partitions: int, column: str) -> Iterator[tuple[int, Rows]]:
    return cut_table(whole_table(batches), column, partitions)


def cut_table(table: pa.Table, column: str, partitions: int) -> Iterator[tuple[int, Rows]]:
    if partitions == 1:
        yield from [(0, Rows(table))] if len(table) else []
        return
    values = table[column]
    hashes = values.to_numpy() if values.type == pa.uint64() else hash_strings(values)
    for partition, rows in groups(hash_partitions(hashes, partitions)):
        yield partition, Rows(table.take(rows))


def share_of_cut(batch: Any, partitions: int) -> float:
    """Says how much one batch fills, up to 1, of those that should be cut together."""
    wanted = min(max(_LEAST_CUT_BYTES, partitions * _PIECE_BYTES), _MOST_CUT_BYTES)
    return float(batch.nbytes / wanted) if batch.nbytes < wanted else 1


def stable_key(*names: object) -> int:
    """Makes a 64-bit key of values that have a stable repr."""
    return mmh3.hash64(repr(names))[0]


def grouped(inputs: Input | Sequence[Input], label: str) -> beam.PCollection:
    """Gives (key, values). A runner's values may only be read on the bundle's own thread."""
    listed = list(inputs) if isinstance(inputs, Sequence) else [inputs]
    return (
        _keyed([(None, each) for each in listed], label) | f"GroupFor{label}" >> beam.GroupByKey()
    )


def map_groups(
    inputs: Input | Sequence[Input],
    label: str,
    function: Callable[..., Iterable[Any]],
    *arguments: Any,
    keyed: bool = False,
    threads: bool = False,
) -> beam.PCollection:
    """Does what `map_batches` does, for the values of each key.

    With `threads` the function gets them as a list, and a worker holds a few groups at once.
    """
    read = (lambda group: list(group[1])) if threads else (lambda group: group[1])
    step = map_batches(function, *arguments, keyed=keyed, threads=threads, read=read)
    return grouped(inputs, label) | label >> step


def spread(inputs: Input, label: str) -> beam.PCollection:
    """Deals the values out to all workers. What was made before it is not made again."""
    return map_groups(inputs, label, iter)


def cogroup(
    label: str, check: Callable[[Any], None] = lambda _: None, /, **inputs: Input
) -> beam.PCollection:
    """Gives a dict for each key, with a list of values under the name of each input."""
    names = list(inputs)

    def by_name(group: tuple[int, Iterable[tuple[str, Any]]]) -> Iterator[dict[str, list[Any]]]:
        values: dict[str, list[Any]] = {name: [] for name in names}
        for name, value in group[1]:
            values[name].append(value)
        check(values)
        yield values

    keyed = _keyed(list(inputs.items()), label)
    return keyed | f"GroupFor{label}" >> beam.GroupByKey() | label >> map_batches(by_name)


def tables_of(group: Mapping[str, list[Rows]]) -> dict[str, pa.Table]:
    """Makes one table of each list of a `cogroup` element that is not empty."""
    return {name: whole_table(batches) for name, batches in group.items() if batches}


def merged(collections: Sequence[beam.PCollection], label: str) -> beam.PCollection:
    """Makes one collection of several of one type, none of which may also feed a GroupByKey."""
    if len(collections) == 1:
        return collections[0]
    return tuple(collections) | label >> beam.Flatten()


class _Source(NamedTuple):
    name: str | None  # that its values get, if any
    cut: Callable[..., Iterable[tuple[int, Any]]] | None
    argument_count: int


def _keyed(inputs: list[tuple[Any, Input]], label: str) -> beam.PCollection:
    """Merges the inputs. One step does all the cutting, since each such step is a stage."""
    cuts = [each for _, each in inputs if isinstance(each, Cut)]
    if not cuts:
        if len(inputs) == 1 and inputs[0][0] is None:
            return inputs[0][1]
        named = [
            each | f"{label}-{at}" >> map_batches(_named, name, keyed=True)
            for at, (name, each) in enumerate(inputs)
        ]
        return merged(named, f"{label}-all")
    sources, numbered = [], []
    for at, (name, each) in enumerate(inputs):
        is_cut = isinstance(each, Cut)
        sources.append(
            _Source(name, each.function, len(each.arguments)) if is_cut else _Source(name, None, 0)
        )
        # This also gives the waiting step a collection of its own, or Beam's local runner stalls.
        batches = each.batches if is_cut else each
        numbered.append(batches | f"{label}-{at}" >> map_batches(_numbered, at))
    arguments = [argument for each in cuts for argument in each.arguments]
    cut = map_batches(_cut, sources, *arguments, keyed=True, threads=True, coalesce=_share)
    return merged(numbered, f"{label}-all") | f"CutFor{label}" >> cut


def _named(element: tuple[int, Any], name: str | None) -> Iterator[tuple[int, Any]]:
    yield element if name is None else (element[0], (name, element[1]))


def _numbered(element: Any, number: int) -> Iterator[tuple[int, Any]]:
    yield number, element


def _share(element: tuple[int, Any], sources: list[_Source], partitions: int, *_: Any) -> float:
    number, batch = element
    return share_of_cut(batch, partitions) if sources[number].cut else 1


def _cut(elements: list[tuple[int, Any]], sources: list[_Source], *arguments: Any) -> Iterator[Any]:
    by_source, rest = defaultdict(list), iter(arguments)
    for number, element in elements:
        by_source[number].append(element)
    for number, (name, cut, argument_count) in enumerate(sources):
        own, own_arguments = by_source[number], list(islice(rest, argument_count))
        for element in cut(own, *own_arguments) if cut and own else own:
            yield from _named(element, name)
