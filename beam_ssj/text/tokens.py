"""A batch of token lists, in which a shingle is a run of words and needs no copy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags, offsets_of, span_strings, string_buffers
from beam_ssj.native.hashing import PADDING, hash_runs
from beam_ssj.rows import TokenSet
from beam_ssj.text.units import MarkedWords, Spans, shingle_hashes

STABLE_BITS = 60
STABLE_MASK = np.uint64((1 << STABLE_BITS) - 1)

# In a row, each token of a group begins with the group's salt, so that it survives any step.
_SALT_MARK = "\ufdd5"
_SALT = re.compile(f"^{_SALT_MARK}([0-9a-fA-F]{{16}}):")


def _spelled(salt: int) -> str:
    return f"{_SALT_MARK}{salt:016x}:"


def salt_of(tokens: Sequence[str]) -> int:
    """Gives the salt that the tokens of a row begin with, or 0 if they have none."""
    found = (_SALT.match(token) for token in tokens if token.startswith(_SALT_MARK))
    return next((int(match[1], 16) for match in found if match), 0)


@dataclass(frozen=True)
class Tokens:
    """A token is a run of `width` units, or all the units of a shorter document."""

    ids: pa.Array
    unit_offsets: Array  # document i has the units unit_offsets[i] to unit_offsets[i + 1]
    units: Spans | MarkedWords
    width: int = 1
    lazy_tokens: Any = None  # how to make these again, where that is cheaper than keeping them
    salts: Array | None = None  # by document: added to its hashes, to keep groups apart

    @classmethod
    def from_strings(cls, ids: pa.Array, offsets: Array, strings: pa.Array) -> Self:
        content, bounds = string_buffers(strings)
        padded = np.concatenate([content, np.zeros(PADDING, np.uint8)])
        return cls(ids, offsets, Spans(padded, bounds[:-1], bounds[1:]))

    @classmethod
    def from_rows(cls, rows: Sequence[TokenSet], _row_type: object = None) -> Self:
        lists = pa.array([row.tokens for row in rows], pa.large_list(pa.large_string()))
        ids = pa.array([row.id for row in rows], pa.large_string())
        tokens = cls.from_strings(ids, np.array(lists.offsets), lists.values)
        if not pc.any(pc.starts_with(lists.values, _SALT_MARK)).as_py():
            return tokens
        is_salted = flags(pc.match_substring_regex(lists.values, _SALT.pattern))
        starts = tokens.starts + len(_spelled(0).encode()) * is_salted
        salts = np.array([salt_of(row.tokens) for row in rows], np.uint64)
        return replace(tokens, units=Spans(tokens.content, starts, tokens.ends), salts=salts)

    def rows(self, _row_type: object = None) -> list[TokenSet]:
        lists = pa.LargeListArray.from_arrays(self.offsets, self.strings())
        return list(map(TokenSet, self.ids.to_pylist(), lists.to_pylist()))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        return int(self.ids.nbytes + self.units.content.nbytes)

    @property
    def content(self) -> Array:
        """The text in which the units lie at `starts` and `ends`."""
        return self.units.spans.content

    @property
    def starts(self) -> Array:
        return self.units.spans.starts

    @property
    def ends(self) -> Array:
        return self.units.spans.ends

    @cached_property
    def offsets(self) -> Array:
        """Document i has the tokens offsets[i] to offsets[i + 1]."""
        units = np.diff(self.unit_offsets)
        return offsets_of(np.maximum(units - self.width + 1, units > 0))

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            ids=self.ids.take(rows),
            unit_offsets=offsets_of(np.diff(self.unit_offsets)[rows]),
            units=self.units.of_texts(rows, self.unit_offsets),
            lazy_tokens=None,
            salts=None if self.salts is None else self.salts[rows],
        )

    def strings(self, chosen: Array | None = None) -> pa.Array:
        strings = span_strings(self.content, *self.spans(chosen))
        if self.salts is None:
            return strings
        salts = pa.array(
            [_spelled(salt) if salt else "" for salt in self.salts.tolist()], strings.type
        )
        rows = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        salts = salts.take(rows if chosen is None else rows[chosen])
        return pc.binary_join_element_wise(salts, strings, pa.scalar("", strings.type))

    def spans(self, chosen: Array | None = None) -> tuple[Array, Array]:
        """Says where these tokens, or all, start and end in `content`."""
        firsts = lasts = np.arange(self.offsets[-1]) if chosen is None else chosen
        if self.width > 1:
            rows = np.searchsorted(self.offsets, firsts, side="right") - 1
            firsts = firsts - self.offsets[rows] + self.unit_offsets[rows]
            lasts = np.minimum(firsts + self.width, self.unit_offsets[rows + 1]) - 1
        return self.starts[firsts], self.ends[lasts]

    def short_hashes(self, quick: bool = False) -> Array:
        """Gives 60-bit hashes. Unless `quick`, an index stores them, so they may never change."""
        hashes = self.hashes(quick)
        hashes &= STABLE_MASK
        return hashes

    def hashes(self, quick: bool = False) -> Array:
        """Hashes each token's text, by MurmurHash3 or by a `quick` hash that no output shows."""
        if quick:
            hashes = self._quick_hashes()
        else:
            spans = self.unit_offsets, self.starts, self.ends
            hashes = hash_runs(self.content, *spans, self.width, self.offsets[-1])
        if self.salts is not None:
            hashes += np.repeat(self.salts, np.diff(self.offsets))
        return hashes

    def _quick_hashes(self) -> Array:
        """Hashes a token from its words, so that the shingles that share a word hash it once."""
        if self.units.are_words:
            return shingle_hashes(self.units.quick_hashes(), self.unit_offsets, self.width)
        return shingle_hashes(Spans(self.content, *self.spans()).quick_hashes(), self.offsets, 1)
