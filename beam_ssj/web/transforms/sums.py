"""Adds up a column of any rows, grouped by their other columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.write.sorting import RowOrder
from beam_ssj.native.stream_merge import fold
from beam_ssj.steps.batches import Rows, to_batches, to_rows, user_type_of
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, cut_table, map_groups
from beam_ssj.web.domains import DomainFinder
from beam_ssj.web.grouping import reduced
from beam_ssj.web.hosts import hosts_of
from beam_ssj.web.rows import COUNTED_ROWS, Link

_BATCH_ROWS = 1 << 18  # engines refuse large elements

_Merge = Callable[[list[Rows]], Rows]


def field_of(row: Any, *names: str) -> Any:
    """Returns the first of these fields that a dict, Row, tuple or dataclass has, or `...`."""
    for name in names:
        value = row.get(name, ...) if isinstance(row, Mapping) else getattr(row, name, ...)
        if value is not ... and not callable(value):  # every tuple has a method `count`
            return value
    return ...


def text_of(row: Any, *names: str) -> str:
    value = field_of(row, *names)
    if value is not None and not isinstance(value, str):
        raise InputError(f"expected a row with the text {' or '.join(names)}, not {row!r:.200}")
    return value or ""


def number_of(row: Any, name: str) -> int:
    """Returns a row's count. A row without the field counts once."""
    value = field_of(row, name)
    if value is not ... and not (isinstance(value, Integral) and 0 <= int(value) < 1 << 63):
        raise InputError(f"{name} must be a whole number from 0, not {value!r:.80}")
    return 1 if value is ... else int(value)


def counted_batches(
    rows: beam.PCollection, columns: Mapping[str, str], adapt: Callable[[Any], Sequence[Any]]
) -> beam.PCollection:
    """Gives packed batches of `columns`, of which the last is a number.

    Each name maps to the field of `Link` that holds it. Rows of other types go through `adapt`.
    """
    row_type = COUNTED_ROWS[tuple(columns)]
    if user_type_of(rows) is Link:
        return to_batches(rows, "Links", Link) | "Choose" >> map_batches(
            _of_links, columns, threads=True
        )
    return to_batches(rows, "Rows", row_type, adapt=lambda row: row_type(*adapt(row)))


def _of_links(links: Rows, columns: Mapping[str, str]) -> Iterator[Rows]:
    *keys, _ = columns.values()
    ones = np.ones(len(links), np.int64)
    yield Rows(pa.table([*links.select(keys).columns, ones], names=list(columns)))


def as_sites(
    batches: beam.PCollection,
    rows: beam.PCollection,
    columns: Sequence[str],
    level: str,
    private_domains: bool,
) -> beam.PCollection:
    """Turns these columns of the `counted_batches` of `rows` into hosts or registered domains."""
    if user_type_of(rows) is not Link:
        batches = batches | "Hosts" >> map_batches(_converted, columns, hosts_of)
    if level == "domain":
        domains_of = DomainFinder(private_domains)
        batches = batches | "Domains" >> map_batches(_converted, columns, domains_of)
    return batches


def _converted(
    rows: Rows, columns: Sequence[str], convert: Callable[[pa.ChunkedArray], pa.Array]
) -> Iterator[Rows]:
    table = rows.table
    for name in columns:
        table = table.set_column(table.column_names.index(name), name, convert(table[name]))
    yield Rows(table)


def sums(
    batches: beam.PCollection,
    together: str,
    row_type: type,
    finish: Callable[[pa.Table], pa.Table] = lambda totals: totals,
    function: np.ufunc = np.add,
) -> beam.PCollection:
    """Adds up packed batches, and gives rows of `row_type`.

    `finish` is called on tables that hold all totals of each of their values of `together`.
    """
    merge = partial(_merge, function)
    # Weighed before any adding up, whose result depends on how the rows are batched.
    partitions = partitions_for("Counts", batches)
    smaller = batches | "Reduce" >> map_batches(lambda batch: [merge([batch])], threads=True)
    parts = Cut(smaller, _combine, partitions, merge, together)
    totals = map_groups(parts, "Total", _total, merge, finish)
    return (
        totals
        | "Order" >> map_batches(_largest_first, threads=True)
        | "Unpack" >> to_rows(row_type)
    )


def _merge(function: np.ufunc, batches: list[Rows]) -> Rows:
    return Rows(reduced(pa.concat_tables(batch.table for batch in batches), function))


def _combine(
    batches: list[Rows], partitions: int, merge: _Merge, together: str
) -> Iterator[tuple[int, Rows]]:
    combined = merge(batches)
    count("shuffled_rows", len(combined))
    yield from cut_table(combined.table, together, partitions)


def _total(
    parts: Iterable[Rows], merge: _Merge, finish: Callable[[pa.Table], pa.Table]
) -> Iterator[Rows]:
    totals = finish(fold(parts, merge, lambda part: part, _BATCH_ROWS).table)
    count("rows", len(totals))
    yield from in_batches(totals)


def in_batches(table: pa.Table) -> Iterator[Rows]:
    return (Rows(table.slice(start, _BATCH_ROWS)) for start in range(0, len(table), _BATCH_ROWS))


def _largest_first(totals: Rows) -> Iterator[Rows]:
    """Sorts a batch, since the final sort of an output takes a tenth as long on sorted runs."""
    *keys, number = totals.table.column_names
    yield Rows(totals.table.take(RowOrder((f"-{number}", *keys)).indices(totals.table)))
