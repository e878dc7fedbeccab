"""Turns the rows of the tables to match into packed records.

A record has an id, a text, a block (the hash of its `block_on` values), its side, and a floor:
the least score that its pairs must have, or 0 if it has no block.
"""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX, Field, value_of
from beam_ssj.fields.marked_text import split_texts, viewed
from beam_ssj.io.formats.cells import canonical_values, cell_text, clean_cells
from beam_ssj.matching.plan import LEFT, Plan, Sizes
from beam_ssj.native.arrays import flags, groups, offsets_of, span_strings, string_buffers
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import READY_TOKEN, Document, StoredDocument
from beam_ssj.steps.batches import Rows, to_batches, whole_table
from beam_ssj.steps.documents import TEXT_SIZES, DocumentBatch
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.options import Shards, memory_budget
from beam_ssj.steps.own_rows import RowFields, to_document_batches
from beam_ssj.steps.shuffle import merged

Names = str | Sequence[str]
Text = Names | Callable[[Any], Any] | None

_ODD = np.uint64(0x9E3779B97F4A7C15)
_TILE_BYTES = 24 << 20  # of text, on a cluster; its index takes 15 times as much
_TILES_IN_BUDGET = 48
_LEAST_TASK_BYTES = 2 << 20  # of records that are worth another core


def names_by_side(names: Names) -> tuple[list[str], list[str]]:
    """Splits "a,b=c", or a list of such items, into the left names a, b and the right a, c."""
    items = names.split(",") if isinstance(names, str) else names
    parts = [item.split("=", 1) for item in items]
    left, right = ([part[at] for part in parts if part[at]] for at in (0, -1))
    return left, right


class TableFields(NamedTuple):
    """Names the fields that are needed of one table's rows."""

    id: Field | None
    text: Text
    blocks: Sequence[str]
    carried: Sequence[str]
    split: Callable[[str], Iterable[Any]] | None

    def batches(self, rows: beam.PCollection, label: str) -> beam.PCollection:
        """Gives packed DocumentBatches, with a column for each further field."""
        further = list(dict.fromkeys([*self.blocks, *self.carried]))
        named = RowFields(self.id, partial(_text_of, self.id, self.text), self.split)
        is_read = RowFields(self.id, None, self.split).take_batches_of(rows, *further)
        if is_read and self.text in (None, "text"):
            return to_batches(rows, label, Document, DocumentBatch)

        def adapt(row: Any) -> tuple[str, ...]:
            is_pair = type(row) in (tuple, list) and self.id is None and self.text is None
            fields = RowFields(split=self.split) if is_pair else named
            return *fields.document(row), *(cell_text(value_of(row, name)) for name in further)

        columns = {FIELD_PREFIX + name: pa.large_string() for name in further}
        return to_document_batches(rows, label, adapt, columns)[0]

    def carried_columns(self, side: str) -> dict[str, str]:
        """Maps each added column's name, which Beam wants to be an identifier, to its source."""
        names = {re.sub(r"\W", "_", f"{side}_{name}"): name for name in self.carried}
        if len(names) < len(self.carried):
            raise InputError(f"two of the fields {', '.join(self.carried)} would get one name")
        return {name: FIELD_PREFIX + field for name, field in names.items()}


