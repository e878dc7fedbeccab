"""Values as bytes, for the way from one step of a run to the next. Never a stored format."""

import pickle
from typing import Any

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, narrowed, offsets_of, string_buffers

PackedStrings = tuple[Array, bytes]


def pack(value: object) -> bytes:
    return pickle.dumps(value, protocol=5)


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)


def pack_strings(strings: pa.Array) -> PackedStrings:
    """Lengths and content. Pickling a slice of an Arrow array would carry all of its parent."""
    content, offsets = string_buffers(strings)
    return narrowed(np.diff(offsets)), content[offsets[0] : offsets[-1]].tobytes()


def unpack_strings(packed: PackedStrings) -> pa.Array:
    lengths, content = packed
    return binary_array(content, offsets_of(lengths)).view(pa.large_string())


def pack_table(table: pa.Table, compression: str | None = "lz4") -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue().to_pybytes())


def unpack_table(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
