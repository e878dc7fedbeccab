"""Kernels for MinHash signatures, their band keys, and counting the pairs that share a band."""

from typing import Any

from numpy import uint32, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step


@step
def _permuted(token: Any, multiplier: Any, increment: Any) -> Any:
    return uint32(token * multiplier + increment)


@kernel
def sign(offsets: Array, hashes: Array, multipliers: Array, increments: Array, out: Array) -> None:
    """Lowers out[set, k] to the least of multipliers[k] * token + increments[k], modulo 2**32.

    Four tokens go through each pass, which vectorises over the hash functions. The last token
    fills up the last pass: a repeat cannot change a minimum.
    """
    for row in range(len(offsets) - 1):
        signature, last = out[row], offsets[row + 1] - 1
        for at in range(offsets[row], last + 1, 4):
            a, b = uint32(hashes[at]), uint32(hashes[min(at + 1, last)])
            c, d = uint32(hashes[min(at + 2, last)]), uint32(hashes[min(at + 3, last)])
            for k in range(len(signature)):
                times, plus = multipliers[k], increments[k]
                first = min(_permuted(a, times, plus), _permuted(b, times, plus))
                second = min(_permuted(c, times, plus), _permuted(d, times, plus))
                signature[k] = min(signature[k], min(first, second))


@step
def _absorb(key: Any, value: Any) -> Any:
    key = (key ^ uint64(value)) * uint64(0x9E3779B97F4A7C15)
    return key ^ key >> uint64(29)


@kernel
def hash_bands(signatures: Array, starts: Array, width: int, keys: Array) -> None:
    """Makes a 64-bit key for each band, from its first row's number and its values."""
    for row in range(len(signatures)):
        for band in range(len(starts)):
            key = _absorb(uint64(0), (starts[band] + 1) << 32 | width)
            for column in range(starts[band], starts[band] + width):
                key = _absorb(key, signatures[row, column])
            keys[row, band] = _absorb(key, 0)


@kernel
def count_first_meetings(
    blocks: Array, members: Array, firsts: Array, stops: Array, met: Array, counts: Array
) -> None:
    """Counts, for each band, the pairs that share it and no earlier one.

    Set i is in block blocks[i, band], or in none if that is negative. It meets the `members` from
    firsts[block] to stops[block] that come after it, which lie at the end.
    """
    for row in range(len(blocks)):
        for band in range(len(counts)):
            block, new = blocks[row, band], 0
            if block < 0:
                continue
            while firsts[block] < stops[block] and members[firsts[block]] <= row:
                firsts[block] += 1
            for other in members[firsts[block] : stops[block]]:
                new += met[other] != row
                met[other] = row
            counts[band] += new


@kernel
def first_shared_bands(blocks: Array, left: Array, right: Array, bands: Array) -> None:
    """Finds the first band in which each pair shares a block. With none, it is the band count."""
    for pair in range(len(bands)):
        ours, theirs, band = blocks[left[pair]], blocks[right[pair]], 0
        while band < len(ours) and (ours[band] < 0 or ours[band] != theirs[band]):
            band += 1
        bands[pair] = band
