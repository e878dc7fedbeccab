"""The arrays in which kernels compare texts, and the limits that size them."""

import threading
from typing import NamedTuple, Self

import numpy as np

from beam_ssj.native.arrays import Array

CELLS, WORD_BYTES, MATCHES = range(3)  # the places in `Workspace.left`
_JSON_BYTES_A_BYTE, _JSON_BYTES_AN_EDIT = 6, 24  # at most


class Limits(NamedTuple):
    """The work allowed for one revision."""

    cells: int = 300_000_000  # pairs of tokens
    cells_at_once: int = 100_000_000  # each takes two bits of memory
    lines: int = 120_000
    matches: int = 10_000
    word_bytes: int = 200_000

    @property
    def edits(self) -> int:
        return 2 * (self.matches + 1)


class Workspace(NamedTuple):
    """The scratch arrays of the diff kernels, which allocate nothing themselves.

    Tokens are indexed in one sequence: the old ones, one place for their end, then the new ones.
    """

    limits: Limits
    left: Array  # of the limits
    starts: Array
    codes: Array
    partners: Array
    notes: Array  # two for each code
    stops: Array  # a stack of the ends of parts that are yet to be aligned
    halves: Array  # a stack of pieces of one part, each with how many tokens its sides share
    table: Array
    keys: Array
    patterns: Array
    matrix: Array
    passages: Array
    edits: Array


_of_thread = threading.local()


def workspace(limits: Limits) -> Workspace:
    """Returns this thread's workspace. Only what the largest edit has touched takes memory."""
    spaces = vars(_of_thread)
    if limits not in spaces:
        tokens = max(2 * limits.lines, limits.word_bytes) + 64
        words = limits.cells_at_once // 64 + 2 * tokens
        spaces[limits] = Workspace(  # type: ignore[index]
            limits,
            np.empty(3, np.int64),
            np.empty(tokens, np.int64),
            np.empty(tokens, np.uint32),
            np.empty(tokens, np.int32),
            np.empty((2, tokens), np.int32),
            np.empty((tokens, 2), np.int64),
            np.empty((64, 5), np.int64),
            np.empty(4 * tokens, np.int32),
            np.empty(tokens, np.uint64),
            *np.empty((2, words), np.uint64),
            *np.empty((2, limits.edits, 4), np.int64),
        )
    return spaces[limits]  # type: ignore[index]


class Vocabulary(NamedTuple):
    """A hash table of how often each word occurs in the current text."""

    table: Array
    keys: Array
    counts: Array
    totals: Array  # of the keys, and of those whose count is not 0

    @classmethod
    def for_texts(cls, longest: int) -> Self:
        room = longest + 2  # the words of any two texts
        table = np.empty(1 << room.bit_length(), np.int32)
        return cls(
            table, np.empty(room, np.uint64), np.empty(room, np.int32), np.zeros(2, np.int64)
        )


class Findings(NamedTuple):
    """The arrays that the kernels fill, with a row for each text."""

    statistics: Array  # bytes added and removed, and where the edits and deletions end in `json`
    similarities: Array
    checksums: Array
    json: Array

    @classmethod
    def for_texts(cls, count: int, size: int, limits: Limits) -> Self:
        edits = min(count * limits.edits, 2 * size) + count
        return cls(
            np.empty((count, 4), np.int64),
            np.empty(count, np.float64),
            np.empty((count, 2), "<u8"),
            np.empty(2 * (_JSON_BYTES_A_BYTE * size + _JSON_BYTES_AN_EDIT * edits), np.uint8),
        )
