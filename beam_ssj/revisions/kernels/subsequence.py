"""A longest common subsequence of two runs of codes.

There are usually many. This finds the one that RapidFuzz 4.0 does, as stored diffs have it.
"""

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import phase, routine, step
from beam_ssj.revisions.kernels.spans import Edit, edit_at, put_edit
from beam_ssj.revisions.workspace import Workspace

_ONE = uint64(1)
_HALVED_WORDS = 1 << 17


@step
def _width(columns: int) -> int:
    return (columns + 63) >> 6


@routine
def _fill_matrix(old: int, columns: int, new: int, rows: int, way: int, work: Workspace) -> None:
    """Runs Hyyrö's bit-parallel LCS (2004) in either direction. A bit is 0 where the LCS grows."""
    codes, pattern_of, patterns, matrix = work.codes, work.notes[0], work.patterns, work.matrix
    width, used = _width(columns), 0
    for column in range(columns):
        pattern_of[codes[old + way * column]] = -1
    for row in range(rows):
        pattern_of[codes[new + way * row]] = -1
    for row in range(rows):
        if pattern_of[codes[new + way * row]] < 0:
            pattern_of[codes[new + way * row]], used = used, used + width
    for word in range(used):
        patterns[word] = 0
    for column in range(columns):
        pattern = pattern_of[codes[old + way * column]]
        if pattern >= 0:
            patterns[pattern + (column >> 6)] |= _ONE << uint64(column & 63)
    for word in range(width):
        matrix[word] = ~uint64(0)
    for row in range(rows):
        pattern, carry = pattern_of[codes[new + way * row]], uint64(0)
        for word in range(width):
            above = matrix[uint64(row * width + word)]
            same = above & patterns[uint64(pattern + word)]
            total = above + same
            matrix[uint64((row + 1) * width + word)] = total + carry | above - same
            carry = uint64(total < above) | uint64(total + carry < total)


@step
def _grows(matrix: Array, width: int, row: int, column: int) -> int:
    return int64(~matrix[row * width + (column >> 6)] >> uint64(column & 63) & _ONE)


@phase
def _trace_back(part: Edit, work: Workspace) -> None:
    old, old_stop, new, new_stop = part
    column, row, width = old_stop - old, new_stop - new, _width(old_stop - old)
    _fill_matrix(old, column, new, row, int64(1), work)
    while row and column:
        if _grows(work.matrix, width, row, column - 1):
            row -= 1
            if _grows(work.matrix, width, row, column - 1):
                continue
            work.partners[old + column - 1] = new + row
        column -= 1


@phase
def _best_cut(part: Edit, middle: int, work: Workspace) -> tuple[int, int, int]:
    """Finds the old token at which Hirschberg's method cuts, and what each half then shares."""
    old, old_stop, new, new_stop = part
    columns, width, before = old_stop - old, _width(old_stop - old), work.notes[1]
    _fill_matrix(old, columns, new, middle - new, int64(1), work)
    before[0] = 0
    for column in range(columns):
        before[column + 1] = before[column] + _grows(work.matrix, width, middle - new, column)
    _fill_matrix(old_stop - 1, columns, new_stop - 1, new_stop - middle, int64(-1), work)
    cut, after, best_after = columns, 0, 0
    for column in range(columns - 1, -1, -1):
        after += _grows(work.matrix, width, new_stop - middle, columns - 1 - column)
        if before[column] + after >= before[cut] + best_after:
            cut, best_after = column, after
    return old + cut, before[cut], best_after


@phase
def pair_tokens(whole: Edit, work: Workspace) -> None:
    """Writes to `partners` the new token that each old one is matched with, or -1."""
    codes, partners, halves, pending = work.codes, work.partners, work.halves, 1
    for token in range(whole[0], whole[1]):
        partners[token] = -1
    put_edit(halves, 0, whole)
    halves[0, 4] = 0
    while pending:
        pending -= 1
        (old, old_stop, new, new_stop), shared = edit_at(halves, pending), halves[pending, 4]
        while old < old_stop and new < new_stop and codes[old] == codes[new]:
            partners[old], old, new, shared = new, old + 1, new + 1, shared - 1
        while old < old_stop and new < new_stop and codes[old_stop - 1] == codes[new_stop - 1]:
            old_stop, new_stop, shared = old_stop - 1, new_stop - 1, shared - 1
            partners[old_stop] = new_stop
        part, columns, rows = (old, old_stop, new, new_stop), old_stop - old, new_stop - new
        band = min(_width(columns), (columns + rows + 1 - 2 * max(shared, 0)) // 64 + 2)
        if band * rows < _HALVED_WORDS or columns <= 64:
            _trace_back(part, work)
            continue
        middle = new + rows // 2
        cut, halves[pending, 4], halves[pending + 1, 4] = _best_cut(part, middle, work)
        put_edit(halves, pending, (old, cut, new, middle))
        put_edit(halves, pending + 1, (cut, old_stop, middle, new_stop))
        pending += 2
