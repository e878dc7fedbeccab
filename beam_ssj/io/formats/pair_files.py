"""Reads and writes files of pairs: gold pairs, the truth of LSH tools, and `join` output."""

import codecs
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import find_field
from beam_ssj.io.formats.base import ReadOptions, text_scalar
from beam_ssj.io.formats.delimited import read_fields
from beam_ssj.io.formats.headers import find_pair_layout
from beam_ssj.io.formats.lines import read_opening
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.formats.quoting import Quoting, is_table_delimiter
from beam_ssj.io.formats.records import BLANK_LINE, Framing, Records, first_record, read_all
from beam_ssj.io.formats.table_formats import lines_format, unguarded
from beam_ssj.io.formats.tables import read_table, whole_numbers
from beam_ssj.io.storage.files import File
from beam_ssj.native.arrays import Array, flags

_TRUTH_LINE = (
    r"^(?P<left>[^\t]+)\t(?P<right>[^\t]+)\t[\d.,]+\t(?P<common>\d{1,9})/(?P<union>\d{1,9})\s*$"
)
_OUR_COLUMNS = "left", "right", "overlap", "left_size", "right_size"


def _truth_parts(pairs: pa.Table) -> list[pa.Array]:
    common = pairs["overlap"].to_numpy()
    union = pairs["left_size"].to_numpy() + pairs["right_size"].to_numpy() - common
    tenths = pa.array([f"{tenth / 10:.1f}" for tenth in range(11)])
    counts = (pa.array(column).cast(pa.large_string()) for column in (common, union))
    fraction = pc.binary_join_element_wise(*counts, text_scalar("/"))
    return [
        pairs["left"],
        pairs["right"],
        tenths.take((20 * common + union) // (2 * union)),
        fraction,
    ]


TRUTH_FORMAT = lines_format(".tsv", _truth_parts, "\t")


def read_truth(file: File, encoding: str) -> Iterator[pa.Table]:
    """Gives tables of left, right, common, union, and the file and line."""
    if _has_truth_layout(file, encoding):
        blocks = map(_parse_truth_lines, read_all(file, Framing(encoding, BLANK_LINE)))
    else:
        expected = "expected the output of join"
        blocks = map(_from_our_columns, read_table(file, _OUR_COLUMNS, expected, encoding))
    for records, table in blocks:
        common, union = table["common"].to_numpy(), table["union"].to_numpy()
        records.reject(np.flatnonzero((common > union) | (union < 1)), "not a possible overlap")
        records.checked()
        names = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int8), [file.name])
        table = table.append_column("file", names).append_column("line", [records.positions])
        yield table.filter(pc.not_equal(table["left"], table["right"]))


def _has_truth_layout(file: File, encoding: str) -> bool:
    """Takes any file that is not one of our tables for truth, which has no extension of its own."""
    kind = format_name(file.path, ReadOptions())
    if kind == "parquet":
        return False
    first = first_record(file, Framing(encoding, BLANK_LINE))
    has_header = find_field(first.replace('"', "").split("\t"), "left") is not None
    return bool(re.match(_TRUTH_LINE, first)) or not (has_header or kind in ("csv", "jsonl"))


def _parse_truth_lines(records: Records) -> tuple[Records, pa.Table]:
    parts = pc.extract_regex(records.content, _TRUTH_LINE)
    expected = "expected id<TAB>id<TAB>score<TAB>common/union, or the output of join"
    records.reject(np.flatnonzero(flags(parts.is_null())), expected)
    left, right, common, union = parts.flatten()
    columns = {
        "left": left,
        "right": right,
        "common": common.cast("int64"),
        "union": union.cast("int64"),
    }
    return records.checked(), pa.table(columns)


def _from_our_columns(block: tuple[Records, list[pa.Array]]) -> tuple[Records, pa.Table]:
    records, (left, right, *counts) = block
    common, *sizes = (whole_numbers(records, column) for column in counts)
    columns = {"left": left, "right": right, "common": common, "union": sum(sizes) - common}
    return records, pa.table(columns)


def read_gold(
    file: File, encoding: str, delimiter: str | None = None
) -> Iterator[tuple[pa.Array, pa.Array, Array]]:
    """Gives two ids a row, and flags the file's first row, since that one may be a header."""
    opening = read_opening(file, encoding).removeprefix(codecs.BOM_UTF8)
    layout = find_pair_layout(
        opening, delimiter if delimiter and is_table_delimiter(delimiter) else ""
    )
    quoting = Quoting(layout.delimiter)
    for records in read_all(file, Framing(encoding, quoting.blank, quoting, len(layout.above))):
        records.content = _without_padding(records.content, quoting)
        left, right = (pc.utf8_trim(ids, " ") for ids in read_fields(records, quoting, 2, [0, 1]))
        is_empty = flags(pc.or_(pc.equal(left, ""), pc.equal(right, "")))
        records.reject(np.flatnonzero(is_empty), "expected two ids")
        if quoting.delimiter == ",":
            left, right = unguarded(left, "left"), unguarded(right, "right")
        yield left, right, records.checked().rows == 1


def _without_padding(rows: pa.Array, quoting: Quoting) -> pa.Array:
    """Drops the spaces around the first separator, and empty columns at the end."""
    first_id = rf'^ *("(?:[^"]|"")*"|[^{quoting.pattern}]*) *({quoting.pattern}) *'
    return pc.replace_substring_regex(
        pc.utf8_rtrim(rows, f" {quoting.delimiter}"), first_id, r"\1\2", max_replacements=1
    )
