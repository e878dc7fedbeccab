"""Kernels that draw a sample of each set, and find which other sets have each of its tokens."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import prefetch

_COUNT, _ROSTER, _SIZES = 0, 1, 2  # These are a tally's columns. The sizes take two.
_EXACT_COUNTS = 192
_AHEAD = 48  # Memory is fetched this many probes before it is needed.
_NEAR_CLASSES = 0x1FF  # This masks a size class and the four on either side of it.


@kernel
def draw_sample(offsets: Array, hashes: Array, largest: Array, sample: Array) -> None:
    """Copies each set's hashes that are at most its `largest`, and updates `offsets` to match."""
    start, drawn = 0, 0
    for row in range(len(largest)):
        bound = largest[row]
        for token_hash in hashes[start : offsets[row + 1]]:
            sample[uint64(drawn)] = token_hash
            drawn += token_hash <= bound
        start, offsets[row + 1] = offsets[row + 1], drawn


@kernel
def shorten(hashes: Array, short: Array) -> None:
    for at in range(len(hashes)):
        short[at].low, short[at].high = hashes[at], hashes[at] >> uint64(32)


@step
def _as_number(probed: Any) -> Any:
    return uint64(probed.high) << uint64(32) | uint64(probed.low)


@kernel
def as_numbers(hashes: Array, numbers: Array) -> None:
    for at in range(len(hashes)):
        numbers[at] = _as_number(hashes[at])


@step
def _partition_of(probed: Any, partitions: int) -> Any:
    """Uses the middle bits: the top ones choose the sample, and the low ones a table's slot."""
    return (_as_number(probed) >> uint64(24) & uint64(0xFFFFFF)) * uint64(partitions) >> uint64(24)


@kernel
def count_by_partition(hashes: Array, totals: Array) -> None:
    for token_hash in hashes:
        totals[_partition_of(token_hash, len(totals))] += 1


@kernel
def deal(
    offsets: Array, hashes: Array, first_row: int, cursors: Array, out: Array, rows: Array
) -> None:
    """Writes each hash, and the row of its set, at the cursor of the hash's partition."""
    for row in range(len(offsets) - 1):
        for token_hash in hashes[offsets[row] : offsets[row + 1]]:
            partition = _partition_of(token_hash, len(cursors))
            at = uint64(cursors[partition])
            out[at], rows[at] = token_hash, first_row + row
            cursors[partition] += 1


@step
def _look_ahead(tallies: Array, groups: Array, probe: int) -> None:
    coming = groups[uint64(min(probe + _AHEAD, len(groups) - 1))]
    prefetch(tallies, int64(coming) * tallies.shape[1])


@step
def _bit_of(hashes: Array, probe: int, bitmaps: Array) -> tuple[Any, Any]:
    """Gives a probe's word and bit, and starts fetching those of a later one."""
    mask, token_hash = uint64(len(bitmaps) - 1), hashes[uint64(probe)]
    coming = hashes[uint64(min(probe + _AHEAD, len(hashes) - 1))]
    prefetch(bitmaps, int64(coming >> uint64(6) & mask) * bitmaps.shape[1])
    return token_hash >> uint64(6) & mask, uint64(1) << (token_hash & uint64(63))


@kernel
def drop_lone_hashes(offsets: Array, hashes: Array, bitmaps: Array) -> None:
    """Drops nearly all the hashes that occur once, in place, and updates `offsets` to match.

    Each hash has a bit in two zeroed bitmaps, for seen and for seen again. Unlike a table's, these
    loops have no branch that depends on a hash, so the processor overlaps their fetches.
    """
    for probe in range(len(hashes)):
        word, bit = _bit_of(hashes, probe, bitmaps)
        bitmaps[word, 1] |= bitmaps[word, 0] & bit
        bitmaps[word, 0] |= bit
    start, kept = 0, 0
    for row in range(len(offsets) - 1):
        for probe in range(start, offsets[row + 1]):
            word, bit = _bit_of(hashes, probe, bitmaps)
            hashes[uint64(kept)] = hashes[uint64(probe)]
            kept += bitmaps[word, 1] & bit != 0
        start, offsets[row + 1] = offsets[row + 1], kept


@kernel
def tally(
    offsets: Array, groups: Array, members: Array, classes: Array, sides: Array, two_sided: bool,
    tallies: Array,
) -> None:  # fmt: skip
    """For each hash, counts its sets, sums their members and marks their size classes.

    The size classes are two bit masks. A two-sided join has one for each side. A self-join has one
    for the classes that were seen at all, and one for those that were seen twice.
    """
    for row in range(len(members)):
        bit = uint64(1) << uint64(classes[row])
        for probe in range(offsets[row], offsets[row + 1]):
            _look_ahead(tallies, groups, probe)
            group = groups[uint64(probe)]
            tallies[group, _COUNT] += uint64(1)
            tallies[group, _ROSTER] += members[row]
            if not two_sided:
                tallies[group, _SIZES + 1] |= tallies[group, _SIZES] & bit
            tallies[group, _SIZES + sides[row]] |= bit


@step
def _key(count: Any, roster: Any) -> Any:
    """Makes the key of a group of sets. Its top byte grows with their count, so rare keys sort
    first.
    """
    level = min(count, uint64(_EXACT_COUNTS))
    while count >= uint64(2 * _EXACT_COUNTS):
        count, level = count >> uint64(1), level + uint64(1)
    return level << uint64(56) | roster >> uint64(8)


@kernel
def keep_shared(
    offsets: Array, groups: Array, classes: Array, sides: Array, two_sided: bool,
    tallies: Array, most: int, keys: Array,
) -> None:  # fmt: skip
    """Writes the key of each hash that a possible partner has too, and updates `offsets`."""
    start, kept = 0, 0
    for row in range(len(classes)):
        own, lowest = uint64(1) << uint64(classes[row]), uint64((classes[row] + 60) % 64)
        near = uint64(_NEAR_CLASSES) << lowest | uint64(_NEAR_CLASSES) >> (
            uint64(64) - lowest
        ) % uint64(64)
        for probe in range(start, offsets[row + 1]):
            _look_ahead(tallies, groups, probe)
            group = groups[uint64(probe)]
            if tallies[group, _COUNT] > uint64(most):
                continue
            if two_sided:
                others = tallies[group, _SIZES + 1 - sides[row]]
            else:
                others = tallies[group, _SIZES] & ~own | tallies[group, _SIZES + 1]
            if others & near:
                keys[kept] = _key(tallies[group, _COUNT], tallies[group, _ROSTER])
                kept += 1
        start, offsets[row + 1] = offsets[row + 1], kept
