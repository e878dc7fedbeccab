"""The layouts of Parquet, Arrow files and workbooks, whose blocks are tables."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import field_steps
from beam_ssj.fields.marked_text import changed_value
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name, format_of
from beam_ssj.io.formats.parquet_file import outer_compression
from beam_ssj.io.formats.parquet_writer import ParquetStyle
from beam_ssj.io.formats.partitions import partition_fields, partition_values, with_partitions
from beam_ssj.io.formats.records import Records
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.storage.files import DamagedFile, File
from beam_ssj.io.write.destination import STANDARD_OUTPUT
from beam_ssj.io.write.layouts.base import Layout, not_one_text
from beam_ssj.native.arrays import flags, single_chunk
from beam_ssj.native.threads import threaded_map

_NUMBERS = {pa.int64(), pa.float64()}


class Parquet(Layout):
    """A block is a table."""

    extension = ".parquet"
    can_have_pieces = False  # pyarrow cannot join row groups without encoding them again.
    _remedy = "--mirror writes each to its own"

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
                style = self._merged(style, other) if other else style
            except pa.ArrowException as error:
                raise InputError(
                    f"{file.name}: its columns differ from those before it ({error}), so they "
                    f"cannot be written to one output; {self._remedy}"
                ) from None
        in_folders = [each for each in partition_fields(own) if each.name not in style.schema.names]
        return style.with_fields(in_folders).with_codecs_of(own if self.keeps_format else [])

    def _merged(self, style: ParquetStyle, other: ParquetStyle) -> ParquetStyle:
        return style.merged(other)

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
                f"({error}); {self._remedy}"
            ) from None

    def with_texts(self, block: Any, old: pa.Array, new: pa.Array) -> Any:
        if not (differs := flags(pc.not_equal(old, new))).any():
            return block
        (name,) = self.options.text_fields
        rows = _replaced(single_chunk(block.to_struct_array()), name, pa.array(differs), new)
        if rows is None:
            raise not_one_text(self.file, name)
        return pa.table(rows.flatten(), schema=block.schema)

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        columns = [*block.columns, *fields.columns]
        return pa.table(columns, schema=pa.schema([*block.schema, *fields.schema]))

    def write(self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema) -> None:
        self._require_new(self._style.schema.names, added.names)
        style = self._style if self._style.codecs else self._style.with_codecs_of([self.file])
        style.with_fields(list(added)).write(stream, blocks, self.options.text_fields)


class Converted(Parquet):
    """Writes the rows of a workbook or an Arrow file in the format of the output's name."""

    keeps_format = False
    _remedy = "give the column one type in all files"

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


class Workbook(Converted):
    """A column's type is only what its cells happen to hold, so files may differ in it."""

    def _merged(self, style: ParquetStyle, other: ParquetStyle) -> ParquetStyle:
        """Makes a column text unless all files have numbers in it, or all have truth values."""
        theirs = dict(zip(other.schema.names, other.schema.types, strict=True))
        mixed = {
            field.name
            for field in style.schema
            if (kinds := {field.type, theirs.get(field.name, field.type)}) - _NUMBERS
            and len(kinds) > 1
        }

        def as_text(each: ParquetStyle) -> ParquetStyle:
            fields = [f.with_type(pa.string()) if f.name in mixed else f for f in each.schema]
            return replace(each, schema=pa.schema(fields))

        return as_text(style).merged(as_text(other))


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
