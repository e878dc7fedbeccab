"""Reads JSON: an object a line or, in a file that begins so, an array or indented objects."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import find_field
from beam_ssj.fields.field_text import ABSENT, all_texts, field_text, reach, scalar_text
from beam_ssj.io.formats import json_values
from beam_ssj.io.formats.base import Fields, TextFormat, id_field_among, no_such_column
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.json_fields import decoded, plain_fields, text_column
from beam_ssj.io.formats.records import BLANK_LINE, Framing, Records, SkippedRecord, Split
from beam_ssj.io.formats.small_files import SmallFiles
from beam_ssj.native.arrays import Array, offsets_of, string_buffers

_RECORDS_TRIED = 1000


class JsonLinesFormat(TextFormat):
    has_fields = True

    def framing(self) -> Framing:
        return Framing(self.options.encoding, BLANK_LINE, keeps_line_ends=True)

    @functools.cached_property
    def _is_array(self) -> bool:
        return bool(json_values.ARRAY_START.match(self.opening))

    @property
    def has_lines(self) -> bool:
        return not (self._is_array or json_values.INDENTED_START.match(self.opening))

    @property
    def numbers_rows(self) -> bool:
        return self._id_field is None

    def records(self, split: Split) -> Iterator[Records | SkippedRecord]:
        if self.has_lines:
            return super().records(split)
        return json_values.read_values(split, self.options.encoding)

    def read_coalesced(self, files: SmallFiles) -> Fields | None:
        """Also takes files of one indented object each. One that holds more is then read alone."""
        if not all(map(json_values.INDENTED_START.match, files.contents)):
            return super().read_coalesced(files)
        return self.parse(json_values.whole_files(files, self.options.encoding))

    def preamble(self) -> bytes:
        return super().preamble() + (b"[\n" if self._is_array else b"")

    def punctuation(self) -> tuple[bytes, bytes]:
        return (b",\n", b"\n]\n") if self._is_array else super().punctuation()

    @functools.cached_property
    def _id_field(self) -> str | None:
        """Names the id field by the first usable record. Raises if no early record is usable."""
        blocks = self.records(Split(self.file, 0, True))
        readable = (block.content for block in blocks if isinstance(block, Records))
        options, refusal = self.options, None
        needed = [*self.text_fields, *filter(None, [options.id_field])]
        for line in itertools.islice(itertools.chain.from_iterable(readable), _RECORDS_TRIED):
            try:
                record = decoded(line.as_buffer())
                absent = [n for n in needed if n != EVERY_FIELD and reach(record, n) is ABSENT]
            except (ValueError, RecursionError):
                continue
            if not absent:
                return id_field_among(list(record), options)
            refusal = refusal or no_such_column(self.file, _leaves(record), absent[0], options)
        if refusal:
            raise refusal
        return options.id_field

    def parse(self, records: Records) -> Fields:
        id_field = self._id_field
        names = [*self.options.text_fields, *([] if id_field is None else [id_field])]
        distinct = list(dict.fromkeys([*names, "id"]))
        plain, found = plain_fields(records.content, distinct)
        columns = [plain[distinct.index(name)] for name in names]
        is_unusual = np.asarray(~found[[distinct.index(name) for name in names]].all(axis=0))
        if id_field is None and not self.options.number_rows:
            is_unusual |= found[distinct.index("id")]
        is_unusual |= EVERY_FIELD in names
        if is_unusual.any():
            columns = self._with_unusual(records, is_unusual, names, columns)
        ids = None if id_field is None else columns.pop()
        return Fields(records, ids, columns)

    def _with_unusual(
        self, records: Records, is_unusual: Array, names: list[str], columns: list[pa.Array]
    ) -> list[pa.Array]:
        """Fills in the records that the kernel left to msgspec, and drops the bad ones."""
        content, offsets = string_buffers(records.content)
        indices, view = np.flatnonzero(is_unusual), content.data
        rows, causes = [], {}
        starts, stops = offsets[indices].tolist(), offsets[indices + 1].tolist()
        for index, start, stop in zip(indices.tolist(), starts, stops, strict=True):
            try:
                rows.append(self._row(decoded(view[start:stop]), names))
            except (ValueError, RecursionError) as error:
                causes[index] = str(error)
                rows.append([""] * len(names))
        kept = records.reject(list(causes), list(causes.values()))
        mended = []
        for name, column, texts in zip(names, columns, zip(*rows, strict=True), strict=True):
            if name == EVERY_FIELD:
                cells = text_column(list(itertools.chain.from_iterable(texts)), False)
                values = pa.LargeListArray.from_arrays(
                    offsets_of(np.fromiter(map(len, texts), int)), cells
                )
            else:
                values = text_column(list(texts), name == self._id_field)
            if len(values) < len(column):
                values = pc.replace_with_mask(column, pa.array(is_unusual), values)
            mended.append(values.filter(kept) if causes else values)
        return mended

    def _row(self, record: dict[str, Any], names: list[str]) -> list[Any]:
        """Gives a text for each name, and a list of texts for "*"."""
        id_field, options = self._id_field, self.options
        if id_field is None and not options.number_rows and reach(record, "id") is not ABSENT:
            raise ValueError("has an id, although the file's first record has none")
        row: list[Any] = []
        for name in names:
            if name == EVERY_FIELD:
                row.append(_all_but(record, id_field))
                continue
            value = reach(record, name)
            if value is ABSENT and name != id_field and name not in self.text_fields:
                value = None
            row.append((scalar_text if name == id_field else field_text)(value, name))
        return row


def _all_but(record: dict[str, Any], id_field: str | None) -> list[str]:
    if id_field is not None and id_field not in record:
        index = find_field(list(record), id_field)
        id_field = id_field if index is None else list(record)[index]
    return list(all_texts(record, id_field))


def _leaves(value: Any, name: str = "", levels: int = 4) -> list[str]:
    """Lists the dotted names that a record offers."""
    value = value[0] if isinstance(value, list) and value else value
    if not (isinstance(value, dict) and value and levels):
        return [name]
    prefix = f"{name}." if name else ""
    return [leaf for key in value for leaf in _leaves(value[key], prefix + key, levels - 1)]
