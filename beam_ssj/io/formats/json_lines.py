"""JSON Lines: an object a line."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, TextFormat, choose_columns, find_field
from beam_ssj.io.formats.records import Framing, Records, Split, read_records
from beam_ssj.io.formats.word_lists import BLANK_LINE
from beam_ssj.native.arrays import string_array, string_buffers
from beam_ssj.rows import READY_TOKEN

# Fractions keep their spelling, so that the id 1.10 does not become 1.1.
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode
_RECORDS_TRIED = 1000
_PLAIN = (str, int)


class JsonLinesFormat(TextFormat):
    has_fields = True

    def framing(self) -> Framing:
        return Framing(self.options.encoding, BLANK_LINE)

    @functools.cached_property
    def _id_field(self) -> str | None:
        """The first usable record says whether the file has ids. If none is near, say why."""
        blocks = read_records(Split(self.file, 0, True), self.framing())
        readable = (block.content for block in blocks if isinstance(block, Records))
        names, extra = self.options.text_fields, self.options.extra_fields
        options = replace(self.options, text_fields=names[: len(names) - len(extra)])
        refusal = None
        for record in itertools.islice(itertools.chain.from_iterable(readable), _RECORDS_TRIED):
            try:
                names = tuple(_decode(record.as_py()))
                column, _ = choose_columns(self.file, names, options)
                return None if column is None else names[column]
            except (msgspec.DecodeError, RecursionError):
                continue
            except InputError as error:
                refusal = refusal or error
        if refusal:
            raise refusal
        return None

    def parse(self, records: Records) -> Fields:
        id_field, extra = self._id_field, self.options.extra_fields
        causes: dict[int, str] = {}
        objects = list(_objects(records.content, causes))
        for index, record in enumerate(objects if id_field is None or extra else ()):
            if id_field is None and "id" in record:
                causes[index] = "has an id, although the file's first record has none"
            for name in extra:
                if find_field(list(record), name) is None:
                    record[name] = None
        names = [*self.options.text_fields, *([] if id_field is None else [id_field])]
        columns = [_column(objects, name, name != id_field, causes) for name in names]
        if causes:
            kept = records.reject(list(causes), list(causes.values()))
            columns = [column.filter(kept) for column in columns]
        ids = None if id_field is None else columns.pop()
        return Fields(records, ids, columns)


def _objects(lines: pa.Array, causes: dict[int, str]) -> Iterator[dict[str, Any]]:
    content, offsets = string_buffers(lines)
    view = content.data
    for index, (start, stop) in enumerate(itertools.pairwise(offsets.tolist())):
        try:
            yield _decode(view[start:stop])
        except (msgspec.DecodeError, RecursionError) as error:
            causes[index] = f"not a JSON object on one line ({error})"
            yield {}


def _column(
    objects: list[dict[str, Any]], name: str, may_be_list: bool, causes: dict[int, str]
) -> pa.Array:
    values = [record.get(name) for record in objects]
    for index in [index for index, value in enumerate(values) if type(value) not in _PLAIN]:
        try:
            values[index] = _field(objects[index], name, may_be_list)
        except ValueError as error:
            causes.setdefault(index, str(error))
    return string_array(map(str, values))


def _field(record: dict[str, Any], name: str, may_be_list: bool) -> str:
    if name not in record:
        index = find_field(list(record), name)
        if index is None or index < 0:
            raise ValueError(f"no field {name!r}")
        name = list(record)[index]
    value = record[name]
    if may_be_list and isinstance(value, list):
        return READY_TOKEN + READY_TOKEN.join([_scalar(token, name) for token in value])
    return _scalar(value, name)


def _scalar(value: Any, name: str) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"the field {name!r} holds {value!r:.40}, not text")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
