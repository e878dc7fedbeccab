"""The units that tokens are made of: words, characters, or tokens that came ready."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, ranges, string_buffers
from beam_ssj.native.hashing import PADDING
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.character_classes import Alphabet, Marks

kernels = LazyModule("beam_ssj.text.word_kernels")

_RUNS_AT_ONCE = 1024  # Their hashes stay in the nearest cache.


@dataclass(frozen=True)
class Spans:
    """Units as spans of one padded text, in which a run of them is a span too."""

    content: Array
    starts: Array
    ends: Array
    are_words: bool = False  # Then one space lies between two units of a text, and none in them.

    @property
    def spans(self) -> Self:
        return self

    def of_texts(self, rows: Array, unit_offsets: Array) -> Self:
        """Gives the units of these texts, which go on sharing the content."""
        units = ranges(unit_offsets[rows], np.diff(unit_offsets)[rows])
        return replace(self, starts=self.starts[units], ends=self.ends[units])

    def quick_hashes(self) -> Array:
        hashes = np.empty(len(self.starts), np.uint64)
        kernels.hash_phrases(self.content, self.starts, self.ends, hashes)
        return hashes


class MarkedWords:
    """The words of some texts, marked where they stand. They are copied only if spans are needed.

    Positions count the bytes from the start of the first text.
    """

    are_words = True

    def __init__(self, texts: pa.Array, alphabet: Alphabet) -> None:
        content, bounds = string_buffers(texts)
        content, self._bounds = content[bounds[0] : bounds[-1]], bounds - bounds[0]
        blocks = len(content) // kernels.STRIDE + 2  # The last is padding for the wide loads.
        self.content, self._alphabet = np.empty(blocks * kernels.STRIDE, np.uint8), alphabet
        self.content[len(content) :] = 0
        firsts, pasts = np.zeros(blocks - 1, np.uint64), np.zeros(blocks, np.uint64)
        self.offsets = np.empty_like(bounds)  # Text i has the words offsets[i] to offsets[i + 1].
        marks = Marks(self.content, firsts, pasts, self.offsets)
        kernels.mark_words(content, self._bounds, alphabet, marks)
        self._marks = firsts, pasts.view(np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves the alphabet behind, whose table takes a megabyte."""
        return Spans, (self.spans.content, self.spans.starts, self.spans.ends, True)

    @cached_property
    def spans(self) -> Spans:
        """Lays the words out with one space after each."""
        count = self.offsets[-1]
        out = np.empty(len(self.content) + count + PADDING, np.uint8)
        starts, ends = np.empty(2 * count, np.int64).reshape(2, -1)
        size = kernels.copy_words(self.content, *self._marks, out, starts, ends)
        return Spans(out[: size + PADDING], starts, ends, True)

    def edges(self) -> Array:
        """Gives the start and the end of each word in turn, where it stands."""
        edges = np.empty(2 * self.offsets[-1], np.int64)
        kernels.locate_words(*self._marks, edges)
        return edges

    def of_texts(self, rows: Array, _unit_offsets: Array) -> Self:
        return type(self)(binary_array(self.content, self._bounds).take(rows), self._alphabet)

    def quick_hashes(self) -> Array:
        hashes = np.empty(self.offsets[-1], np.uint64)
        kernels.hash_words(self.content, *self._marks, hashes)
        return hashes


def shingle_hashes(word_hashes: Array, offsets: Array, width: int) -> Array:
    """Hashes each run of `width` words, or all those of a shorter text. It overwrites the words."""
    room = np.empty(_RUNS_AT_ONCE, np.uint64)
    return word_hashes[: kernels.hash_shingles(word_hashes, offsets, width, room)]
