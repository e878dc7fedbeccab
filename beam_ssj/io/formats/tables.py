"""Reads named columns of a table in any output format, such as an earlier job's result."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name, format_named
from beam_ssj.io.formats.records import Records, SkippedRecord, Split
from beam_ssj.io.formats.table_formats import unguarded
from beam_ssj.io.storage.files import File
from beam_ssj.native.arrays import Array, flags


def read_table(
    file: File, names: Sequence[str], expected: str, encoding: str = "utf-8"
) -> Iterator[tuple[Records, list[pa.Array]]]:
    """Gives blocks of the columns as text, with their positions. Any bad record is an error.

    The extension gives the format; an unknown one is TSV.
    """
    options = ReadOptions(text_fields=tuple(names), encoding=encoding, expected=expected)
    kind = format_name(file.path, options).replace("lines", "tsv")
    for block in format_named(kind)(file, options).fields(Split(file, 0, True)):
        if isinstance(block, SkippedRecord):
            raise InputError(str(block))
        columns = [column.fill_null("") for column in block.texts]
        if kind == "csv":
            columns = list(map(unguarded, columns, names))
        yield block.records.checked(), columns


def whole_numbers(records: Records, column: pa.Array) -> Array:
    is_number = flags(pc.match_substring_regex(column, r"^\d{1,18}$"))
    records.reject(np.flatnonzero(~is_number), "expected a whole number")
    records.checked()
    return np.asarray(column.cast(pa.int64()))
