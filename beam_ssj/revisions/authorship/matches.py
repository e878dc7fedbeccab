"""Counts the matches of regular expressions that each revision added and removed."""

import re
from collections import Counter
from collections.abc import Mapping

from beam_ssj.errors import InputError
from beam_ssj.revisions.authorship.budget import Budget

Patterns = dict[str, re.Pattern[str]]  # by the name of their columns

_STEP_BYTES, _MATCH_BYTES = 200, 100  # about


def checked_patterns(count: Mapping[str, str | re.Pattern[str]]) -> Patterns:
    if not isinstance(count, Mapping):
        raise InputError(f"count must map names to regular expressions, not be {count!r:.80}")
    patterns = {}
    for name, pattern in count.items():
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", str(name)):
            raise InputError(
                f"{name!r} cannot name a count; use a letter, then letters, digits or _"
            )
        try:
            patterns[name] = re.compile(pattern)
            patterns[name].search("")  # a pattern of bytes fails here
        except (re.error, TypeError, OverflowError) as error:
            raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
    return patterns


class Matches:
    """The matches of one pattern in the texts of a page, which are numbered from 1 as they come.

    Only the differences between successive texts are kept. The text 0 is empty.
    """

    def __init__(self, pattern: re.Pattern[str], budget: Budget) -> None:
        self._pattern, self._budget = pattern, budget
        self._last = Counter[str]()
        self._steps: list[dict[str, int]] = []

    def add(self, text: str) -> None:
        old, new = self._last, Counter(each[0] for each in self._pattern.finditer(text))
        del new[""]
        step = {match: new[match] - old[match] for match, _ in new.items() ^ old.items()}
        self._budget.spend(_STEP_BYTES + sum(_MATCH_BYTES + len(match) for match in step))
        self._steps.append(step)
        self._last = new

    def change(self, old: int, new: int) -> tuple[int, int]:
        """Counts the matches that only the text `new` has, and those that only `old` has."""
        total = Counter[str]()
        for step in self._steps[min(old, new) : max(old, new)]:
            total.update(step)
        gained, lost = (+total).total(), (-total).total()
        return (gained, lost) if old < new else (lost, gained)
