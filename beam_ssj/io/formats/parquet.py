"""Reads documents from Parquet, split between row groups."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_ssj.io.formats.columnar import Block, ColumnarFormat
from beam_ssj.io.formats.parquet_batches import group_blocks
from beam_ssj.io.formats.parquet_file import (
    exact_int96_unit,
    group_rows,
    int96_leaves,
    open_parquet,
    open_source,
    parquet_file,
)
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.storage.files import DamagedFile
from beam_ssj.native.arrays import Array, offsets_of, pieces


class ParquetFormat(ColumnarFormat):
    @property
    def schema(self) -> pa.Schema:
        with open_parquet(self.file) as parquet:
            return parquet.schema_arrow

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

    def blocks(self, split: Split) -> Iterator[Block | SkippedRecord]:
        done = 0
        try:
            with open_source(self.file) as source:
                parquet = parquet_file(source)
                paths = self.paths(parquet.schema_arrow)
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
                        yield Block(block, first + rows, paths)
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, done + 1, str(damage))

    def _leaves(self, parquet: pq.ParquetFile, paths: list[list[str]]) -> list[int]:
        """Chooses the stored columns to read: at least one, which gives the number of rows."""
        tops, stored = {path[0] for path in paths}, parquet.reader.column_paths
        is_all = self.options.keep_raw
        return [leaf for leaf, path in enumerate(stored) if is_all or path[0] in tops] or [0]


def _wanted(split: Split, first: int, last: int) -> Array | None:
    """Gives the rows of this range that the split asks for, counted from the first."""
    if split.only is None:
        return None
    start, stop = np.searchsorted(split.only, [first, last + 1])
    return split.only[start:stop] - first
