"""Writes Parquet in the types, codecs and footer metadata of the files that were read."""

import contextlib
import inspect
import json
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.formats.parquet_file import (
    exact_int96_unit,
    group_rows,
    open_group,
    open_parquet,
    open_source,
    parquet_file,
)
from beam_ssj.io.formats.parquet_types import all_nullable, with_types, without_views
from beam_ssj.io.storage.files import DamagedFile, File

_ARROW_SCHEMA, _PANDAS_TYPES = b"ARROW:schema", b"pandas"
# A reader that finds its own list of the columns believes it, and would miss a new column.
_COLUMN_LISTS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
)
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"} | {
    name: name.lower() for name in ("SNAPPY", "GZIP", "BROTLI", "ZSTD", "LZ4")
}
_SUBSTITUTE_CODEC = "snappy"  # for Hadoop's LZ4, which pyarrow reads but does not write
_UTC_TIMES = "write_time_adjusted_to_utc"  # an older pyarrow has no such setting
_VARIANT = re.compile(r"group field_id=\S+ (.*) \(Variant")


@dataclass(frozen=True)
class ParquetStyle:
    """What an output takes over from its input, besides the rows."""

    schema: pa.Schema
    metadata: dict[bytes, bytes]  # of the footer
    has_arrow_schema: bool  # whether the footer also names the Arrow types
    has_int96: bool | None  # whether the timestamps are Spark's INT96; None if there are none
    has_integer_decimals: bool
    has_utc_times: bool
    codecs: tuple[tuple[str, str], ...] = ()  # by a column's path

    @classmethod
    def of(cls, file: File) -> Self:
        """Refuses a file with a column that would not come back as it is."""
        with open_source(file) as source:
            # No other Parquet type has seconds, so this unit shows which columns are INT96.
            parquet = parquet_file(source, "s")
            columns, unit = list(parquet.schema), exact_int96_unit(source, parquet)
            kinds = [(each.physical_type, *_logical_type(each)) for each in columns]
            int96 = [each.path for each in columns if each.physical_type == "INT96"]
            if unit is None:
                held = "INT96 timestamps with both nanoseconds and years outside 1677 to 2262"
                raise _unwritable(file, ", ".join(int96), held)
            # pyarrow writes all timestamps as INT96 or none. To Spark, INT96 is a time in UTC.
            has_others = any(kind[1] == "Timestamp" for kind in kinds)
            footer = parquet.metadata.metadata or {}
            style = cls(
                with_types(parquet.schema_arrow, lambda kind: _int96_as(kind, unit, has_others)),
                {key: value for key, value in footer.items() if key != _ARROW_SCHEMA},
                _ARROW_SCHEMA in footer,
                not has_others if int96 or has_others else None,
                any(kind[0].startswith("INT") and kind[1] == "Decimal" for kind in kinds),
                any(kind[1:3] == ("Time", True) for kind in kinds),
            )
            style._require_same_types(file, parquet.schema)
            return style

    def with_codecs_of(self, files: Iterable[File]) -> Self:
        """Takes each column's codec from the first rows of these files that can be read."""
        for file in files:
            with contextlib.suppress(DamagedFile), open_parquet(file) as parquet:
                if groups := [group for group, rows in enumerate(group_rows(parquet)) if rows]:
                    _, chunks = open_group(parquet, groups[0], range(len(parquet.schema)))
                    names = [_CODECS.get(each.compression, _SUBSTITUTE_CODEC) for each in chunks]
                    # An old writer's lists get other paths when pyarrow writes them.
                    paths = [c.path for c in replace(self, schema=parquet.schema_arrow)._columns()]
                    return replace(self, codecs=tuple(zip(paths, names, strict=True)))
        return self

    def merged(self, other: Self) -> Self:
        """Gives a style for the rows of both. Raises ArrowException if the schemas do not unify."""
        styles = self, other
        timestamps = {each.has_int96 for each in styles} - {None}
        schemas = [
            with_types(each.schema, _in_utc)
            if each.has_int96 and False in timestamps
            else each.schema
            for each in styles
        ]
        both = replace(
            self,
            metadata=other.metadata | self.metadata,
            has_arrow_schema=self.has_arrow_schema or other.has_arrow_schema,
            has_int96=all(timestamps) if timestamps else None,
            has_integer_decimals=self.has_integer_decimals or other.has_integer_decimals,
            has_utc_times=self.has_utc_times or other.has_utc_times,
        )
        if schemas[0].equals(schemas[1]):
            return replace(both, schema=schemas[0])
        # A column that one file lacks is null in its rows.
        plain = [all_nullable(without_views(each)) for each in schemas]
        schema = pa.unify_schemas(plain, promote_options="permissive")
        return both._with_schema(schema, _PANDAS_TYPES)

    def with_fields(self, added: Sequence[pa.Field]) -> Self:
        return self._with_schema(pa.schema([*self.schema, *added])) if added else self

    def conformed(self, table: pa.Table) -> pa.Table:
        """Gives rows of any of the merged files in the common types, but without view types."""
        schema = without_views(self.schema)
        if table.column_names != schema.names:
            own, nulls = table.column_names, pa.nulls(len(table))
            table = pa.table({name: table[name] if name in own else nulls for name in schema.names})
        return table.cast(schema)

    def write(
        self, stream: IO[bytes], tables: Iterable[pa.Table], distinct: Container[str] = ()
    ) -> None:
        """The `distinct` columns seldom repeat a value, so they are spared a dictionary."""
        paths, codecs = [each.path for each in self._columns()], dict(self.codecs)
        usual = max(sorted(codecs.values()), key=list(codecs.values()).count, default="zstd")
        with self._writer(
            stream,
            compression={path: codecs.get(path, usual) for path in paths},
            use_dictionary=[path for path in paths if path not in distinct],
            write_page_checksum=True,
        ) as out:
            for table in tables:
                out.write_table(table.cast(out.schema))
            if self.metadata and not self.has_arrow_schema:  # which would have brought it along
                out.add_key_value_metadata(self.metadata)

    def _with_schema(self, schema: pa.Schema, *outdated: bytes) -> Self:
        dropped = (*_COLUMN_LISTS, *outdated)
        kept = {key: value for key, value in self.metadata.items() if key not in dropped}
        return replace(self, schema=schema, metadata=kept)

    def _writer(self, stream: Any, **settings: Any) -> pq.ParquetWriter:
        if _UTC_TIMES in inspect.signature(pq.ParquetWriter).parameters:
            settings[_UTC_TIMES] = self.has_utc_times
        return pq.ParquetWriter(
            stream,
            self.schema.with_metadata(self.metadata),
            store_schema=self.has_arrow_schema,
            use_deprecated_int96_timestamps=bool(self.has_int96),
            store_decimal_as_integer=self.has_integer_decimals,
            **settings,
        )

    def _columns(self) -> list[pq.ColumnSchema]:
        """Gives the Parquet columns that pyarrow makes of the schema."""
        self._writer(empty := pa.BufferOutputStream()).close()
        return list(pq.read_metadata(pa.BufferReader(empty.getvalue())).schema)

    def _require_same_types(self, file: File, stored: pq.ParquetSchema) -> None:
        if variant := _VARIANT.search(str(stored)):  # pyarrow shows a group's type nowhere else
            raise _unwritable(file, variant[1], "the type Variant")
        for old, new in zip(stored, self._columns(), strict=False):
            if old.physical_type != "INT96" and _logical_type(old) != _logical_type(new):
                raise _unwritable(file, old.path, f"the type {old.logical_type}")


def _logical_type(column: pq.ColumnSchema) -> tuple[Any, ...]:
    """Gives the type's name and parameters, spelled alike wherever they mean the same."""
    described = json.loads(column.logical_type.to_json())
    if described.get("isSigned") and column.physical_type == f"INT{described['bitWidth']}":
        return ("None",)
    return tuple(value for key, value in described.items() if "converted" not in key)


def _int96_as(kind: pa.DataType, unit: str, in_utc: bool) -> pa.DataType:
    if not (pa.types.is_timestamp(kind) and kind.unit == "s"):
        return kind
    exact = pa.timestamp(unit, kind.tz)
    return _in_utc(exact) if in_utc else exact


def _in_utc(kind: pa.DataType) -> pa.DataType:
    return pa.timestamp(kind.unit, kind.tz or "UTC") if pa.types.is_timestamp(kind) else kind


def _unwritable(file: File, column: str, held: str) -> InputError:
    return InputError(
        f"{file.name}: the column {column!r:.200} has {held}, which pyarrow cannot write back; "
        "cast it to another type, or leave it out"
    )
