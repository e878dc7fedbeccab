"""Kernels on sets of ascending token hashes."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step

_LEVEL = uint64(0xFF)  # the bits of a common token that hold its level
_GOLDEN = uint64(0x9E3779B97F4A7C15)


@kernel
def drop_repeats(offsets: Array, hashes: Array) -> None:
    """Removes the repeated values of each ascending list, in place."""
    start, kept = 0, 0
    for row in range(len(offsets) - 1):
        own = hashes[start : offsets[row + 1]]
        last = ~own[0] if len(own) else uint64(0)
        for token in own:
            hashes[uint64(kept)] = token
            kept += token != last
            last = token
        start, offsets[row + 1] = offsets[row + 1], kept


@kernel
def draw_sample(offsets: Array, hashes: Array, salts: Array, largest: int, sample: Array) -> int:
    """Samples the tokens whose 32-bit hash, salted by their set's id, is below `largest`."""
    drawn: Any = 0
    for row in range(len(salts)):
        salt = salts[row]
        for token in hashes[offsets[row] : offsets[row + 1]]:
            sample[uint64(drawn)] = token
            drawn += int64((token ^ salt) * _GOLDEN >> uint64(32)) < largest
    return drawn


@step
def _level(token: Any, common: Array, directory: Array, shift: int) -> Any:
    cell = token >> uint64(shift)
    for index in range(directory[cell], directory[cell + uint64(1)]):
        entry = common[uint64(index)]
        if entry ^ token <= _LEVEL:
            return entry & _LEVEL
    return uint64(0)


@kernel
def take_prefixes(
    offsets: Array, hashes: Array, common: Array, directory: Array, shift: int,
    levels: Array, tally: Array, bounds: Array, prefixes: Array,
) -> None:  # fmt: skip
    """Copies each set's first tokens by level and then hash, as many as `bounds` has room for."""
    for row in range(len(offsets) - 1):
        own, out = hashes[offsets[row] : offsets[row + 1]], prefixes[bounds[row] : bounds[row + 1]]
        taken, seen = 0, 0
        while taken < len(out) and seen < len(own):
            levels[seen] = _level(own[seen], common, directory, shift)
            out[taken] = own[seen]
            taken, seen = taken + (levels[seen] == 0), seen + 1
        if taken == len(out):
            continue
        for level in range(len(tally)):
            tally[level] = 0
        for level in levels[: len(own)]:
            tally[level] += 1
        last, room = 1, len(out) - taken
        while tally[last] < room:
            last, room = last + 1, room - tally[last]
        for index in range(len(own)):
            if 0 < levels[index] < last or (levels[index] == last and room > 0):
                out[taken] = own[index]
                taken, room = taken + 1, room - (levels[index] == last)


@kernel
def count_overlaps(
    offsets: Array, hashes: Array, rows: Array,
    other_offsets: Array, other_hashes: Array, other_rows: Array, overlaps: Array,
) -> None:  # fmt: skip
    for pair in range(len(overlaps)):
        at, stop = offsets[rows[pair]], offsets[rows[pair] + 1]
        other, other_stop = other_offsets[other_rows[pair]], other_offsets[other_rows[pair] + 1]
        common = 0
        while at < stop and other < other_stop:
            ours, theirs = hashes[uint64(at)], other_hashes[uint64(other)]
            common += ours == theirs
            at, other = at + (ours <= theirs), other + (theirs <= ours)
        overlaps[pair] = common
