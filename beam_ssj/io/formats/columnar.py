"""The base of the formats that are read as Arrow tables: Parquet, Arrow files and workbooks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, Format, id_field_among, no_such_column
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.parquet_fields import offered_names, path_to, readable_paths, text_at
from beam_ssj.io.formats.partitions import partition_values, with_partitions
from beam_ssj.io.formats.records import Records, SkippedRecord, Split, as_text
from beam_ssj.native.arrays import Array, single_chunk


class Paths(NamedTuple):
    all: list[list[str]]  # to the text fields, and then to any id
    has_id: bool


class Block(NamedTuple):
    """Some rows of a file, with at least the columns that `paths` begin with."""

    table: pa.Table
    rows: Array  # their numbers, from 1
    paths: Paths
    positions: Array | None = None  # how a message names them, if not by those numbers


class ColumnarFormat(Format):
    unit = "row"
    has_fields = True

    @property
    def schema(self) -> pa.Schema:
        """Gives the file's columns, or raises DamagedFile."""
        raise NotImplementedError

    def blocks(self, split: Split) -> Iterator[Block | SkippedRecord]:
        raise NotImplementedError

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        for found in self.ahead(self.blocks(split)):
            yield found if isinstance(found, SkippedRecord) else self._fields(found)

    def paths(self, schema: pa.Schema) -> Paths:
        in_folders = [name for name in partition_values(self.file) if name not in schema.names]
        fields = [*schema, *(pa.field(name, pa.string()) for name in in_folders)]

        def path(name: str) -> list[str]:
            if (found := path_to(fields, name)) is None:
                raise no_such_column(self.file, offered_names(fields), name, self.options)
            return found

        takes_all = self.options.text_fields[0] == EVERY_FIELD
        texts = list(map(path, self.options.text_fields[takes_all:]))
        ids = list(map(path, filter(None, [id_field_among(schema.names, self.options)])))
        others = [each for each in readable_paths(fields) if takes_all and each not in ids]
        if takes_all and not others:
            raise InputError(f"{self.file.name}: has no column of text but its id")
        return Paths([*others, *texts, *ids], bool(ids))

    def _fields(self, found: Block) -> Fields:
        block, rows, paths, positions = found
        whole = with_partitions(block, self.file, [path[0] for path in paths.all])
        columns = [self._text(whole, path) for path in paths.all]
        raw = block if self.options.keep_raw else None
        records = Records(
            self.file,
            columns[0],
            rows if positions is None else positions,
            rows,
            self.unit,
            raw=raw,
        )
        for column in columns:
            records.content = column.view(pa.large_binary()).fill_null(b"")
            if records.bad:
                records.content = records.content.take(np.searchsorted(rows, records.rows))
            as_text(records, None)
        if records.bad:
            columns = [column.take(np.searchsorted(rows, records.rows)) for column in columns]
        return Fields(records, columns.pop() if paths.has_id else None, columns)

    def _text(self, block: pa.Table, path: list[str]) -> pa.Array:
        try:
            return text_at(
                single_chunk(block[path[0]]), path[1:], EVERY_FIELD not in self.text_fields
            )
        except (pa.ArrowNotImplementedError, ValueError):
            inner = ", ".join(offered_names([block.field(path[0])]))
            held = f"{block[path[0]].type!s:.200}, not text; it has {inner:.200}"
            raise InputError(f"{self.file.name}: the column {path[0]!r} holds {held}") from None
