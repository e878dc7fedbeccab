"""Reads CSV and TSV under a header."""

import csv
import functools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, TextFormat, choose_columns, text_scalar
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.headers import COMMON_DELIMITERS, Layout, find_layout, names_in
from beam_ssj.io.formats.quoting import NO_QUOTING_ADVICE, Quoting, is_table_delimiter
from beam_ssj.io.formats.records import Framing, Records, Split, first_record
from beam_ssj.io.formats.small_files import SmallFiles
from beam_ssj.native.arrays import Array, flags, single_chunk, string_buffers
from beam_ssj.steps.warnings import WarningLine

_MOST_TITLES = 3  # that the summary quotes
_MOST_REPEATS = 200  # in a pattern


class _Header(NamedTuple):
    text: str
    names: list[str]
    id_column: int | None
    text_columns: list[int]

    @property
    def width(self) -> int:
        return len(self.names)


class CsvFormat(TextFormat):
    default_delimiter = ","
    has_fields = True

    @functools.cached_property
    def _layout(self) -> Layout:
        given = self.options.delimiter
        if given and not is_table_delimiter(given):
            raise InputError(f"the delimiter of a table is one ASCII character, not {given!r}")
        names = *self.text_fields, self.options.id_field
        needed = [name for name in names if name and name != EVERY_FIELD]
        return find_layout(self.opening, needed, given, self.default_delimiter)

    @functools.cached_property
    def quoting(self) -> Quoting:
        return Quoting(self._layout.delimiter)

    def framing(self) -> Framing:
        quoting = self.quoting if self.options.quoted else None
        return Framing(self.options.encoding, self.quoting.blank, quoting, len(self._layout.above))

    def warnings(self) -> list[WarningLine]:
        titles, mark = self._layout.titles, self._layout.delimiter
        heading = f"passed over {len(titles)} line(s) above a table's header"
        found = [WarningLine(heading, f"{title!r:.80}") for title in titles[:_MOST_TITLES]]
        if mark != (self.options.delimiter or self.default_delimiter):
            found.append(WarningLine("took a table's separator from its header", repr(mark)))
        return found

    @functools.cached_property
    def header(self) -> _Header:
        text = first_record(self.file, self.framing())
        delimiter = self.quoting.delimiter
        names = names_in([text[: csv.field_size_limit()]], delimiter)
        likeliest = max(delimiter + COMMON_DELIMITERS, key=text.count)
        hint = ""
        if likeliest != delimiter:
            hint = f"if its separator is {likeliest!r}, say --delimiter {likeliest!r}"
        elif len([name for name in names if name]) == 1:
            hint = "no row near the top has it either, and --text_field names another"
        return _Header(text, names, *choose_columns(self.file, names, self.options, hint))

    def read_coalesced(self, files: SmallFiles) -> Fields | None:
        if not (header := first_record(self.file, self.framing()).encode()):
            return None
        starts = header + b"\n", header + b"\r"
        is_alike = all(content.startswith(starts) for content in files.contents)
        return super().read_coalesced(files) if is_alike else None

    def preamble(self) -> bytes:
        blocks = (each for each, _ in self.stored(Split(self.file, 0, True)) if len(each.raw))
        header = next((bytes(each.raw[0].as_py()) for each in blocks), b"")
        return super().preamble() + self._layout.separator_line.encode() + header

    def parse(self, records: Records) -> Fields:
        if len(records.content) == 0 and not records.bad:
            return Fields(records, None, [records.content for _ in self.options.text_fields])
        header = self.header
        records.keep(records.rows > 1)
        records.rows = records.rows - 1
        if header.width > 1:
            _reject_repeated_header(records, header.text)
        wanted = [*header.text_columns, *([] if header.id_column is None else [header.id_column])]
        if not self.options.quoted:
            records.content = self.quoting.as_literal(records.content)
        columns = read_fields(records, self.quoting, header.width, wanted)
        ids = None if header.id_column is None else columns.pop()
        return Fields(records, ids, columns)


class TsvFormat(CsvFormat):
    default_delimiter = "\t"


def _reject_repeated_header(records: Records, header: str) -> None:
    for spelling in header, f"\ufeff{header}":
        repeated = np.flatnonzero(flags(pc.equal(records.content, text_scalar(spelling))))
        records.reject(repeated, "the header again; give joined files to --input one by one")


def _reject_misquoted(records: Records, broken: Array, quoting: Quoting, width: int) -> None:
    """Rejects the `broken` records, and TSV rows that two stray quotes have joined into one."""
    if quoting.delimiter == "\t" and 1 < width < _MOST_REPEATS:
        row = rf"[^\t\r\n]*(?:\t[^\t\r\n]*){{{width - 1}}}"
        broken = broken | flags(
            pc.match_substring_regex(records.content, rf"^{row}(?:[\r\n]+{row})+$")
        )
    causes = [
        f"text follows a closing quote, or a quote is stray, in a record of "
        f"{len(record.splitlines())} line(s); {NO_QUOTING_ADVICE}"
        for record in records.content.filter(broken).cast(pa.large_binary()).to_pylist()
    ]
    records.reject(np.flatnonzero(broken), causes)


def read_fields(
    records: Records, quoting: Quoting, width: int, wanted: list[int]
) -> list[pa.Array]:
    """Gives the wanted columns as text, and rejects records that do not have `width` fields."""
    broken = quoting.badly_quoted(records.content)
    if broken.any() and quoting.allows_padding:
        mended = quoting.unpadded(records.content.filter(broken))
        records.content = pc.replace_with_mask(records.content, pa.array(broken), mended)
        broken[broken] = quoting.badly_quoted(mended, is_unpadded=True)
    if broken.any() and quoting.delimiter == "\t":
        # Many programs write TSV with no quoting at all, so on one line a quote may be just text.
        literal = broken & ~flags(pc.match_substring_regex(records.content, "[\r\n]"))
        broken &= ~literal
        mended = [quoting.requote(record) for record in records.content.filter(literal).to_pylist()]
        records.content = pc.replace_with_mask(
            records.content, pa.array(literal), pa.array(mended, pa.large_string())
        )
    _reject_misquoted(records, broken, quoting, width)
    if len(records.content) == 0:
        return [records.content for _ in wanted]
    causes = {}

    def note(row: Any) -> str:
        causes[row.number - 1] = f"{row.actual_columns} fields where {width} are expected"
        return "skip"

    # Line ends go first, or Arrow would take a record's U+FEFF for a byte-order mark.
    lines = pc.binary_join_element_wise(text_scalar(""), records.content, text_scalar("\n"))
    content, offsets = string_buffers(lines)
    names = [str(column) for column in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content[: offsets[-1]]),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=offsets[-1] + 1),
        pyarrow.csv.ParseOptions(
            delimiter=quoting.delimiter, newlines_in_values=True, invalid_row_handler=note
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.large_string()),
            include_columns=[names[column] for column in set(wanted)],
        ),
    )
    records.reject(list(causes), list(causes.values()))
    return [single_chunk(table[names[column]]) for column in wanted]
