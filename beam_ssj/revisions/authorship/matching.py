"""The words that two passages share: their longest common run, then likewise on each side of it.

A longest common subsequence would also pair stray commas and articles across a rewritten passage.
"""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import accumulate

from rapidfuzz.distance import Postfix, Prefix

_LONG_PASSAGE = 20_000  # words
_MAX_STEPS = 20_000_000  # for one revision. What is left then counts as new.


class _BoundedMatcher(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        places = self.b2j  # type: ignore[attr-defined]
        self._steps_to = [0, *accumulate(1 + len(places.get(word, ())) for word in old)]
        self._steps_left = _MAX_STEPS

    def find_longest_match(self, alo: int, ahi: int, blo: int, bhi: int) -> Match:  # type: ignore[override]
        steps = self._steps_to[ahi] - self._steps_to[alo]
        if steps > self._steps_left:
            return Match(alo, blo, 0)
        self._steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)


def common_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Each run's start in both passages, and its length."""
    head = 0
    if min(len(old), len(new)) > _LONG_PASSAGE:  # such as a page of data on one line
        head = Prefix.similarity(old, new)
        tail = Postfix.similarity(old[head:], new[head:])
        yield from ((0, 0, head), (len(old) - tail, len(new) - tail, tail))
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if old and new:
        for old_start, new_start, size in _BoundedMatcher(old, new).get_matching_blocks():
            yield head + old_start, head + new_start, size
