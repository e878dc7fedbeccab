"""The edits of diff format 1 in plain Python, with rapidfuzz. The kernels must give the same."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from rapidfuzz.distance import Indel, Postfix, Prefix

# A word, or any other ASCII character. U+3000 to U+9FFF, kana and Han, are a word each.
# Each takes the space before it, which halves the tokens and keeps a rewritten phrase in one edit.
_WORD = re.compile(rb" ?(?:[0-9A-Z_a-z\x80-\xe2\xea-\xff]+|[\xe3-\xe9]..|.)", re.DOTALL)


class Edit(NamedTuple):
    position: int  # in the old text
    deleted: bytes
    inserted: bytes


class Aligner:
    """Finds the edits of one revision, within the work allowed."""

    def __init__(self, limits):
        self._cells, self._word_bytes = limits.cells, limits.word_bytes
        self._limits, self._matches_left = limits, limits.matches

    def edits(self, old, new):
        passages = [trimmed(edit, b" ") for edit in self.lines(old, new)]
        return [edit for passage in passages for edit in self.words(passage)]

    def lines(self, old: bytes, new: bytes) -> list[Edit]:
        """Edits of whole lines."""
        if old == new:
            return []
        whole = trimmed(Edit(0, old, new), b"\n")
        old_lines, new_lines = (side.splitlines(keepends=True) for side in whole[1:])
        if not 1 < max(len(old_lines), len(new_lines)) <= self._limits.lines:
            return [whole]
        return list(self._refined(whole, old_lines, new_lines))

    def words(self, edit: Edit) -> Iterator[Edit]:
        """The edit as smaller ones."""
        if len(edit.deleted) + len(edit.inserted) > self._word_bytes:
            edit = trimmed(edit, b",")  # JSON has no spaces to be trimmed at
        size = len(edit.deleted) + len(edit.inserted)
        shorter = min(len(edit.deleted), len(edit.inserted))
        # What a page shares with the few words that replace it is chance.
        if (
            not shorter
            or not self._matches_left
            or size > min(self._word_bytes, 2000 + 50 * shorter)
        ):
            return iter([edit])
        self._word_bytes -= size
        return self._refined(edit, _WORD.findall(edit.deleted), _WORD.findall(edit.inserted))

    def _refined(self, edit: Edit, old: list[bytes], new: list[bytes]) -> Iterator[Edit]:
        matches = list(islice(self._matches(old, new, 0, 0), self._matches_left))
        self._matches_left -= len(matches)
        old_at, new_at = [0, *accumulate(map(len, old))], [0, *accumulate(map(len, new))]
        old_done = new_done = 0
        for old_start, new_start, size in [*matches, (len(old), len(new), 0)]:
            if old[old_start : old_start + size] != new[new_start : new_start + size]:
                continue  # rapidfuzz takes equal hashes for equal tokens
            if (old_start, new_start) != (old_done, new_done):
                yield Edit(
                    edit.position + old_at[old_done],
                    edit.deleted[old_at[old_done] : old_at[old_start]],
                    edit.inserted[new_at[new_done] : new_at[new_start]],
                )
            old_done, new_done = old_start + size, new_start + size

    def _matches(
        self, old: list[bytes], new: list[bytes], old_offset: int, new_offset: int
    ) -> Iterator[tuple[int, int, int]]:
        """Runs of common tokens, ascending: their start in each text, and their length."""
        cells = len(old) * len(new)
        if cells == 0 or self._cells <= 0:
            return
        if cells <= self._limits.cells_at_once:
            if old != new:
                self._cells -= cells
            for match in Indel.editops(old, new).as_matching_blocks()[:-1]:
                yield old_offset + match.a, new_offset + match.b, match.size
            return
        self._cells -= 200 * (len(old) + len(new))  # about what finding an anchor costs
        if anchor := _anchor(old, new):
            left, right = anchor
            yield from self._matches(old[:left], new[:right], old_offset, new_offset)
            yield from self._matches(old[left:], new[right:], old_offset + left, new_offset + right)


def _anchor(old: list[bytes], new: list[bytes]) -> tuple[int, int] | None:
    """Where to halve the work: at the middle one of the tokens that each side has once."""
    in_new = Counter(new)
    unique = [token for token, times in Counter(old).items() if times == 1 == in_new.get(token)]
    if len(unique) < 2:
        return None
    middle = unique[len(unique) // 2]
    return old.index(middle), new.index(middle)


def trimmed(edit: Edit, separator: bytes) -> Edit:
    """The edit without the common ends of its sides, cut only just after a separator."""
    position, old, new = edit
    start = old.rfind(separator, 0, Prefix.similarity(old, new)) + 1
    common = min(Postfix.similarity(old, new), len(old) - start, len(new) - start)
    old_stop, new_stop = len(old) - common, len(new) - common
    if not all(
        stop == start or side[stop - 1 : stop] == separator
        for side, stop in ((old, old_stop), (new, new_stop))
    ):
        common = len(old) - (old.find(separator, old_stop) + 1 or len(old))
    return Edit(position + start, old[start : len(old) - common], new[start : len(new) - common])
