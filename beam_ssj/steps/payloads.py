"""Users' own rows as a column of bytes, to be given back whole."""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.typehints.schemas import named_fields_from_element_type

from beam_ssj.fields.access import with_field
from beam_ssj.rows import Document, StoredDocument
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.own_rows import RowFields
from beam_ssj.steps.times import TIME, to_timed_rows

COLUMNS = {"payload": pa.large_binary(), "lacks text": pa.bool_()}
_ROWS_AT_ONCE = 1024  # whose objects stay in the processor's cache


class _RowsStayRows(beam.coders.Coder):
    """A schema's own coder would turn each `beam.Row` into a named tuple."""

    def __init__(self, schema_coder: beam.coders.Coder) -> None:
        self._schema_coder = schema_coder

    def encode(self, row: Any) -> bytes:
        if type(row) is beam.Row:
            return b"r" + pickle.dumps(row.as_dict())
        return b"s" + bytes(self._schema_coder.encode(row))

    def decode(self, encoded: bytes) -> Any:
        if encoded.startswith(b"r"):
            return beam.Row(**pickle.loads(encoded[1:]))
        return self._schema_coder.decode(encoded[1:])


def row_coder(hint: Any) -> beam.coders.Coder:
    """Gives a coder from which rows with this type hint come back as they went in."""
    if hint is Document:
        return beam.coders.FastPrimitivesCoder()
    coder = beam.coders.registry.get_coder(hint)
    return _RowsStayRows(coder) if isinstance(coder, beam.coders.RowCoder) else coder


class Payloads:
    """Rows come back as they went in, under their type hint and at their timestamps.

    A dict's text is left out of its payload, since the column "text" has it.

    One exception, where no field is named: a row of only an id and a text comes back as a
    `Document`, which is also the hint unless the rows' own shows more fields.
    """

    def __init__(self, rows: beam.PCollection, fields: RowFields) -> None:
        self._fields, self._are_named = fields, fields.are_named
        is_plain = isinstance(fields.text or "text", str) and fields.split is None
        self._text = (fields.text or "text") if is_plain else None
        self._hint = rows.element_type or Any
        if not fields.are_named and _field_count(self._hint) <= 2:
            self._hint = Document
        self._coder = row_coder(self._hint)

    def of(self, row: Any, document: Document) -> tuple[bytes | None, bool]:
        """Gives the values of COLUMNS. A row that is only an id and a text needs no payload."""
        if not self._are_named and _is_bare(row):
            if self._fields.split is None:
                return None, True
            row = document
        if type(row) is dict and row.get(self._text) is document.text:
            return self.encode({**row, self._text: ""}), True
        return self.encode(row), False

    @functools.cached_property
    def encode(self) -> Callable[[Any], bytes]:
        return self._coder.get_impl().encode

    def restored(
        self, batches: beam.PCollection, label: str, new_texts: bool = False
    ) -> beam.PCollection:
        rows = self._with_texts if new_texts else self._rows
        return batches | label >> to_timed_rows(self._hint, rows)

    def _with_texts(self, batch: Rows) -> Iterator[Any]:
        name = str(self._fields.text or "text")
        for row, text in zip(self._rows(batch), batch.table["text"].to_pylist(), strict=True):
            is_same = self._fields.as_written(row).text == text
            yield row if is_same else with_field(row, name, text)

    def _rows(self, batch: Rows) -> Iterator[Any]:
        return chain.from_iterable(map(self._rows_of, batch.table.to_batches(_ROWS_AT_ONCE)))

    def _rows_of(self, part: pa.RecordBatch) -> list[Any]:
        decode, rows = self._coder.get_impl().decode, []
        cells = (_listed(part[column]) for column in ("id", *COLUMNS, "text"))
        for identifier, payload, lacks_text, text in zip(*cells, strict=True):
            row: Any = Document(identifier, text) if payload is None else decode(payload)
            rows.append(row)
            if lacks_text and payload is not None:
                row[self._text] = text
        return rows


def _listed(column: pa.Array) -> Any:
    """Converts the column to Python values, faster than `to_pylist`."""
    return column.to_numpy(zero_copy_only=False).tolist()


def essentials(batch: Rows) -> Iterator[Rows]:
    """Keeps only what restores the rows, and blanks the texts that the payloads hold too."""
    table = batch.table.select(["id", *COLUMNS, TIME])
    texts, lacks_text = batch.table["text"], table["lacks text"]
    if not pc.all(lacks_text).as_py():
        texts = pc.if_else(lacks_text, texts, "")
    yield Rows(table.append_column("text", texts))


def _field_count(hint: Any) -> int:
    if dataclasses.is_dataclass(hint):
        return len(dataclasses.fields(hint))
    try:
        return len(named_fields_from_element_type(hint))
    except (TypeError, ValueError):
        return 0


def _is_bare(row: Any) -> bool:
    if isinstance(row, StoredDocument):
        return False
    if dataclasses.is_dataclass(row):
        return len(dataclasses.fields(row)) == 2
    return (
        len(row if isinstance(row, Mapping | tuple | list) else getattr(row, "__dict__", ())) == 2
    )
