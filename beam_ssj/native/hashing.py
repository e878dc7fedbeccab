"""64-bit hashes of many strings at once."""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, single_chunk, string_buffers
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.native.kernels")

PADDING = 16  # what the kernel may read past the last span


def hash_runs(
    content: Array, units: Array, starts: Array, ends: Array, width: int, count: int,
    quick: bool = False,
) -> Array:  # fmt: skip
    """Hashes each run of `width` spans, `count` in all. `units` has each document's first span.

    The `quick` hash takes half of MurmurHash3's time. It may change, so no output depends on it.
    """
    hashes = np.empty(count, np.uint64)
    kernels.hash_runs(content, units, starts, ends, width, quick, hashes)
    return hashes


def hash_strings(strings: pa.Array | pa.ChunkedArray, quick: bool = False) -> Array:
    """Hashes each string, by default as `mmh3.hash64(string, signed=False)[0]` does."""
    content, bounds = string_buffers(single_chunk(strings))
    padded = np.concatenate([content[bounds[0] : bounds[-1]], np.zeros(PADDING, np.uint8)])
    bounds -= bounds[0]
    units = np.array([0, len(strings)])
    return hash_runs(padded, units, bounds[:-1], bounds[1:], 1, len(strings), quick)


def hash_partitions(hashes: Array, partitions: int) -> Array:
    # The low bits of a hash place it in hash tables, so partitions must not share them.
    return (hashes >> 40).view(np.int64) % partitions
