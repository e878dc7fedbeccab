"""Says how each format's records are stored: what surrounds them, and how one is changed."""

import base64
import codecs
import contextlib
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from beam_ssj.errors import InputError
from beam_ssj.fields.access import field_steps
from beam_ssj.fields.marked_text import changed_value
from beam_ssj.io.formats.base import ReadOptions, TextFormat
from beam_ssj.io.formats.json_fields import decoded
from beam_ssj.io.formats.lines import without_line_ends
from beam_ssj.io.formats.names import format_name, format_of
from beam_ssj.io.formats.parquet_file import outer_compression
from beam_ssj.io.formats.parquet_writer import ParquetStyle
from beam_ssj.io.formats.partitions import partition_fields, partition_values, with_partitions
from beam_ssj.io.formats.records import Records
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, cells_of
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, extension_of, open_file
from beam_ssj.io.write.destination import STANDARD_OUTPUT
from beam_ssj.io.write.json_edits import with_members, with_text
from beam_ssj.native.arrays import flags, single_chunk, span_strings, string_buffers
from beam_ssj.native.threads import threaded_map

_LINE_ENDS = b"\r\n"
_EITHER_ORDER = {name: (f"{name}-le", f"{name}-be") for name in ("utf-16", "utf-32")}


class Layout:
    """Writes records as one file stores them. A block of records is here an array of bytes."""

    has_header = False  # which other files must share, to go into the same output
    keeps_format = True  # whether the records can be written in the format that they came in

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self.options = file, options
        self.name = format_name(file.path, options)
        self._reader: Any = format_of(file, options)
        if not self._reader.can_write_back:
            raise InputError(f"{file.name}: {self.name} documents cannot be written back")

    @property
    def extension(self) -> str:
        return extension_of(self.file.path)

    def header(self) -> Any:
        raise NotImplementedError

    @property
    def compression(self) -> str:
        return compression_of(self.file.path)

    def choose_output(self, name: str) -> None:
        """Refuses an output whose name promises a format that the records cannot be given."""
        promised = format_name(name, ReadOptions())
        if promised not in ("lines", self.name) and extension_of(name) != self.extension:
            raise InputError(f"{name}: the output keeps the input's format, which is {self.name}")

    def common_style(self, files: Sequence[File]) -> Any:
        """Works out what one output for all these files needs, as a small value for `adopt`."""

    def adopt(self, style: Any) -> None:
        """Makes this the layout of all the files that `common_style` was given."""

    def block(self, records: Records) -> Any:
        return records.raw

    def with_texts(self, block: Any, old: pa.Array, new: pa.Array) -> Any:
        if not (differs := flags(pc.not_equal(old, new))).any():
            return block
        changed = self._changed(block.filter(differs), old.filter(differs), new.filter(differs))
        return pc.replace_with_mask(block, pa.array(differs), pa.array(changed, block.type))

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        raise InputError(
            f"{self.file.name}: {_NO_TEXTS.get(self.name, 'its texts cannot be changed')}"
        )

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        raise InputError(
            f"{self.file.name}: the format {self.name} has no fields to add to; "
            "--removed lists the same in a file of its own"
        )

    def _require_new(self, names: Sequence[str], added: Sequence[str]) -> None:
        if clashes := [name for name in names if name.strip().casefold() in added]:
            raise InputError(
                f"{self.file.name}: already has a field {clashes[0]!r}, which this job would add"
            )

    def _in_line(self, text: bytes, specials: bytes = b"") -> bytes:
        if len(text.translate(None, _LINE_ENDS + specials)) < len(text):
            raise InputError(
                f"{self.file.name}: the new text {text.decode()!r:.60} holds a line end or a "
                "separator, which this format cannot quote"
            )
        return text

    def write(self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema) -> None:
        """The blocks already have the `added` fields."""
        mark, encoding = self._encoding()
        encode = codecs.getincrementalencoder(encoding)().encode
        for piece in self._pieces(mark + self._preamble(added), blocks):
            stream.write(piece if encoding == "utf-8" else encode(bytes(piece).decode()))

    def _encoding(self) -> tuple[bytes, str]:
        """Gives any mark that the preamble lacks, and the encoding that reading converted from."""
        if isinstance(self._reader, TextFormat) and self.options.encoding != "utf-8":
            return _byte_order(self.file, self.options.encoding)
        return b"", "utf-8"

    def _preamble(self, _added: pa.Schema) -> bytes:
        return bytes(self._reader.preamble())

    def _pieces(self, preamble: bytes, blocks: Iterable[pa.Array]) -> Iterator[Any]:
        between, ending = self._reader.punctuation()
        yield preamble
        due = b"" if preamble.removeprefix(codecs.BOM_UTF8)[-1:] in _LINE_ENDS else b"\n"
        for run in _runs(blocks, each_alone=bool(between)):
            yield due
            yield run
            # A file's last record may lack its line end, and here be followed by more.
            due = between or (b"" if run[-1] in _LINE_ENDS else b"\n")
        yield ending


