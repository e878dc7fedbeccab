"""Writing some of the input's records back in its own format, as they were."""

import codecs
import contextlib
import functools
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import pairwise
from typing import IO, Any

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Format, ReadOptions, TextFormat
from beam_ssj.io.formats.names import format_name, format_named, format_of
from beam_ssj.io.formats.parquet import open_parquet
from beam_ssj.io.formats.records import Position, Split
from beam_ssj.io.formats.table_formats import TableFormat, parquet_format
from beam_ssj.io.read.rereading import Origin
from beam_ssj.io.storage import s3
from beam_ssj.io.storage.files import DamagedFile, File, extension_of, open_file
from beam_ssj.io.write.write_table import Output
from beam_ssj.native.arrays import Array, string_buffers
from beam_ssj.native.threads import read_ahead

# Staged beside the output, so plain data: a pickled File on S3 would hold the keys that open it.
_SELECTIONS = pa.schema(
    {
        "first_place": pa.int64(),
        "origin": pa.large_string(),
        "places": pa.large_list(pa.int64()),
        "digests": pa.large_list(pa.uint32()),
    }
)
_LINE_ENDS = b"\r\n"
_BLANK_AT_MOST = 1 << 16
_EITHER_ORDER = {name: (f"{name}-le", f"{name}-be") for name in ("utf-16", "utf-32")}
# Arrow cannot yet pick rows of these. Parquet stores both forms alike.
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class WriteBack:
    """The layout of the first input file that is not empty, which all the others must share."""

    def __init__(self, files: list[File], options: ReadOptions) -> None:
        first = next((file for file in files if _has_content(file)), files[0])
        self._first, self._options = first, replace(options, keep_raw=True)
        # Unpickling one such file gives the writer's process the settings for all.
        self._on_s3 = next((file for file in files if file.path.startswith(s3.PREFIX)), None)
        self._name = format_name(first.path, options)
        if not format_named(self._name).can_write_back:
            raise InputError(f"{first.name}: {self._name} documents cannot be written back")
        self._layout = self._layout_of(format_of(first, self._options))

    def _layout_of(self, reader: Format) -> Any:
        if self._name != "parquet":
            return reader.preamble()
        try:
            with open_parquet(reader.file) as parquet:
                schema = parquet.schema_arrow
            fields = [each.with_type(_WITHOUT_VIEWS.get(each.type, each.type)) for each in schema]
            return pa.schema(fields, schema.metadata)
        except DamagedFile as damage:
            raise InputError(f"{reader.file.name}: {damage}") from None

    def check_output_name(self, name: str) -> None:
        promised = format_name(name, ReadOptions())
        if promised not in ("lines", self._name) and extension_of(name) != self.format.extension:
            raise InputError(f"{name}: the output keeps the input's format, which is {self._name}")

    @property
    def format(self) -> TableFormat:
        """Takes the rows of `selection`, and reads the records that they stand for."""
        if self._name == "parquet":
            stored = parquet_format(store_schema=True)
        else:
            mark, encoding = b"", "utf-8"  # for records that reading has not converted
            is_text = issubclass(format_named(self._name), TextFormat)
            if is_text and self._options.encoding != encoding:
                mark, encoding = _byte_order(self._first, self._options.encoding)
            extension = ".txt" if self._name == "files" else extension_of(self._first.path)
            write_raw = functools.partial(_write_raw, mark + self._layout, encoding)
            stored = TableFormat(extension, write_raw)

        def write(stream: IO[bytes], _schema: pa.Schema, selections: Iterable[pa.Table]) -> None:
            stored.write(stream, self._layout, read_ahead(self._records(selections)))

        return stored._replace(write=write)

    def selection(self, origin: Origin, places: Array, digests: Array | None) -> pa.Table:
        """The records of one reading task that are to be written: a row for each of its splits."""
        for split in origin.splits:
            self._require_same_layout(split.file)
        rows = [
            {
                "first_place": places[indices[0]],
                "origin": json.dumps([split, asdict(origin.options)]),
                "places": places[indices],
                "digests": None if digests is None else digests[indices],
            }
            for split, indices in origin.by_split(places)
        ]
        return pa.Table.from_pylist(rows, _SELECTIONS)

    def output(self, selections: beam.PCollection, path: str) -> Output:
        return Output(
            selections, path, self.format, ["first_place"], schema=_SELECTIONS, part_per_batch=True
        )

    def _records(self, selections: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for table in selections:
            for origin, places, digests in zip(
                *table.select(_SELECTIONS.names[1:]).columns, strict=True
            ):
                known = digests.values.to_numpy() if digests.is_valid else None
                yield from self._stored(
                    _origin_from(origin.as_py()), places.values.to_numpy(), known
                )

    def _stored(self, origin: Origin, places: Array, digests: Array | None) -> Iterator[pa.Table]:
        for records, rows in origin.stored(places, digests):
            if self._name == "parquet":
                raw = pa.table(records.raw.cast(self._layout))
            else:
                raw = pa.table({"raw": records.raw})
            yield raw if len(rows) == len(raw) else raw.take(rows)

    def _require_same_layout(self, file: File) -> None:
        if file.path == self._first.path or not _has_content(file):
            return
        same = format_name(file.path, self._options) == self._name
        if same and self._name in ("csv", "tsv", "parquet"):
            same = _columns(self._layout_of(format_of(file, self._options))) == _columns(
                self._layout
            )
        if not same:
            raise InputError(
                f"{file.name}: its format or columns differ from those of {self._first.name}, "
                "so the two cannot be written to one output"
            )


def _origin_from(encoded: str) -> Origin:
    place, settings = json.loads(encoded)
    split = Split(*place)
    options = msgspec.convert(settings, ReadOptions)
    return Origin([split._replace(file=File(*split.file), before=Position(*split.before))], options)


def _has_content(file: File) -> bool:
    """An empty shard has no header to compare."""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        return bool(stream.read(_BLANK_AT_MOST).removeprefix(codecs.BOM_UTF8).strip())
    return True


def _byte_order(file: File, encoding: str) -> tuple[bytes, str]:
    """The mark that decoding took off the file, in UTF-8, and the encoding that restores it."""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        start = stream.read(4)
        for ordered in _EITHER_ORDER.get(encoding, [encoding]):
            mark = "\ufeff".encode(ordered, "ignore")
            if mark and start.startswith(mark):
                return codecs.BOM_UTF8, ordered
    return b"", encoding


def _columns(layout: Any) -> Any:
    if isinstance(layout, bytes):
        return layout.removeprefix(codecs.BOM_UTF8).replace(b'"', b"").strip().lower()
    return layout


def _write_raw(
    preamble: bytes,
    encoding: str,
    stream: IO[bytes],
    _schema: pa.Schema,
    tables: Iterable[pa.Table],
) -> None:
    encode = codecs.getincrementalencoder(encoding)().encode
    is_open = False  # a file's last record may lack its line end, and here be followed by more
    for piece in _pieces(preamble, tables):
        ended = b"\n" + piece if is_open else piece
        stream.write(ended if encoding == "utf-8" else encode(bytes(ended).decode()))
        is_open = piece[-1] not in _LINE_ENDS and piece != codecs.BOM_UTF8


def _pieces(preamble: bytes, tables: Iterable[pa.Table]) -> Iterator[Any]:
    """Runs of records, cut after each one that has no line end."""
    if preamble:
        yield preamble
    for records in (chunk for table in tables for chunk in table["raw"].chunks):
        content, offsets = string_buffers(records)
        ends = offsets[1:]
        cuts = ends[~np.isin(content[ends - 1], list(_LINE_ENDS))].tolist()
        for start, stop in pairwise([offsets[0], *cuts, offsets[-1]]):
            if start < stop:
                yield content[start:stop].data