def _text_of(identifier: Field | None, text: Text, row: Any) -> Any:
    if callable(text):
        value = text(row)
        return value if isinstance(value, list | tuple) else cell_text(value)
    if text is not None:
        names = text.split(",") if isinstance(text, str) else text
        return cell_text([value_of(row, name) for name in names])
    if isinstance(row, StoredDocument) and row.text_sizes:
        return cell_text(split_texts(row.text, row.text_sizes))
    if dataclasses.is_dataclass(row):
        row = {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    elif not isinstance(row, Mapping):
        row = row._asdict() if hasattr(row, "_asdict") else vars(row)
    left_out = identifier if isinstance(identifier, str) else "id"
    return cell_text([value for name, value in row.items() if name != left_out])


class Records(NamedTuple):
    """Holds the packed records of both tables, and the argument that becomes their Plan."""

    batches: beam.PCollection
    plan: SideInput
    is_one_table: bool

    @classmethod
    def of(cls, sides: Sequence[beam.PCollection], num_shards: int | None) -> "Records":
        """Takes one or two collections from `records_of`."""
        pipeline = sides[LEFT].pipeline
        budget, shards = memory_budget(pipeline), Shards.of(pipeline, num_shards)
        tasks_for = partial(shards.for_size, least_of_task=_LEAST_TASK_BYTES)
        tile_bytes = budget // _TILES_IN_BUDGET if budget else _TILE_BYTES
        plan = partial(
            Plan.of, right_side=len(sides) - 1, tasks_for=tasks_for, tile_bytes=tile_bytes
        )
        sizes = [
            each | f"Measure{at}" >> map_batches(_measure, at) for at, each in enumerate(sides)
        ]
        return cls(merged(sides, "BothTables"), SideInput(sizes, plan), len(sides) == 1)

    def planned(self, part: Callable[[Plan], Any]) -> SideInput:
        """Gives a step's argument that becomes a part of the plan."""
        sizes, plan = self.plan.collections, self.plan.reduce
        return SideInput(sizes, lambda parts: part(plan(parts)))


def _measure(records: Rows, side: int) -> Iterator[Sizes]:
    yield Sizes.of(records.table, side)


def by_side(batches: list[Rows]) -> dict[int, pa.Table]:
    table = whole_table(batches)
    records = table.drop_columns("side")
    return {side: records.take(rows) for side, rows in groups(table["side"].to_numpy())}


def records_of(
    documents: DocumentBatch, side: int, blocks: Sequence[str], floor: int, keeps_lists: bool
) -> Iterator[Rows]:
    for batch in documents.loaded():
        texts = _single_spaced(viewed(_cleaned_texts(batch), "content", keeps_lists))
        keys, floors = np.zeros(len(batch), np.uint64), np.full(len(batch), floor, np.int32)
        for name in blocks:
            values = canonical_values(batch.column(FIELD_PREFIX + name))
            keys = keys * _ODD + hash_strings(values)
            floors[flags(pc.equal(values, ""))] = 0
        columns = {"text": texts, "block": keys, "side": np.full(len(batch), side, np.int8)}
        yield Rows(pa.table({"id": batch.column("id"), **columns, "floor": floors}))


def _cleaned_texts(batch: DocumentBatch) -> pa.Array:
    """Cleans each of the cells that a reader has joined into a text, by their sizes."""
    texts = batch.column("text")
    if TEXT_SIZES not in batch.table.column_names:
        return clean_cells(texts)
    (content, offsets), sizes = string_buffers(texts), batch.column(TEXT_SIZES)
    counts, lengths = pc.list_value_length(sizes).to_numpy(), sizes.flatten().to_numpy()
    firsts, rows = offsets_of(counts), np.repeat(np.arange(len(texts)), counts)
    # A space stands between the cells. If one of them is a list, a mark stands before each instead.
    is_marked = np.diff(offsets) - np.diff(offsets_of(lengths)[firsts]) > counts
    marks = len(READY_TOKEN.encode()) * is_marked[rows]
    steps = offsets_of(lengths + np.maximum(marks, 1))
    starts = offsets[rows] + marks + steps[:-1] - steps[firsts[rows]]
    cells = clean_cells(span_strings(content, starts, starts + lengths))
    separators = pc.if_else(is_marked, READY_TOKEN, " ").cast(texts.type)
    joined = pc.binary_join(pa.LargeListArray.from_arrays(firsts, cells), separators)
    return pc.if_else(is_marked, pc.utf8_replace_slice(joined, 0, 0, READY_TOKEN), joined)


def _single_spaced(texts: pa.Array) -> pa.Array:
    """Empty cells leave runs of spaces, which must not keep two records from being exact copies."""
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
    spaced = pc.binary_join(words, pa.scalar(" ", texts.type))
    return pc.if_else(pc.starts_with(texts, READY_TOKEN), texts, spaced)


def carried(documents: DocumentBatch, columns: Mapping[str, str]) -> Iterator[Rows]:
    """Gives the ids, and the columns that `with_fields` adds to the pairs."""
    values = {name: viewed(documents.column(field), "text") for name, field in columns.items()}
    filled = {name: column.fill_null("") for name, column in values.items()}
    yield Rows(pa.table({"id": documents.column("id"), **filled}))
