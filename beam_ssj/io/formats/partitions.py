"""Reads the columns that Hive, Spark and Arrow keep in the names of folders, as in year=2024/."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import pyarrow as pa

from beam_ssj.io.storage.files import File

_NULL = "__HIVE_DEFAULT_PARTITION__"
_SMALL_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}")


def partition_values(file: File) -> dict[str, str | None]:
    """Reads the values from the folders in the file's name, as the user gave it."""
    folders = (each.partition("=") for each in file.name.partition("?")[0].split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, equals, value in folders
        if name and equals
    }


def partition_fields(files: Sequence[File]) -> list[pa.Field]:
    """A column is of numbers if all its values are, as in Arrow and Spark. 007 stays text."""
    types: dict[str, pa.DataType] = {}
    for name, value in (each for file in files for each in partition_values(file).items()):
        types.setdefault(name, pa.int32())
        if value is not None and not _SMALL_NUMBER.fullmatch(value):
            types[name] = pa.string()
    return [pa.field(*each) for each in types.items()]


def with_partitions(rows: pa.Table, file: File, wanted: Sequence[str]) -> pa.Table:
    """Adds those wanted columns that the rows lack, as text from the file's folders."""
    values = partition_values(file)
    for name in wanted:
        if name not in rows.column_names:
            column = pa.repeat(pa.scalar(values.get(name), pa.string()), len(rows))
            rows = rows.append_column(name, column)
    return rows
