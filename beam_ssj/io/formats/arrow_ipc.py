"""Reads Arrow files: Feather, and the streams that Hugging Face's `save_to_disk` writes."""

import contextlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.io.formats.columnar import Block, ColumnarFormat
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.parquet_types import without_views
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.storage.files import DamagedFile, compression_of, open_file

_FILE_MAGIC = b"ARROW1"  # A stream has none.


class ArrowFormat(ColumnarFormat):
    """A file is one split, since only reading its batches shows how many rows they have."""

    @property
    def schema(self) -> pa.Schema:
        with self._opened() as (schema, _):
            return schema

    def blocks(self, split: Split) -> Iterator[Block | SkippedRecord]:
        done = 0
        try:
            with self._opened() as (schema, batches):
                paths = self.paths(schema)
                for batch in batches:
                    batch.validate(full=True)  # Arrow would trust a damaged file's offsets.
                    size = max(1, len(batch) * BLOCK_BYTES // max(batch.get_total_buffer_size(), 1))
                    for start in range(0, len(batch), size):
                        rows = pa.table(batch.slice(start, size)).cast(schema)
                        yield Block(rows, done + 1 + np.arange(len(rows)), paths)
                        done += len(rows)
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, done + 1, str(damage))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
        with open_file(self.file) as stream:
            # A file is read from its end, which a compressed stream cannot seek.
            source = pa.BufferReader(stream.read()) if compression_of(self.file.path) else stream
            is_file = source.read(len(_FILE_MAGIC)) == _FILE_MAGIC
            source.seek(0)
            try:
                if is_file:
                    file = pa.ipc.open_file(source)
                    count = file.num_record_batches
                    yield without_views(file.schema), map(file.get_batch, range(count))
                else:
                    batches = pa.ipc.open_stream(source)
                    yield without_views(batches.schema), iter(batches)
            except (pa.ArrowException, OSError) as error:
                if getattr(error, "errno", None):  # the disk failed, not the file
                    raise
                raise DamagedFile(f"truncated, damaged or not Arrow ({error!s:.200})") from None