_NO_TEXTS = {
    "files": "a document is a whole file, so changed ones need --mirror and a folder as --output",
    "warc": "the text of a web page cannot be changed inside its HTML; give WET files",
}


def _runs(blocks: Iterable[pa.Array], each_alone: bool) -> Iterator[Any]:
    """Gives runs of records, cut after each one that has no line end."""
    for records in blocks:
        content, offsets = string_buffers(records)
        ends = offsets[1:][np.diff(offsets) > 0]
        cuts = ends[each_alone | ~np.isin(content[ends - 1], list(_LINE_ENDS))].tolist()
        for start, stop in pairwise([offsets[0], *cuts, offsets[-1]]):
            if start < stop:
                yield content[start:stop].data


def _byte_order(file: File, encoding: str) -> tuple[bytes, str]:
    """Gives the byte-order mark that decoding removed, in UTF-8, and the exact encoding."""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        start = stream.read(4)
        for ordered in _EITHER_ORDER.get(encoding, [encoding]):
            mark = "\ufeff".encode(ordered, "ignore")
            if mark and start.startswith(mark):
                return codecs.BOM_UTF8, ordered
    return b"", encoding


def _encoded(texts: pa.Array) -> list[bytes]:
    return list(texts.view(pa.large_binary()).to_pylist())


def _before_line_ends(block: pa.Array, insertions: pa.Array) -> pa.Array:
    content, offsets = string_buffers(block)
    lines = without_line_ends(block)
    ends = span_strings(content, offsets[:-1] + np.asarray(pc.binary_length(lines)), offsets[1:])
    parts = (each.view(pa.large_binary()) for each in (lines, insertions, ends))
    return pc.binary_join_element_wise(*parts, pa.scalar(b"", pa.large_binary()))


class _Lines(Layout):
    """The text is the end of the line."""

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        for record, before, text in zip(*map(_encoded, (block, old, new)), strict=True):
            end = len(record.rstrip(_LINE_ENDS))
            yield record[: end - len(before)] + self._in_line(text) + record[end:]


class _Paths(Layout):
    """Writes documents that are whole files as the list of their names."""

    extension = ".txt"


class WholeFile(Layout):
    """Writes a document that is a whole file as that file."""

    def block(self, records: Records) -> Any:
        return records.content.view(pa.large_binary())

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        return _encoded(new)

    def _encoding(self) -> tuple[bytes, str]:
        return _byte_order(self.file, self.options.encoding)


class _Json(Layout):
    def block(self, records: Records) -> Any:
        is_indented = records.unit == "record" and self._reader.has_lines
        return (
            pc.replace_substring_regex(records.raw, r"[\r\n]\s*", " ")
            if is_indented
            else records.raw
        )

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        (name,), in_ascii = self.options.text_fields, self.options.encoding != "utf-8"
        try:
            pairs = zip(_encoded(block), new.to_pylist(), strict=True)
            return [with_text(record, name, text, in_ascii) for record, text in pairs]
        except ValueError:
            raise _not_one_text(self.file, name) from None

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        records, in_ascii = _encoded(block), self.options.encoding != "utf-8"
        names = {name for record in records for name in decoded(record)}
        self._require_new(sorted(names), fields.column_names)
        pairs = zip(records, fields.to_pylist(), strict=True)
        return pa.array([with_members(*pair, in_ascii) for pair in pairs], pa.large_binary())


def _not_one_text(file: File, name: str) -> InputError:
    return InputError(f"{file.name}: the field {name!r} is not one text, so it cannot be changed")


