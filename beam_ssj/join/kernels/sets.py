"""Kernels that rearrange sets and connect them."""

from typing import Any

from numpy import int64, uint32, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step


@kernel
def drop_repeats(offsets: Array, codes: Array, last_set: Array, occurrences: Array) -> None:
    """Keep the first of each code in each set, in place, and count all of them."""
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
    """Put every set's codes in `order`, in place, by transposing twice: no comparisons.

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
def sum_hashes(offsets: Array, codes: Array, hashes: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total = uint64(0)
        for code in codes[offsets[row] : offsets[row + 1]]:
            total += hashes[code]
        sums[row] = total


@kernel
def confirm_copies(offsets: Array, codes: Array, originals: Array) -> None:
    """Make a set its own original unless it equals the one given, token for token."""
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


@step
def _root(parents: Array, node: Any) -> Any:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def unite(parents: Array, ones: Array, others: Array) -> None:
    """Join the trees at both ends of each edge. The smaller root stays, so parents descend."""
    for edge in range(len(ones)):
        one, other = _root(parents, uint32(ones[edge])), _root(parents, uint32(others[edge]))
        parents[max(one, other)] = min(one, other)


@kernel
def point_at_roots(parents: Array) -> None:
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
