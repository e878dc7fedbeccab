"""Parquet, split between row groups."""

import contextlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, Format, choose_columns, text_scalar
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.records import Records, SkippedRecord, Split, as_text
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, open_file
from beam_ssj.native.arrays import offsets_of, pieces
from beam_ssj.rows import READY_TOKEN


@contextlib.contextmanager
def open_parquet(file: File) -> Iterator[pq.ParquetFile]:
    try:
        with open_file(file) as stream:
            # Parquet is read from its end, which a compressed stream cannot seek.
            yield pq.ParquetFile(
                pa.py_buffer(stream.read()) if compression_of(file.path) else stream
            )
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise DamagedFile(f"truncated, damaged or not Parquet ({error})") from None


def row_batches(
    parquet: pq.ParquetFile, split: Split, columns: list[str] | None = None
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Batches of about a block each, with the number of rows before them."""
    groups = [parquet.metadata.row_group(group) for group in range(parquet.num_row_groups)]
    before = sum(group.num_rows for group in groups[: split.start])
    for number in range(len(groups))[split.start : split.stop]:
        rows = BLOCK_BYTES * groups[number].num_rows // (groups[number].total_byte_size + 1)
        for batch in parquet.iter_batches(min(rows + 1, 1 << 16), [number], columns):
            yield before, batch
            before += batch.num_rows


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
        cuts = pieces(offsets_of(sizes), split_size)
        return [whole._replace(start=start, stop=stop) for start, stop in cuts] or [whole]

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        done = 0
        try:
            with open_parquet(self.file) as parquet:
                names = parquet.schema_arrow.names
                id_column, text_columns = choose_columns(self.file, names, self.options)
                chosen = [
                    names[column] for column in (*text_columns, id_column) if column is not None
                ]
                wanted = None if self.options.keep_raw else list(set(chosen))
                for before, batch in row_batches(parquet, split, wanted):
                    done = before + batch.num_rows
                    records, columns = self._checked(batch, chosen, before)
                    yield Fields(records, None if id_column is None else columns.pop(), columns)
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, done + 1, str(damage))

    def _checked(
        self, batch: pa.RecordBatch, names: list[str], before: int
    ) -> tuple[Records, list[pa.Array]]:
        rows = np.arange(batch.num_rows) + before + 1
        columns = [self._text(batch, name) for name in names]
        records = Records(self.file, columns[0], rows, rows, self.unit, raw=batch)
        for column in columns:
            records.content = column.view(pa.large_binary()).fill_null(b"")
            if records.bad:
                records.content = records.content.take(records.rows - before - 1)
            as_text(records, "utf-8")
        kept = records.rows - before - 1
        return records, [column.take(kept) for column in columns] if records.bad else columns

    def _text(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        column = batch[name]
        try:
            if column.type in (pa.binary(), pa.large_binary()):  # checked later, row by row
                return column.cast(pa.large_binary()).view(pa.large_string())
            if not pa.types.is_nested(column.type):
                return column.cast(pa.large_string())
            lists = column.cast(pa.large_list(pa.large_string()))
        except pa.ArrowNotImplementedError:
            raise InputError(f"{self.file.name}: the column {name!r} holds {column.type}") from None
        lists = pa.LargeListArray.from_arrays(lists.offsets, lists.values.fill_null(""))
        mark = text_scalar(READY_TOKEN)
        return pc.binary_join_element_wise(text_scalar(""), pc.binary_join(lists, mark), mark)
