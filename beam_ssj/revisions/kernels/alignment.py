"""Cuts an edit into smaller ones, at a longest common subsequence of its lines or words."""

from numpy import arange, int64, isin, uint64, where

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import phase, routine, step
from beam_ssj.native.instructions import STRIDE, bytes_within, trailing_zeros
from beam_ssj.revisions.kernels.spans import Edit, clear, code_of, common_head, put_edit
from beam_ssj.revisions.kernels.subsequence import pair_tokens
from beam_ssj.revisions.workspace import CELLS, MATCHES, Workspace

_LF, _CR, _SPACE = b"\n\r "
_BYTES = arange(256)
_LETTERS = [*b"0123456789_", *range(65, 91), *range(97, 123), *range(0x80, 0xE3), *range(0xEA, 256)]
# The bytes of the token that a byte begins, or 0 for a word. Kana and Han are a token each.
_TOKEN_BYTES = where(isin(_BYTES, _LETTERS), 0, where(_BYTES < 0x80, 1, 3)).astype("u1")
_ANCHOR_CELLS = 200  # about what each token costs in finding an anchor


@step
def _line_end(content: Array, at: int, stop: int) -> int:
    while at < stop:
        ends = bytes_within(content, at, _LF, _LF + 1) | bytes_within(content, at, _CR, _CR + 1)
        at += trailing_zeros(ends)
        if ends:
            return min(stop, at + 1 + (content[at] == _CR and content[at + 1] == _LF))
    return stop


@step
def _word_end(content: Array, at: int, stop: int) -> int:
    """A token takes the space before it, which keeps a rewritten phrase in one edit."""
    at += content[uint64(at)] == _SPACE and at + 1 < stop
    size = _TOKEN_BYTES[content[uint64(at)]]
    if size:
        return min(at + size, stop)
    while at < stop and not _TOKEN_BYTES[content[uint64(at)]]:
        at += 1
    return at


@routine
def cut(content: Array, at: int, stop: int, is_lines: bool, starts: Array) -> int:
    """Writes each token's start, then `stop`. Returns their number, or -1 if they don't fit."""
    for count in range(len(starts)):
        starts[count] = at
        if at == stop:
            return count
        at = _line_end(content, at, stop) if is_lines else _word_end(content, at, stop)
    return -1


@phase
def _number_tokens(content: Array, old_count: int, stop: int, work: Workspace) -> None:
    size, used = STRIDE, int64(0)
    while size < 2 * stop:
        size *= 2
    table, starts = work.table[:size], work.starts
    clear(table)
    for token in range(stop):
        if token != old_count:
            code = code_of(content, starts[token], starts[token + 1], table, work.keys, used)
            work.codes[token], used = code, used + (code == used)


@phase
def _anchor(part: Edit, work: Workspace) -> tuple[int, int]:
    """Picks where to halve the work: the middle token of those that each side has once, or -1."""
    old, old_stop = part[:2]
    codes, only_place, unique = work.codes, work.notes, 0
    for side in range(2):
        for token in range(part[2 * side], part[2 * side + 1]):
            only_place[0, codes[token]] = only_place[1, codes[token]] = -1
    for side in range(2):
        for token in range(part[2 * side], part[2 * side + 1]):
            only_place[side, codes[token]] = token if only_place[side, codes[token]] == -1 else -2
    for token in range(old, old_stop):
        if min(only_place[0, codes[token]], only_place[1, codes[token]]) >= 0:
            work.partners[old + unique], unique = token, unique + 1
    middle = int64(work.partners[old + unique // 2])
    return (middle, int64(only_place[1, codes[middle]])) if unique > 1 else (-1, -1)


@step
def _add_edit(between: Edit, starts: Array, edits: Array, count: int) -> int:
    old, old_stop, new, new_stop = between
    if old == old_stop and new == new_stop:
        return count
    put_edit(edits, count, (starts[old], starts[old_stop], starts[new], starts[new_stop]))
    return count + 1


@routine
def refine(
    content: Array, old_count: int, new_count: int, work: Workspace, edits: Array, count: int
) -> int:
    """Appends the edits between the old and new tokens in `starts`, and returns the new count."""
    starts, partners, stops, left = work.starts, work.partners, work.stops, work.left
    old, new = old_done, new_done = int64(0), old_count + 1
    last, pending = new + new_count, 1
    _number_tokens(content, old_count, last, work)
    stops[0, 0], stops[0, 1] = old_count, last
    while pending and left[MATCHES] and left[CELLS] > 0:
        old_stop, new_stop = stops[pending - 1, 0], stops[pending - 1, 1]
        part, cells = (old, old_stop, new, new_stop), (old_stop - old) * (new_stop - new)
        if cells > work.limits.cells_at_once:
            left[CELLS] -= _ANCHOR_CELLS * (old_stop - old + new_stop - new)
            stops[pending, 0], stops[pending, 1] = _anchor(part, work)
            if stops[pending, 0] >= 0:
                pending += 1
                continue
        elif cells:
            pair_tokens(part, work)
            while old < old_stop and left[MATCHES]:
                partner, size = int64(partners[old]), 1
                if partner >= 0:
                    while old + size < old_stop and partners[old + size] == partner + size:
                        size += 1
                    left[MATCHES] -= 1
                    cells *= size < old_stop - part[0] or size < new_stop - new  # equal is free
                    length = starts[old + size] - starts[old]
                    # Equal codes are only equal hashes.
                    if length == starts[partner + size] - starts[partner] and (
                        length == common_head(content, starts[old], starts[partner], length)
                    ):
                        count = _add_edit((old_done, old, new_done, partner), starts, edits, count)
                        old_done, new_done = old + size, partner + size
                old += size
            left[CELLS] -= cells
        old, new, pending = old_stop, new_stop, pending - 1
    return _add_edit((old_done, old_count, new_done, last), starts, edits, count)
