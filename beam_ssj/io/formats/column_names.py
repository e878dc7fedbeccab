"""The names of a table's columns, for a job that reads each one by itself."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from beam_ssj.errors import InputError
from beam_ssj.fields.access import find_field
from beam_ssj.io.formats.base import Format, id_field_among
from beam_ssj.io.formats.columnar import ColumnarFormat
from beam_ssj.io.formats.columns import is_row_numbers
from beam_ssj.io.formats.delimited import CsvFormat
from beam_ssj.io.formats.json_fields import decoded
from beam_ssj.io.formats.json_lines import JsonLinesFormat
from beam_ssj.io.formats.parquet_fields import readable_paths
from beam_ssj.io.formats.partitions import partition_values
from beam_ssj.io.formats.records import Records, Split, first_record
from beam_ssj.io.storage.files import DamagedFile

_JSON_RECORDS = 10_000  # whose keys are looked at


def column_names(reader: Format) -> list[str]:
    """Gives all but the id, with dots in nested names. An empty or damaged file has none."""
    if not reader.has_fields:
        raise InputError(f"{reader.file.name}: has no columns; if it is a table, give its --format")
    names: list[str] = []
    with contextlib.suppress(DamagedFile):  # reading it will report the damage
        names = _all_names(reader)
    identifier = id_field_among(names, reader.options)
    at = None if identifier is None else find_field(names, identifier)
    return [
        name
        for position, name in enumerate(names)
        if name and position != at and not is_row_numbers(name, position)
    ]


def _all_names(reader: Format) -> list[str]:
    if isinstance(reader, CsvFormat):
        return reader.header.names if first_record(reader.file, reader.framing()) else []
    if isinstance(reader, JsonLinesFormat):
        blocks = reader.records(Split(reader.file, 0, True))
        lines = (line for block in blocks if isinstance(block, Records) for line in block.content)
        keys: dict[str, None] = {}
        for line in itertools.islice(lines, _JSON_RECORDS):
            with contextlib.suppress(ValueError, RecursionError):
                keys |= dict.fromkeys(_keys(decoded(line.as_buffer())))
        # An object that is null in some record is no column beside its own fields.
        outer = {key.rpartition(".")[0] for key in keys}
        return [key for key in keys if key not in outer]
    assert isinstance(reader, ColumnarFormat)
    stored = [".".join(path) for path in readable_paths(list(reader.schema))]
    return list(dict.fromkeys([*stored, *partition_values(reader.file)]))


def _keys(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        yield name
        return
    for key, inner in value.items():
        yield from _keys(inner, f"{name}.{key}" if name else key)
