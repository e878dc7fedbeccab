"""Kernels that check stored records, and code ascending lists as Elias and Fano do."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import load_word, trailing_zeros
from beam_ssj.native.kernels import murmur

_COUNT_BITS = 32
_LOW_HALF = uint64(0xFFFFFFFF)
_OVERREAD = 16  # an Arrow file's footer is longer
_CHUNK = 56  # the bits that one load gives at any bit position


@step
def _check(content: Array, start: int, end: int, salt: int, row: int) -> Any:
    return (murmur(content, start, end) + uint64(salt + row)) & _LOW_HALF


@kernel
def compute_checks(content: Array, offsets: Array, salt: int, checks: Array) -> None:
    for row in range(len(checks)):
        checks[row] = _check(content, offsets[row], offsets[row + 1], salt, row)


@kernel
def locate(
    content: Array, places: tuple[int, int, int], salt: int, rows: Array, first_row: int,
    starts: Array, ends: Array,
) -> int:  # fmt: skip
    """Finds the records of these rows. Returns their bytes, or -1 if one fails its check."""
    offsets_at, data_at, checks_at = places
    total = 0
    # These loads have a loop of their own, so that the processor fetches many at once.
    for index in range(len(rows)):
        at = offsets_at + 8 * (rows[index] - first_row)
        starts[index] = data_at + int64(load_word(content, at))
        ends[index] = data_at + int64(load_word(content, at + 8))
    for index in range(len(rows)):
        row, start, end = rows[index] - first_row, starts[index], ends[index]
        if not data_at <= start <= end <= len(content) - _OVERREAD:
            return -1
        stored = load_word(content, checks_at + 4 * row) & _LOW_HALF
        if stored != _check(content, start, end, salt, row):
            return -1
        total += end - start
    return total


@step
def _low_bits(count: int, bits: int) -> int:
    """How many bits of each value are stored as they are. The others are stored in unary."""
    while count and bits:
        count, bits = count >> 1, bits - 1
    return bits


@kernel
def measure_lists(offsets: Array, bits: int, bounds: Array) -> None:
    """Computes the offset in bytes at which each encoded list begins."""
    bounds[0] = 0
    for row in range(len(offsets) - 1):
        count = offsets[row + 1] - offsets[row]
        low = _low_bits(count, bits)
        length = count * low + count + (1 << bits - low) if count else 0
        bounds[row + 1] = bounds[row] + (_COUNT_BITS + length + 7) // 8


@step
def _put(words: Array, at: int, value: Any) -> None:
    word, shift = uint64(at >> 6), uint64(at & 63)
    words[word] |= value << shift
    words[word + uint64(1)] |= value >> uint64(1) >> uint64(63) - shift


@kernel
def encode_lists(offsets: Array, values: Array, bits: int, bounds: Array, words: Array) -> None:
    """Encodes the lists into `words`, which arrives as zeros."""
    for row in range(len(offsets) - 1):
        own = values[offsets[row] : offsets[row + 1]]
        _put(words, 8 * bounds[row], uint64(len(own)))
        low, lows_at = _low_bits(len(own), bits), 8 * bounds[row] + _COUNT_BITS
        mask, highs_at = (uint64(1) << uint64(low)) - uint64(1), lows_at + len(own) * low
        for index in range(len(own)):
            _put(words, lows_at + index * low, own[index] & mask)
            at = uint64(highs_at + index) + (own[index] >> uint64(low))
            words[at >> uint64(6)] |= uint64(1) << (at & uint64(63))


@kernel
def count_values(content: Array, starts: Array, sizes: Array) -> None:
    for index in range(len(starts)):
        sizes[index] = load_word(content, starts[index]) & _LOW_HALF


@step
def _get(content: Array, at: int) -> Any:
    shift = uint64(at & 7)
    beyond = load_word(content, (at >> 3) + 8) << uint64(1) << uint64(63) - shift
    return load_word(content, at >> 3) >> shift | beyond


@kernel
def decode_lists(content: Array, starts: Array, bits: int, offsets: Array, values: Array) -> None:
    for row in range(len(starts)):
        own = values[offsets[row] : offsets[row + 1]]
        low, lows_at = _low_bits(len(own), bits), 8 * starts[row] + _COUNT_BITS
        mask, highs_at = (uint64(1) << uint64(low)) - uint64(1), lows_at + len(own) * low
        passed, ones = -_CHUNK, uint64(0)
        for index in range(len(own)):
            while not ones:
                passed += _CHUNK
                ones = _get(content, highs_at + passed) & uint64((1 << _CHUNK) - 1)
            high = uint64(passed + trailing_zeros(ones) - index)
            ones &= ones - uint64(1)
            own[index] = high << uint64(low) | _get(content, lows_at + index * low) & mask
