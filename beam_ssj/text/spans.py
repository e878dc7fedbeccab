"""Finds words in a text as it was written, although they are cut from its normal form."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, binary_array, string_array, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.alphabet import (
    CODE_POINTS,
    alphabet_for,
    points_beyond_ascii,
)
from beam_ssj.text.normal_form import depends_on_neighbours
from beam_ssj.text.units import MarkedWords

kernels = LazyModule("beam_ssj.text.kernels")

Rule = Callable[[str], str]
_PLAIN, _CHANGES, _COMBINES = range(3)
_SPACE = 32


class _Alignment(NamedTuple):
    """The bounds of pieces that are normalised one by one, in the text and in its normal form."""

    written: Array
    normal: Array
    is_changed: Array  # by piece

    def normal_place(self, places: Array) -> Array:
        pieces = np.searchsorted(self.written, places, "right") - 1
        return np.asarray(self.normal[pieces] + places - self.written[pieces])

    def written_place(self, places: Array, are_ends: bool) -> Array:
        """An offset inside a changed piece moves outwards, to take in whole characters."""
        pieces = np.searchsorted(self.normal, places, "left" if are_ends else "right") - 1
        found = self.written[pieces] + places - self.normal[pieces]
        return np.where(self.is_changed[pieces], self.written[pieces + are_ends], found)


class WordSpans:
    """The words of a batch of texts, in one numbering. Offsets count bytes in the batch."""

    def __init__(self, texts: pa.Array, alphabet: str, rule: Rule | None) -> None:
        content, offsets = string_buffers(texts)
        content, offsets = content[offsets[0] : offsets[-1]], offsets - offsets[0]
        self.content, self.text_offsets = content, offsets
        self._alignment = None
        points = points_beyond_ascii(texts)
        if rule and any(_behaviour(rule, point) for point in points.tolist()):
            pieces, self._alignment = _normalised(content, offsets, points, rule)
            content, points = string_buffers(pieces)[0], points_beyond_ascii(pieces)
            offsets = self._alignment.normal_place(offsets)
        words = MarkedWords(binary_array(content, offsets), alphabet_for(alphabet, points))
        self.offsets = words.offsets  # Text i has the words offsets[i] to offsets[i + 1].
        self._edges = words.edges()

    def words_before(self, places: Array) -> Array:
        """Counts the words that start before each offset, which begins a line or a text."""
        places = self._alignment.normal_place(places) if self._alignment else places
        return (np.searchsorted(self._edges, places) + 1) // 2

    def starts(self, words: Array) -> Array:
        places = self._edges[2 * words]
        return self._alignment.written_place(places, False) if self._alignment else places

    def ends(self, words: Array) -> Array:
        places = self._edges[2 * words + 1]
        return self._alignment.written_place(places, True) if self._alignment else places


def character_counts(content: Array, starts: Array, ends: Array) -> Array:
    """Counts the characters in each span of UTF-8."""
    counts = np.empty(len(starts), np.int64)
    kernels.count_characters(content, starts, ends, counts)
    return counts


@functools.cache
def _behaviour(rule: Rule, point: int) -> int:
    character = chr(point)
    normal = rule(character)
    # A sigma's neighbours choose between two letters of one length, which moves no word.
    if depends_on_neighbours(character) and not normal.startswith(("σ", "ς")):
        return _COMBINES
    return _PLAIN if normal == character else _CHANGES


def _normalised(
    content: Array, offsets: Array, points: Array, rule: Rule
) -> tuple[pa.Array, _Alignment]:
    behaviours = np.zeros(CODE_POINTS, np.uint8)
    behaviours[points] = [_behaviour(rule, point) for point in points.tolist()]
    starts, found = np.empty((2, len(content) // 2), np.int64)
    count = kernels.locate_points(content, behaviours, starts, found)
    starts, found = starts[:count], found[:count]
    ends = starts + 2 + (found > 0x7FF) + (found > 0xFFFF)
    # What combines with the character before it makes one piece with it, across invisible ones.
    combines = behaviours[found] == _COMBINES
    is_invisible = np.isin(found, [point for point in points.tolist() if not rule(chr(point))])
    follows = np.append(ends[:-1] == starts[1:], False)
    while (bridges := is_invisible & ~combines & follows & np.roll(combines, -1)).any():
        combines |= bridges
    bases = np.maximum(starts[combines] - 1, 0)
    for _ in range(3):
        bases -= content[bases] & 0xC0 == 0x80
    is_bound = np.zeros(len(content) + 1, bool)
    is_bound[starts] = is_bound[ends] = is_bound[bases] = True
    is_bound[starts[combines]] = False
    is_bound[offsets] = True
    is_bound[bases[content[bases] <= _SPACE] + 1] = True  # nothing composes with white space
    bounds = np.flatnonzero(is_bound)
    pieces = binary_array(content, bounds).view(pa.large_string())
    is_odd = np.zeros(len(pieces), bool)
    is_odd[np.searchsorted(bounds, starts, "right") - 1] = True
    odd = pieces.filter(is_odd).dictionary_encode()
    spelled = string_array(map(rule, odd.dictionary.to_pylist()))
    is_changed = is_odd.copy()
    is_changed[is_odd] = np.asarray(pc.not_equal(spelled, odd.dictionary).take(odd.indices))
    pieces = pc.replace_with_mask(pieces, pa.array(is_odd), spelled.take(odd.indices))
    return pieces, _Alignment(bounds, string_buffers(pieces)[1], is_changed)
