"""The rows of a table to match, as packed records, and the weights of their tokens."""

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
from beam_ssj.matching.weights import Frequencies, Weighting, in_pieces
from beam_ssj.native.arrays import flags, groups, single_chunk
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.native.threads import threaded_map
from beam_ssj.rows import Document
from beam_ssj.text.transforms import TokenizerSettings
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows, packed_batches
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.fields import FIELD_PREFIX, Field, value_of
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.marked_text import viewed
from beam_ssj.wiring.own_rows import RowFields, own_batches
from beam_ssj.wiring.partitions import partitions_for, pooled
from beam_ssj.wiring.shuffle import flat_map, for_each_group, merged

Names = str | Sequence[str]
Text = Names | Callable[[Any], Any] | None

_ODD = np.uint64(0x9E3779B97F4A7C15)


def names_by_side(names: Names) -> tuple[list[str], list[str]]:
    """From "a,b=c", or a list of such: a and b on the left, a and c on the right."""
    items = names.split(",") if isinstance(names, str) else names
    parts = [item.split("=", 1) for item in items]
    left, right = ([part[at] for part in parts if part[at]] for at in (0, -1))
    return left, right


class TableFields(NamedTuple):
    """Where one table's rows have what is needed of them."""

    id: Field | None
    text: Text
    blocks: Sequence[str]
    carried: Sequence[str]
    split: Callable[[str], Iterable[Any]] | None

    def batches(self, rows: beam.PCollection, label: str) -> beam.PCollection:
        """Packed DocumentBatches, with a column for each further field."""
        further = list(dict.fromkeys([*self.blocks, *self.carried]))
        named = RowFields(self.id, partial(_text_of, self.id, self.text), self.split)
        is_read = RowFields(self.id, None, self.split).take_batches_of(rows, *further)
        if is_read and self.text in (None, "text"):
            return packed_batches(rows, label, Document, DocumentBatch)

        def adapt(row: Any) -> tuple[str, ...]:
            is_pair = type(row) in (tuple, list) and self.id is None and self.text is None
            fields = RowFields(split=self.split) if is_pair else named
            return *fields.document(row), *(_spelled(value_of(row, name)) for name in further)

        columns = {FIELD_PREFIX + name: pa.large_string() for name in further}
        return own_batches(rows, label, adapt, columns)[0]

    def carried_columns(self, side: str) -> dict[str, str]:
        """By their names in a pair, which Beam wants to be identifiers."""
        names = {re.sub(r"\W", "_", f"{side}_{name}"): name for name in self.carried}
        if len(names) < len(self.carried):
            raise InputError(f"two of the fields {', '.join(self.carried)} would get one name")
        return {name: FIELD_PREFIX + field for name, field in names.items()}


def _text_of(identifier: Field | None, text: Text, row: Any) -> Any:
    if callable(text):
        return text(row)
    if text is not None:
        names = text.split(",") if isinstance(text, str) else text
        return _spelled([value_of(row, name) for name in names])
    if dataclasses.is_dataclass(row):
        row = {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    elif not isinstance(row, Mapping):
        row = row._asdict() if hasattr(row, "_asdict") else vars(row)
    left_out = identifier if isinstance(identifier, str) else "id"
    return _spelled([value for name, value in row.items() if name != left_out])


def _spelled(value: Any) -> str:
    """As in a table's cell. A gap in a column of whole numbers often makes them all floats."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping | list | tuple):
        return " ".join(map(_spelled, value.values() if isinstance(value, Mapping) else value))
    if isinstance(value, float):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def records_of(
    documents: DocumentBatch, blocks: Sequence[str], floor: int, keeps_lists: bool
) -> Iterator[Rows]:
    """The columns id, text, block and floor. A record in no block has the floor 0."""
    for batch in documents.loaded():
        texts = viewed(batch.column("text"), "content", keeps_lists)
        keys, floors = np.zeros(len(batch), np.uint64), np.full(len(batch), floor, np.int32)
        for name in blocks:
            values = pc.utf8_trim_whitespace(batch.column(FIELD_PREFIX + name).fill_null(""))
            keys = keys * _ODD + hash_strings(values)
            floors[flags(pc.equal(values, ""))] = 0
        yield Rows(
            pa.table({"id": batch.column("id"), "text": texts, "block": keys, "floor": floors})
        )


def in_blocks(records: Rows) -> Iterator[Rows]:
    kept = records.table.filter(pc.greater(records.table["floor"], 0))
    count("without_block", len(records) - len(kept))
    yield Rows(kept)


def carried(documents: DocumentBatch, columns: Mapping[str, str]) -> Iterator[Rows]:
    table = documents.table
    values = {name: viewed(documents.column(field), "text") for name, field in columns.items()}
    yield Rows(pa.table({"id": table["id"], **{n: v.fill_null("") for n, v in values.items()}}))


def weighting_of(records: Sides, views: Sequence[TokenizerSettings]) -> Once:
    """A step's argument that becomes the Weighting, from all the records of all sides."""
    counts = [side | f"Count{name}" >> flat_map(_count, views) for name, side in records.items()]
    partitions = partitions_for("Counts", *counts, weigh=lambda part: 4 * int(part.records.sum()))
    cut = [each | f"ByHash{at}" >> pooled(_by_hash, partitions) for at, each in enumerate(counts)]
    shared = for_each_group(merged(cut, "BothCounts"), "AddCounts", _shared)
    return Once(
        shared, lambda parts: Weighting([v.load() for v in views], Frequencies.total(parts))
    )


def _count(records: Rows, views: Sequence[TokenizerSettings]) -> Iterator[Frequencies]:
    tokenizers = [view.load() for view in views]
    texts = in_pieces(single_chunk(records.table["text"]))
    counted = list(threaded_map(partial(Frequencies.of, tokenizers=tokenizers), texts))
    count("documents", len(records))
    count("empty_documents", sum(empty for _, empty in counted))
    yield Frequencies.total(part for part, _ in counted)


def _by_hash(parts: list[Frequencies], partitions: int) -> Iterator[tuple[int, Frequencies]]:
    total = Frequencies.total(parts)
    for partition, rows in groups(hash_partitions(total.hashes, partitions)):
        yield partition, total.take(rows)


def _shared(parts: Iterable[Frequencies]) -> Iterator[Frequencies]:
    total = Frequencies.total(parts)
    yield total.take(total.records > 1)
