"""Serializing values between the steps of one run. These bytes are never a stored format."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, narrowed, offsets_of, string_buffers

PackedStrings = tuple[Array, bytes]

_ARROW_TYPES = pa.Table, pa.RecordBatch, pa.Array, pa.ChunkedArray
_SMALLEST_APART = 2048


class _Pickler(pickle.Pickler):
    """Pickles only the rows of a slice of Arrow data. Arrow would include all of its parent."""

    compression: str | None = None

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, _ARROW_TYPES):
            return NotImplemented
        kind = next(each for each in _ARROW_TYPES if isinstance(value, each))
        rows = value
        if kind in (pa.Array, pa.ChunkedArray):
            rows = (pa.record_batch if kind is pa.Array else pa.table)([value], [""])
        return _unpack_arrow, (_stream_of(rows, self.compression), _ARROW_TYPES.index(kind))


def _unpack_arrow(stream: pa.Buffer, kind_number: int) -> Any:
    kind, reader = _ARROW_TYPES[kind_number], _reader_of(stream)
    rows = reader.read_next_batch() if kind in (pa.Array, pa.RecordBatch) else reader.read_all()
    return rows.column(0) if kind in (pa.Array, pa.ChunkedArray) else rows


def pack(value: object) -> bytes:
    """Pickles a value that leaves the machine, and compresses its Arrow data."""
    pickler = _Pickler(packed := io.BytesIO(), 5)
    pickler.compression = "lz4"
    pickler.dump(value)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)


def pack_apart(value: object) -> list[memoryview]:
    """Pickles a value that stays on the machine. Its large buffers follow as views, uncopied."""
    apart = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALLEST_APART:
            return True
        apart.append(buffer.raw())
        return False

    _Pickler(packed := io.BytesIO(), 5, buffer_callback=is_small).dump(value)
    return [memoryview(packed.getvalue()), *apart]


def detached(part: memoryview) -> Any:
    """Copies a part from `pack_apart` if it is a view that would keep a larger array alive.

    Beam lets no step change an element that it has given or got, so the rest needs no copy.
    """
    if isinstance(part.obj, np.ndarray) and not part.obj.flags.owndata:
        return np.frombuffer(part, np.uint8).copy()
    return part


def unpack_apart(parts: Sequence[Any]) -> Any:
    """Reverses `pack_apart`. The value's arrays are views of the parts."""
    return pickle.loads(parts[0], buffers=parts[1:])


def pack_strings(strings: pa.Array) -> PackedStrings:
    """Returns the lengths and the bytes, which are smaller than an array with 64-bit offsets."""
    content, offsets = string_buffers(strings)
    return narrowed(np.diff(offsets)), content[offsets[0] : offsets[-1]].tobytes()


def unpack_strings(packed: PackedStrings) -> pa.Array:
    lengths, content = packed
    return binary_array(content, offsets_of(lengths)).view(pa.large_string())


def pack_table(table: pa.Table, compression: str | None = "lz4") -> bytes:
    return bytes(_stream_of(table, compression).to_pybytes())


def unpack_table(packed: bytes) -> pa.Table:
    return _reader_of(packed).read_all()


def unpack_tables(packed: bytes) -> pa.Table:
    """Unpacks tables of one schema that were packed one after another, as one."""
    stream, tables = pa.BufferReader(packed), []
    while stream.tell() < len(packed):
        tables.append(_reader_of(stream).read_all())
    return pa.concat_tables(tables)


def _stream_of(rows: pa.Table | pa.RecordBatch, compression: str | None) -> pa.Buffer:
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    if not len(rows):  # an empty slice would be written with its parent's offsets
        rows = rows.take(np.empty(0, np.int64))

    def written_to(sink: Any) -> Any:
        with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
            writer.write(rows)
        return sink

    if compression:
        return written_to(pa.BufferOutputStream()).getvalue()
    # Measured first, since a buffer that grows is copied again.
    stream = pa.allocate_buffer(written_to(pa.MockOutputStream()).size())
    written_to(pa.FixedSizeBufferWriter(stream))
    return stream


def _reader_of(stream: bytes | pa.Buffer | pa.BufferReader) -> Any:
    return pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
