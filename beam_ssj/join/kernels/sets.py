"""Kernels that rearrange sets."""

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel
from beam_ssj.native.instructions import prefetch

_AHEAD = 8


@kernel
def drop_repeats(offsets: Array, codes: Array, last_set: Array, occurrences: Array) -> None:
    """Drops each set's repeated codes in place, and counts every code's occurrences."""
    start, kept = 0, 0
    for row in range(len(offsets) - 1):
        stop = offsets[row + 1]
        for index in range(start, stop):
            code = codes[uint64(index)]
            occurrences[code] += 1
            codes[uint64(kept)] = code
            kept += last_set[code] != row
            last_set[code] = row
        start, offsets[row + 1] = stop, kept


@kernel
def sort_sets(offsets: Array, codes: Array, order: Array, cursors: Array, rows: Array) -> None:
    """Sorts every set's codes by `order`, in place. Two transpositions do it without comparing.

    `cursors` arrives as zeros, one a code and one a set; `rows` is as long as `codes`.
    """
    by_code, by_row = cursors[: len(order)], cursors[len(order) :]
    for code in codes:
        by_code[code] += 1
    total = 0
    for code in order:
        by_code[code], total = total, total + by_code[code]
    for row in range(len(by_row)):
        by_row[row] = offsets[row]
        for code in codes[offsets[row] : offsets[row + 1]]:
            rows[uint64(by_code[code])] = row
            by_code[code] += 1
    start = 0
    for code in order:
        for row in rows[start : by_code[code]]:
            codes[uint64(by_row[row])] = code
            by_row[row] += 1
        start = by_code[code]


@kernel
def take_sets(offsets: Array, codes: Array, rows: Array, out: Array, is_used: Array) -> None:
    """Copies the codes of the sets at `rows`, and marks each code that occurs."""
    at = 0
    for place in range(len(rows)):
        prefetch(offsets, int64(rows[min(place + 2 * _AHEAD, len(rows) - 1)]))
        coming = rows[min(place + _AHEAD, len(rows) - 1)]
        prefetch(codes, int64(offsets[coming]))
        prefetch(codes, int64(offsets[coming + 1]))
        for code in codes[offsets[rows[place]] : offsets[rows[place] + 1]]:
            out[uint64(at)] = code
            at += 1
    for code in out:
        is_used[code] = True


@kernel
def renumber(codes: Array, new_codes: Array, out: Array) -> None:
    for at in range(len(codes)):
        out[at] = new_codes[codes[at]]


@kernel
def sum_hashes(offsets: Array, codes: Array, hashes: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = uint64(0)
        for code in codes[offsets[row] : offsets[row + 1]]:
            total += hashes[code]
        sums[row] = total


@kernel
def confirm_copies(offsets: Array, codes: Array, originals: Array) -> None:
    """Checks each set against its supposed original. One that differs becomes its own original."""
    for row in range(len(originals)):
        original = originals[row]
        if original == row:
            continue
        start, other = offsets[row], offsets[original]
        size = offsets[row + 1] - start
        same = int64(0)
        if size == offsets[original + 1] - other:
            while same < size and codes[start + same] == codes[other + same]:
                same += 1
        if same < size:
            originals[row] = row


@kernel
def sort_short_lists(offsets: Array, values: Array, longest: int) -> None:
    """Sorts each list of at most `longest` values in place, by insertion."""
    for row in range(len(offsets) - 1):
        own = values[offsets[row] : offsets[row + 1]]
        for index in range(1, len(own) if len(own) <= longest else 0):
            value, at = own[index], index
            while at > 0 and own[at - 1] > value:
                own[at] = own[at - 1]
                at -= 1
            own[at] = value
