"""Matches the words of two passages: their longest common run, then likewise on each side of it.

These are the matches of Python's `difflib`, which WikiWho uses. The longest common subsequence of
`subsequence.py` would also pair stray commas and articles across a rewritten passage.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import phase, routine, step
from beam_ssj.revisions.kernels.spans import Edit, edit_at, put_edit

_LAST_PLACE, _OCCURRENCES = range(2)  # of a word in the new passage
_RUN, _ROW = range(2)  # the longest run that ends at a new word, and the row that found it
_LEAST_WITH_COMMON_WORDS = 200


class Matcher(NamedTuple):
    old: Array  # the numbers of its words
    new: Array
    partners: Array  # for each new word, the place of its match in `old`, or -1
    earlier: Array  # for each new word, the last earlier place of the same word, or -1
    by_word: Array
    runs: Array
    waiting: Array  # a stack of the parts that are yet to be matched
    long_passage: int
    max_steps: int


def new_matcher(longest: int, words: int, long_passage: int, max_steps: int) -> Matcher:
    """Makes room for a new passage of `longest` words, and an old one of twice as many."""
    old = np.empty(2 * longest, np.int32)
    new, partners, earlier = np.empty((3, longest), np.int32)
    by_word, runs = np.empty((words, 2), np.int32), np.empty((longest, 2), np.int64)
    waiting = np.empty((longest, 4), np.int64)
    return Matcher(old, new, partners, earlier, by_word, runs, waiting, long_passage, max_steps)


@step
def _pair(matcher: Matcher, old: int, new: int, size: int) -> None:
    for offset in range(size):
        matcher.partners[new + offset] = old + offset


@phase
def _without_common_ends(matcher: Matcher, part: Edit) -> Edit:
    old, old_stop, new, new_stop = part
    while old < old_stop and new < new_stop and matcher.old[old] == matcher.new[new]:
        matcher.partners[new], old, new = old, old + 1, new + 1
    while (
        old < old_stop and new < new_stop and matcher.old[old_stop - 1] == matcher.new[new_stop - 1]
    ):
        old_stop, new_stop = old_stop - 1, new_stop - 1
        matcher.partners[new_stop] = old_stop
    return old, old_stop, new, new_stop


@phase
def _index_new_words(matcher: Matcher, part: Edit) -> None:
    """Lists the places of each new word. One that makes up over a hundredth begins no run."""
    old, old_stop, new, new_stop = part
    by_word = matcher.by_word
    for words in matcher.old[old:old_stop], matcher.new[new:new_stop]:
        for word in words:
            by_word[word, _LAST_PLACE], by_word[word, _OCCURRENCES] = -1, 0
    for place in range(new, new_stop):
        word = matcher.new[place]
        matcher.earlier[place], by_word[word, _LAST_PLACE] = by_word[word, _LAST_PLACE], place
        by_word[word, _OCCURRENCES] += 1
        matcher.runs[place, _ROW] = -1
    if new_stop - new >= _LEAST_WITH_COMMON_WORDS:
        for word in matcher.new[new:new_stop]:
            if by_word[word, _OCCURRENCES] > (new_stop - new) // 100 + 1:
                by_word[word, _LAST_PLACE], by_word[word, _OCCURRENCES] = -1, 0


@phase
def _longest_run(matcher: Matcher, part: Edit, first_row: int) -> tuple[int, int, int]:
    """Returns the old and new start and the size of the part's longest common run, or its first.

    Each old word is a row, numbered from `first_row` so that `runs` need not be cleared.
    """
    old, old_stop, new, new_stop = part
    runs, old_end, new_end, size = matcher.runs, old, new, 0
    for at in range(old, old_stop):
        row, place = first_row + at - old, np.int64(matcher.by_word[matcher.old[at], _LAST_PLACE])
        while place >= new:
            if place < new_stop:
                continues = place > new and runs[place - 1, _ROW] == row - 1
                run = runs[place - 1, _RUN] + 1 if continues else 1
                runs[place, _RUN], runs[place, _ROW] = run, row
                if run > size or (run == size and old_end == at + 1):
                    old_end, new_end, size = at + 1, place + 1, run
            place = np.int64(matcher.earlier[place])
    # The run takes in the common words that adjoin it.
    while size < min(old_end - old, new_end - new) and (
        matcher.old[old_end - size - 1] == matcher.new[new_end - size - 1]
    ):
        size += 1
    while (
        old_end < old_stop and new_end < new_stop and matcher.old[old_end] == matcher.new[new_end]
    ):
        old_end, new_end, size = old_end + 1, new_end + 1, size + 1
    return old_end - size, new_end - size, size


@step
def _push(matcher: Matcher, waiting: int, part: Edit) -> int:
    if part[0] == part[1] or part[2] == part[3]:
        return waiting
    put_edit(matcher.waiting, waiting, part)
    return waiting + 1


@routine
def match_words(matcher: Matcher, old_count: int, new_count: int) -> None:
    """Fills `partners` for the first words of `old` and `new`."""
    for place in range(new_count):
        matcher.partners[place] = -1
    whole = np.int64(0), old_count, np.int64(0), new_count
    if min(old_count, new_count) > matcher.long_passage:  # such as a page of data on one line
        whole = _without_common_ends(matcher, whole)
    _index_new_words(matcher, whole)
    waiting, steps_left, row = _push(matcher, np.int64(0), whole), matcher.max_steps, np.int64(1)
    while waiting:
        waiting -= 1
        old, old_stop, new, new_stop = part = edit_at(matcher.waiting, waiting)
        steps = old_stop - old
        for word in matcher.old[old:old_stop]:
            steps += matcher.by_word[word, _OCCURRENCES]
        if steps > steps_left:
            continue
        old_start, new_start, size = _longest_run(matcher, part, row)
        steps_left, row = steps_left - steps, row + old_stop - old + 1
        if size:
            _pair(matcher, old_start, new_start, size)
            waiting = _push(matcher, waiting, (old, old_start, new, new_start))
            waiting = _push(
                matcher, waiting, (old_start + size, old_stop, new_start + size, new_stop)
            )
