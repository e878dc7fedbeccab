"""Opens a Parquet file with pyarrow, and turns pyarrow's complaints into ours."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, open_file, open_raw

_BUFFER_BYTES = 1 << 20
_MAGIC = b"PAR1"
_SPARK_KEY = b"org.apache.spark.version"
# pyarrow raises a plain OSError both for damage and for what it lacks.
_LACKING = re.compile(
    r"(?i)not (yet )?(implemented|supported|built)|unsupported|unhandled|unknown encoding"
    r"|encrypted|decrypt|map keys"
)


def outer_compression(file: File) -> str:
    """Gives the compression of the whole file. Some writers say .gz for the codec inside it."""
    if compression := compression_of(file.path):
        with open_raw(file) as raw:
            return "" if raw.read(len(_MAGIC)) == _MAGIC else compression
    return ""


@contextlib.contextmanager
def open_source(file: File) -> Iterator[Any]:
    """Gives what pyarrow can read from. Damage raises DamagedFile, and all else InputError."""
    is_compressed = bool(outer_compression(file))
    with (open_file if is_compressed else open_raw)(file) as stream:
        # Parquet is read from its end, which a compressed stream cannot seek.
        source = pa.BufferReader(stream.read()) if is_compressed else stream
        try:
            yield source
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if getattr(error, "errno", None):  # the disk failed, not the file
                raise
            cause = re.sub(r"[^!-~]+", " ", str(error)).strip()[:300]  # it may quote damaged bytes
            if isinstance(error, NotImplementedError | MemoryError) or _LACKING.search(cause):
                raise InputError(f"{file.name}: pyarrow cannot decode it ({cause})") from None
            raise DamagedFile(f"truncated, damaged or not Parquet ({cause})") from None


@contextlib.contextmanager
def open_parquet(file: File) -> Iterator[pq.ParquetFile]:
    with open_source(file) as source:
        yield parquet_file(source)


def parquet_file(source: Any, int96_unit: str = "us", **settings: Any) -> pq.ParquetFile:
    """Reads a page at a time. By default pyarrow would load a row group's column whole."""
    return pq.ParquetFile(
        source,
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
        **settings,
    )


def group_rows(parquet: pq.ParquetFile) -> list[int]:
    """Gives the number of rows in each row group, which must add up to the footer's."""
    footer = parquet.metadata
    rows = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    if sum(rows) != footer.num_rows or min(rows, default=0) < 0:
        raise pa.ArrowInvalid(f"its row groups have {sum(rows)} rows, its footer {footer.num_rows}")
    return rows


def open_group(
    parquet: pq.ParquetFile, group: int, leaves: Sequence[int]
) -> tuple[Iterator[pa.RecordBatch], list[pq.ColumnChunkMetaData]]:
    """Gives batches of one row, until `set_batch_size` is called, and the columns' descriptions.

    Get a description only from here. Asking for a damaged one makes pyarrow abort the process,
    whereas reading a row raises an error.
    """
    batches = parquet.reader.iter_batches(1, [group], leaves, use_threads=False)
    if (first := next(batches, None)) is None:
        raise pa.ArrowInvalid("a row group has none of its rows")
    return chain([first], batches), list(map(parquet.metadata.row_group(group).column, leaves))


def int96_leaves(parquet: pq.ParquetFile) -> list[int]:
    return [leaf for leaf, each in enumerate(parquet.schema) if each.physical_type == "INT96"]


def exact_int96_unit(source: Any, parquet: pq.ParquetFile) -> str | None:
    """Finds a unit that holds all the file's INT96 timestamps, or None.

    INT96 has nanoseconds in any year, but Arrow's nanoseconds only reach from 1677 to 2262.
    """
    if _SPARK_KEY in (parquet.metadata.metadata or {}):
        return "us"  # Spark has nothing finer
    has_nanoseconds = is_out_of_range = False
    for leaf in int96_leaves(parquet):
        readings = (_timestamps(source, parquet, leaf, unit) for unit in ("us", "ns"))
        for coarse, fine in zip(*readings, strict=True):
            has_nanoseconds |= bool((fine != coarse * 1000).any())  # both sides wrap around alike
            is_out_of_range |= bool((fine // 1000 != coarse).any())
    if has_nanoseconds:
        return None if is_out_of_range else "ns"
    return "us"


def _timestamps(source: Any, parquet: pq.ParquetFile, leaf: int, unit: str) -> Iterator[Any]:
    reader = parquet_file(source, unit, metadata=parquet.metadata).reader
    groups = range(parquet.num_row_groups)
    for batch in reader.iter_batches(1 << 16, groups, [leaf], use_threads=False):
        values = batch.column(0)
        while inner := inner_arrays(values):
            values = inner[0]
        yield np.asarray(values.drop_null().view(pa.int64()))


def inner_arrays(values: pa.Array) -> list[pa.Array]:
    if pa.types.is_struct(values.type):
        return list(values.flatten())
    return [values.values] if pa.types.is_nested(values.type) else []
