"""Helpers for ragged arrays, and conversions between NumPy and Arrow."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]

_LEAST_RUN_BYTES = 256 << 10


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """Concatenates the indices start, start + 1, ... of every range."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(len(indices))
    return indices


def pieces(offsets: Array, weight: int) -> Iterator[tuple[int, int]]:
    """Cuts items into (start, stop) ranges, each weighing at most `weight` plus its last item."""
    count = len(offsets) - 1
    cuts = np.searchsorted(offsets, np.arange(offsets[0] + weight, offsets[-1], weight))
    return pairwise(sorted({0, *cuts.tolist(), count}))


def groups(keys: Array) -> Iterator[tuple[int, Array]]:
    """Yields each distinct non-negative key with the ascending indices that hold it."""
    order = np.argsort(narrowed(keys), kind="stable")
    ordered = keys[order]
    starts = np.flatnonzero(np.diff(ordered, prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(keys)]):
        yield int(ordered[start]), order[start:stop]


def are_among(values: Array, ascending: Array) -> Array:
    """Does `np.isin` by binary search. The second array must be sorted and not empty."""
    return np.asarray(ascending.take(np.searchsorted(ascending, values), mode="clip") == values)


def narrowed(values: Array) -> Array:
    """Casts non-negative integers to the smallest type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))), copy=False)


def string_buffers(strings: pa.Array) -> tuple[Array, Array]:
    """Returns the bytes of a string array, read-only, and each string's 64-bit offset into them."""
    if strings.type != pa.large_string():
        strings = strings.cast(pa.large_binary())
    _, offsets, data = strings.buffers()
    content = np.frombuffer(data or b"", np.uint8)
    content.flags.writeable = False
    if len(strings) == 0:
        return content, np.zeros(1, np.int64)
    return content, np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset).copy()


def binary_array(content: Array | bytes | memoryview, offsets: Array) -> pa.Array:
    """Views the bytes between consecutive offsets as an Arrow array, without a copy."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def string_array(texts: Iterable[str]) -> pa.Array:
    """Makes an Arrow array of strings. `pa.array` would grow its buffer with the GIL held."""
    encoded = list(map(str.encode, texts))
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return binary_array(b"".join(encoded), offsets_of(lengths)).view(pa.large_string())


def span_strings(content: Array | bytes, starts: Array, ends: Array) -> pa.Array:
    """Copies the UTF-8 text of each span into an Arrow array. Spans may overlap."""
    bounds = np.full(2 * len(starts) + 1, len(content), np.int64)
    bounds[:-1:2], bounds[1::2] = starts, ends
    # Every other string of this array is a span; `take` never looks at those in between.
    spans = binary_array(content, bounds).take(np.arange(0, 2 * len(starts), 2))
    return spans.view(pa.large_string())


def single_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def filtered(table: pa.Table, is_kept: Array) -> pa.Table:
    """Does `table.filter`, without a copy if most rows are kept, in long runs."""
    runs = np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).reshape(-1, 2)
    if 2 * is_kept.sum() <= len(table) or table.nbytes < len(runs) * _LEAST_RUN_BYTES:
        return table.filter(is_kept)
    return pa.concat_tables(table.slice(start, stop - start) for start, stop in runs.tolist())


def flags(mask: pa.Array | pa.ChunkedArray) -> Array:
    return np.array(mask, dtype=bool)
