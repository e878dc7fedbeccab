"""Reads documents from Parquet, split between row groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, Format, id_field_among, no_such_column
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.parquet_batches import group_blocks
from beam_ssj.io.formats.parquet_fields import offered_names, path_to, readable_paths, text_at
from beam_ssj.io.formats.parquet_file import (
    exact_int96_unit,
    group_rows,
    int96_leaves,
    open_parquet,
    open_source,
    parquet_file,
)
from beam_ssj.io.formats.partitions import partition_values, with_partitions
from beam_ssj.io.formats.records import Records, SkippedRecord, Split, as_text
from beam_ssj.io.storage.files import DamagedFile
from beam_ssj.native.arrays import Array, offsets_of, pieces, single_chunk


class _Paths(NamedTuple):
    all: list[list[str]]  # to the text fields, and then to any id
    has_id: bool


class ParquetFormat(Format):
    unit = "row"
    has_fields = True

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        """A split's start and stop count row groups."""
        if self.file.size <= split_size:
            return [whole]
        try:
            with open_parquet(self.file) as parquet:
                groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
                sizes = np.array([group.total_byte_size for group in groups], np.int64)
        except DamagedFile:
            return [whole]  # reading it will report the damage
        cuts = pieces(
            offsets_of(sizes.clip(0, split_size)), split_size
        )  # a footer may say anything
        return [whole._replace(start=start, stop=stop) for start, stop in cuts] or [whole]

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        for found in self.ahead(self._blocks(split)):
            yield found if isinstance(found, SkippedRecord) else self._fields(*found)

    def _blocks(self, split: Split) -> Iterator[tuple[pa.Table, Array, _Paths] | SkippedRecord]:
        done = 0
        try:
            with open_source(self.file) as source:
                parquet = parquet_file(source)
                paths = self._paths(parquet.schema_arrow)
                leaves = self._leaves(parquet, paths.all)
                if set(leaves) & set(int96_leaves(parquet)):
                    unit = exact_int96_unit(source, parquet) or "us"
                    parquet = parquet_file(source, unit, metadata=parquet.metadata)
                bounds = offsets_of(np.array(group_rows(parquet), np.int64))
                for group in range(parquet.num_row_groups)[split.start : split.stop]:
                    done, first = int(bounds[group]), int(bounds[group]) + 1
                    only = _wanted(split, first, bounds[group + 1])
                    if first > bounds[group + 1] or (only is not None and not len(only)):
                        continue
                    for block, rows in group_blocks(source, parquet, group, leaves, only):
                        done = first + int(rows[-1])
                        yield block, first + rows, paths
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, done + 1, str(damage))

    def _paths(self, schema: pa.Schema) -> _Paths:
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
        return _Paths([*others, *texts, *ids], bool(ids))

    def _leaves(self, parquet: pq.ParquetFile, paths: list[list[str]]) -> list[int]:
        """Chooses the stored columns to read: at least one, which gives the number of rows."""
        tops, stored = {path[0] for path in paths}, parquet.reader.column_paths
        is_all = self.options.keep_raw
        return [leaf for leaf, path in enumerate(stored) if is_all or path[0] in tops] or [0]

    def _fields(self, block: pa.Table, rows: Array, paths: _Paths) -> Fields:
        whole = with_partitions(block, self.file, [path[0] for path in paths.all])
        columns = [self._text(whole, path) for path in paths.all]
        raw = block if self.options.keep_raw else None
        records = Records(self.file, columns[0], rows, rows, self.unit, raw=raw)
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


def _wanted(split: Split, first: int, last: int) -> Array | None:
    """Gives the rows of this range that the split asks for, counted from the first."""
    if split.only is None:
        return None
    start, stop = np.searchsorted(split.only, [first, last + 1])
    return split.only[start:stop] - first
