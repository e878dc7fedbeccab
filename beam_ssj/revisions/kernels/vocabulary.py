"""Keeps the count of each word of a text up to date, looking only at what the edits touch."""

from numpy import arange, array, int64, isin, uint64, where

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import phase, routine, step
from beam_ssj.native.instructions import load_word
from beam_ssj.revisions.kernels.spans import clear, code_of
from beam_ssj.revisions.workspace import Vocabulary

_SPACES = [each.encode() for each in map(chr, range(0x3001)) if each.isspace()]  # as in str.split
_WIDE_SPACES = array([int.from_bytes(each, "little") for each in _SPACES if each[1:]], uint64)
_LENGTHS = where(arange(256) < 0x80, 1, where(arange(256) < 0xE0, 2, 3))
# The length of the space that a byte may begin.
_SPACE_BYTES = (isin(arange(256), [each[0] for each in _SPACES]) * _LENGTHS).astype("u1")


@step
def _space_at(content: Array, at: int) -> int:
    size = _SPACE_BYTES[content[uint64(at)]]
    if size > 1:
        found = load_word(content, at) & uint64((1 << 8 * size) - 1)
        for space in _WIDE_SPACES:
            if space == found:
                return size
        return 0
    return size


@routine
def _count_words(content: Array, at: int, stop: int, change: int, words: Vocabulary) -> int:
    """Adds `change` to each word's count, and returns how many words appeared or disappeared."""
    table, keys, counts, totals = words
    used, turned = totals[0], 0
    while at < stop:
        start = at
        while at < stop and not _space_at(content, at):
            at += 1
        if at > start:
            code = code_of(content, start, at, table, keys, used)
            before = counts[uint64(code)] if code < used else 0
            counts[uint64(code)] = before + change
            used += code == used
            turned += before == 0 or before + change == 0
        at += _space_at(content, at)
    totals[0] = used
    totals[1] += change * turned
    return turned


@phase
def similarity(
    content: Array, old: int, new: int, stop: int, passages: Array, words: Vocabulary
) -> float:
    """Returns the Jaccard similarity of the words of two successive texts.

    The `passages` in which they differ must begin and end between words.
    """
    totals, appeared, gone = words.totals, 0, 0
    if not totals[0] or totals[0] + (stop - new + 1) // 2 > len(words.keys):
        clear(words.table)
        totals[0] = totals[1] = 0
        _count_words(content, old, new, int64(1), words)
    before = totals[1]
    for row in range(len(passages)):
        appeared += _count_words(content, passages[row, 2], passages[row, 3], int64(1), words)
    for row in range(len(passages)):
        gone += _count_words(content, passages[row, 0], passages[row, 1], int64(-1), words)
    return (before - gone) / (before + appeared) if before + appeared else 1.0