class _Table(Layout):
    has_header = True

    def header(self) -> Any:
        return self._reader.header.text.replace('"', "").strip().lower()

    def _preamble(self, added: pa.Schema) -> bytes:
        preamble = super()._preamble(added)
        if not (added.names and preamble.removeprefix(codecs.BOM_UTF8).strip()):
            return preamble
        self._require_new(self._reader.header.names, added.names)
        end = len(preamble.rstrip(_LINE_ENDS))
        names = self._reader.quoting.delimiter.join(["", *added.names])
        return preamble[:end] + names.encode() + preamble[end:]

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        # Any further fields come after the one text.
        quoting, column = self._reader.quoting, self._reader.header.text_columns[0]
        delimiter = quoting.delimiter.encode()
        plain = rb"[^%s\r\n]*+" % re.escape(delimiter)
        quoted = rb' *+"[^"]*+(?:""[^"]*+)*+"(?![^%s\r\n])' % re.escape(delimiter)
        has_quoting = self.options.quoted
        cell = rb"(?:%s|%s)" % (quoted, plain) if has_quoting else plain
        pattern = re.compile(rb"(?:%s%s){%d}(%s)" % (cell, re.escape(delimiter), column, cell))
        needs_quotes = re.compile(rb'^ *"|[%s\r\n]' % re.escape(delimiter))
        for record, text in zip(_encoded(block), _encoded(new), strict=True):
            found = pattern.match(record)
            assert found
            if not has_quoting:
                text = self._in_line(text, delimiter)
            elif needs_quotes.match(found[1]) or needs_quotes.search(text):
                text = b'"%s"' % text.replace(b'"', b'""')
            yield record[: found.start(1)] + text + record[found.end(1) :]

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        delimiter = self._reader.quoting.delimiter
        if self.options.quoted:
            cells = [
                cells_of(single_chunk(fields[name]), name, delimiter)
                for name in fields.column_names
            ]
        else:
            cells = [
                single_chunk(each).cast(pa.large_string()).fill_null("") for each in fields.columns
            ]
            self._in_line(b"".join(b"".join(_encoded(each)) for each in cells), delimiter.encode())
        nothing, between = (pa.scalar(each, pa.large_string()) for each in ("", delimiter))
        return _before_line_ends(block, pc.binary_join_element_wise(nothing, *cells, between))


class _Parquet(Layout):
    """A block is a table."""

    extension = ".parquet"

    def __init__(self, file: File, options: ReadOptions) -> None:
        super().__init__(file, options)
        self._style = self._style_of(file)

    def _style_of(self, file: File) -> ParquetStyle:
        return ParquetStyle.of(file)

    def _style_if_sound(self, file: File) -> ParquetStyle | None:
        try:
            return self._style_of(file)
        except DamagedFile:
            return None  # reading it will report the damage

    @property
    def compression(self) -> str:
        return outer_compression(self.file)

    def common_style(self, files: Sequence[File]) -> ParquetStyle:
        """Unifies the schemas, and adds the columns that are kept in the names of folders."""
        own = [file for file in files if format_name(file.path, self.options) == self.name]
        style = self._style
        for file, other in zip(own, threaded_map(self._style_if_sound, own), strict=True):
            try:
                style = style.merged(other) if other else style
            except pa.ArrowException as error:
                raise InputError(
                    f"{file.name}: its columns differ from those before it ({error}), so they "
                    "cannot be written to one output; --mirror writes each to its own"
                ) from None
        in_folders = [each for each in partition_fields(own) if each.name not in style.schema.names]
        return style.with_fields(in_folders).with_codecs_of(own if self.keeps_format else [])

    def adopt(self, style: ParquetStyle) -> None:
        self._style = style

    def block(self, records: Records) -> Any:
        wanted = partition_values(records.file).keys() & self._style.schema.names
        rows = with_partitions(records.raw, records.file, sorted(wanted))
        try:
            return self._style.conformed(rows)
        except pa.ArrowException as error:
            raise InputError(
                f"{records.file.name}: a value does not fit the type that all files share "
                f"({error}); --mirror writes each file to its own output"
            ) from None

    def with_texts(self, block: Any, old: pa.Array, new: pa.Array) -> Any:
        if not (differs := flags(pc.not_equal(old, new))).any():
            return block
        (name,) = self.options.text_fields
        rows = _replaced(single_chunk(block.to_struct_array()), name, pa.array(differs), new)
        if rows is None:
            raise _not_one_text(self.file, name)
        return pa.table(rows.flatten(), schema=block.schema)

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        columns = [*block.columns, *fields.columns]
        return pa.table(columns, schema=pa.schema([*block.schema, *fields.schema]))

    def write(self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema) -> None:
        self._require_new(self._style.schema.names, added.names)
        style = self._style if self._style.codecs else self._style.with_codecs_of([self.file])
        style.with_fields(list(added)).write(stream, blocks, self.options.text_fields)


