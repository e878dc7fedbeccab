"""Kernels that hash runs of words, and find the runs that came before."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import prefetch

_AHEAD = 16


@step
def joined(first: Any, second: Any) -> Any:
    """Hashes two hashes in this order. A polynomial would confuse some regular texts."""
    mixed = first * uint64(0x9E3779B97F4A7C15) + second
    return mixed ^ mixed >> uint64(29)


@kernel
def join_hashes(firsts: Array, seconds: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = joined(firsts[index], seconds[index])


@step
def _first_least(grams: Array, start: int, stop: int) -> Any:
    least, value = start, grams[uint64(start)]
    for index in range(start + 1, stop):
        other = grams[uint64(index)]
        least, value = index if other < value else least, min(other, value)
    return least


@kernel
def winnow(grams: Array, offsets: Array, length: int, choices: int, out: Array) -> int:
    """Cuts each text's windows into segments that share an anchor, and counts the segments.

    A window's anchor is the first least of its `choices` grams. A row of `out` is the anchor's
    hash, a hash of all the segment's words, its first window, and the number of its windows.
    """
    count = 0
    for text in range(len(offsets) - 1):
        start, stop, earliest = offsets[text], offsets[text + 1] - length + 1, count
        while start < stop:
            anchor = _first_least(grams, start, start + choices)
            value, end, most = grams[anchor], start + 1, min(anchor + 1, stop)
            while end < most and grams[uint64(end + choices - 1)] >= value:
                end += 1
            # Grams are no shorter than `choices`, so these two and the anchor leave no word out.
            words = joined(grams[start], grams[end + choices - 2])
            words = joined(words, uint64((anchor - start) * choices + end - start))
            is_third = count >= earliest + 2
            for back in range(1, 3):
                is_third = is_third and out[count - back, 0] == value
                is_third = is_third and out[count - back, 1] == words
            if is_third:  # In periodic text, the second segment is a copy and absorbs the rest.
                out[count - 1, 3] += uint64(end - start)
            else:
                out[count, 0], out[count, 1] = value, words
                out[count, 2], out[count, 3] = start, end - start
                count += 1
            start = end
    return count


@kernel
def find_earliest(
    anchors: Array,
    hashes: Array,
    record_positions: Array,
    starts: Array,
    table: Array,
    earliest: Array,
) -> None:
    """Finds, for each row, the earliest in the input that has the same anchor and hash."""
    mask = uint64(len(table) - 1)
    for row in range(len(hashes)):
        prefetch(table, int64(hashes[min(row + _AHEAD, len(hashes) - 1)] & mask))
        slot = hashes[row] & mask
        held = table[slot]
        while held >= 0 and (hashes[held] != hashes[row] or anchors[held] != anchors[row]):
            slot = (slot + uint64(1)) & mask
            held = table[slot]
        if (
            held < 0
            or record_positions[row] < record_positions[held]
            or (record_positions[row] == record_positions[held] and starts[row] < starts[held])
        ):
            table[slot] = row
        earliest[row] = slot
    for row in range(len(hashes)):
        earliest[row] = table[earliest[row]]
