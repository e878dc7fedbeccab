"""Reads the outputs of earlier `anchors`, `links` and `edges` runs, and headerless counts."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, ReadOptions
from beam_ssj.io.formats.names import format_name, format_named
from beam_ssj.io.formats.parquet_file import open_parquet
from beam_ssj.io.formats.records import Framing, SkippedRecord, Split, first_record, read_records
from beam_ssj.io.formats.table_formats import unguarded
from beam_ssj.io.formats.word_lists import BLANK_LINE
from beam_ssj.io.storage.files import DamagedFile, File
from beam_ssj.native.arrays import flags
from beam_ssj.rows import BadRecord

_LINES = Framing("utf-8", BLANK_LINE)
_HEADERLESS = {2: ("anchor", "count"), 3: ("host", "anchor", "count")}
_IF_MISSING = {
    "host": "hosts are known only if the segments were counted with --track_hosts",
    "target_url": "it was not counted with --by_target, or only for each host or domain",
    "target_host": "it was not counted with --by_target --level host",
    "target_domain": "it was not counted with --by_target --level domain",
    **dict.fromkeys(("anchor", "count"), "it is not an output of anchors"),
    **dict.fromkeys(("url", "external_links"), "it is not an output of links"),
    **dict.fromkeys(
        ("source", "target", "weight"), "it is not a graph that edges wrote with --level alone"
    ),
}


class Layout(NamedTuple):
    format: str  # of FORMATS, or "headerless"
    columns: tuple[str, ...]

    @property
    def has_counts(self) -> bool:
        """This is false for an empty file, and for the list of bad records beside an output."""
        return self.columns not in ((), SkippedRecord._fields, BadRecord._fields)


def layout_of(file: File) -> Layout:
    name = format_name(file.path, ReadOptions())
    try:
        if name == "parquet":
            with open_parquet(file) as parquet:
                return Layout(name, tuple(parquet.schema_arrow.names))
        if not (first := first_record(file, _LINES)):
            return Layout(name, ())
        if name == "jsonl":
            return Layout(name, tuple(msgspec.json.decode(first, type=dict)))
    except (DamagedFile, msgspec.DecodeError) as error:
        raise InputError(f"{file.name}: {error}") from None
    cells = first.split("\t")
    if name != "csv" and cells[-1].isdecimal() and len(cells) in _HEADERLESS:
        return Layout("headerless", _HEADERLESS[len(cells)])
    delimiter = "," if name == "csv" else "\t"
    header = next(csv.reader([first[: csv.field_size_limit()]], delimiter=delimiter))
    return Layout("csv" if name == "csv" else "tsv", tuple(each.strip().lower() for each in header))


def read_counts(
    file: File, layout: Layout, names: Sequence[str]
) -> Iterator[pa.Table | SkippedRecord]:
    """Yields tables of the named columns, of which the last holds whole numbers."""
    for name in reversed(names):
        if name not in layout.columns:
            found = f"{', '.join(map(repr, layout.columns)):.200}"
            raise InputError(f"{file.name}: no column {name!r} among {found}; {_IF_MISSING[name]}")
    if layout.format == "headerless":
        blocks = _headerless_fields(file, layout.columns, names)
    else:
        reader = format_named(layout.format)(file, ReadOptions(text_fields=tuple(names)))
        blocks = reader.fields(Split(file, 0, True))
    for block in blocks:
        if isinstance(block, SkippedRecord):
            yield block
            continue
        *keys, numbers = (column.fill_null("") for column in block.texts)
        is_number = flags(pc.match_substring_regex(numbers, r"^\d{1,18}$"))
        block.records.reject(np.flatnonzero(~is_number), "the count is not a whole number")
        yield from sorted(block.records.bad)
        if layout.format == "csv":
            keys = list(map(unguarded, keys))
        table = pa.table([*keys, numbers], names=list(names)).filter(is_number)
        yield table.set_column(len(keys), names[-1], table[-1].cast(pa.int64()))


def _headerless_fields(
    file: File, columns: Sequence[str], names: Sequence[str]
) -> Iterator[Fields | SkippedRecord]:
    """Splits lines at tabs. Such files quote nothing, so a quote is a part of its anchor."""
    pattern = "\t".join(f"(?P<{column}>[^\t]*)" for column in columns)
    for records in read_records(Split(file, 0, True), _LINES):
        if isinstance(records, SkippedRecord):
            yield records
            continue
        cells = pc.extract_regex(records.content, f"^{pattern}$")
        expected = f"expected {'<TAB>'.join(columns)}, as on the first line"
        cells = cells.filter(records.reject(np.flatnonzero(flags(cells.is_null())), expected))
        yield Fields(records, None, [cells.field(name) for name in names])