class _Converted(_Parquet):
    """Writes the rows of a workbook or an Arrow file in the format of the output's name."""

    keeps_format = False

    def _style_of(self, file: File) -> ParquetStyle:
        reader: Any = format_of(file, self.options)
        schema = reader.schema
        return ParquetStyle(schema, dict(schema.metadata or {}), True, None, False, False)

    def choose_output(self, name: str) -> None:
        promised = "parquet" if name.endswith("/") else format_name(name, ReadOptions())
        self._output = "jsonl" if name == STANDARD_OUTPUT else promised
        if self._output not in TABLE_FORMATS:
            raise InputError(
                f"{name}: {self.name} is read but not written; "
                "end the output's name in .parquet, .csv, .tsv or .jsonl"
            )

    def write(self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema) -> None:
        self._require_new(self._style.schema.names, added.names)
        style = self._style.with_fields(list(added))
        if self._output == "parquet":
            style.write(stream, blocks, self.options.text_fields)
        else:
            TABLE_FORMATS[self._output].write(stream, style.schema, blocks)


def _replaced(values: pa.Array, dotted: str | None, differs: pa.Array, texts: pa.Array) -> Any:
    """Puts new texts at the end of a dotted name. Gives None if that field cannot take them."""
    if dotted is None:
        if hasattr(values.type, "value_field") and not pa.types.is_map(values.type):
            rows = zip(values.to_pylist(), texts.to_pylist(), flags(differs), strict=True)
            with contextlib.suppress(ValueError, pa.ArrowTypeError):
                lists = [
                    changed_value(old or [], new) if is_new else old for old, new, is_new in rows
                ]
                return pa.array(lists, values.type)
        if pa.types.is_nested(values.type) or pa.types.is_primitive(values.type):
            return None
        return pc.if_else(differs, texts, values.cast(pa.large_string())).cast(values.type)
    if pa.types.is_struct(values.type):
        children = [values.field(index) for index in range(values.type.num_fields)]
        for index, rest in field_steps(values.type.names, dotted):
            if (child := _replaced(children[index], rest, differs, texts)) is not None:
                children[index] = child
                return pa.StructArray.from_arrays(
                    children, fields=values.type, mask=values.is_null()
                )
    return None


class Archive(Layout):
    def write_members(self, stream: IO[bytes], blocks: Iterable[Any]) -> None:
        """Writes a gzip member for each record, as the readers of archives expect."""
        records = filter(len, chain([self._reader.preamble()], _runs(blocks, each_alone=True)))
        for record in chain([next(records, b"")], records):
            stream.write(igzip.compress(record, mtime=0))


class _Wet(Archive):
    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        for record, text in zip(_encoded(block), _encoded(new), strict=True):
            header = re.split(rb"\r?\n\r?\n", record, maxsplit=1)[0]
            digest = b"sha1:" + base64.b32encode(hashlib.sha1(text, usedforsecurity=False).digest())
            header = re.sub(rb"(?im)^(Content-Length:)[^\r\n]*", rb"\1 %d" % len(text), header)
            header = re.sub(rb"(?im)^(WARC-\w+-Digest:)[^\r\n]*", rb"\1 " + digest, header)
            yield b"%s\r\n\r\n%s\r\n\r\n" % (header, text)


_LAYOUTS: dict[str, type[Layout]] = {
    "lines": _Lines,
    "keyed": _Lines,
    "csv": _Table,
    "tsv": _Table,
    "jsonl": _Json,
    "parquet": _Parquet,
    "arrow": _Converted,
    "xlsx": _Converted,
    "files": _Paths,
    "wet": _Wet,
    "warc": Archive,
}


def layout_class(file: File, options: ReadOptions) -> type[Layout]:
    return _LAYOUTS.get(format_name(file.path, options), Layout)
