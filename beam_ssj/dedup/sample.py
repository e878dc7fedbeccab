"""The sample of a corpus in which boilerplate is looked for. A small corpus is its own sample.

A document's priority is its size times a hash of its id, and the lowest priorities are taken
(Duffield, Lund and Thorup, 2007). Every runner therefore draws the same documents. Short ones are
favoured, which is where boilerplate can outweigh the content.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, span_strings
from beam_ssj.native.hashing import hash_strings
from beam_ssj.text.tokens import Tokens

SAMPLE_TOKENS = 4_000_000
_TOKENS_PER_DOCUMENT = 20  # A document costs about this much memory beside its tokens.
_LEVELS_PER_OCTAVE, _OCTAVES = 16, 64


class Priorities(NamedTuple):
    """By document. Priorities are rounded to levels, so that a histogram finds the cutoff."""

    keys: Array
    levels: Array
    weights: Array

    @classmethod
    def of(cls, ids: pa.Array, sizes: Array) -> "Priorities":
        hashes, weights = hash_strings(ids), (sizes + _TOKENS_PER_DOCUMENT) * (sizes > 0)
        # The product is exact as a float, so no machine rounds it differently.
        fractions, exponents = np.frexp(((hashes >> 40).astype(np.int64) + 1) * weights)
        steps = (fractions * 2 * _LEVELS_PER_OCTAVE).astype(np.int64)
        return cls(hashes, exponents * _LEVELS_PER_OCTAVE + steps, weights)

    def histogram(self) -> Array:
        return np.bincount(self.levels, self.weights, _OCTAVES * _LEVELS_PER_OCTAVE)

    def below(self, cutoff: int) -> Array:
        return np.flatnonzero((self.levels < cutoff) & (self.weights > 0))


def cutoff_of(histograms: Iterable[Array]) -> int:
    """Gives the first level that no longer fits into the sample."""
    total = sum(histograms, np.zeros(_OCTAVES * _LEVELS_PER_OCTAVE))
    return int(np.searchsorted(np.cumsum(total), SAMPLE_TOKENS, side="right"))


class Texts(NamedTuple):
    """The normalised texts of some documents, from which a report can quote."""

    texts: pa.Array
    spans: HashLists  # by token: its start in its text in the top 32 bits, and its end below

    @classmethod
    def of(cls, tokens: Tokens) -> "Texts":
        (starts, ends), offsets = tokens.spans(), tokens.offsets
        texts = span_strings(tokens.content, starts[offsets[:-1]], ends[offsets[1:] - 1])
        text_starts = np.repeat(starts[offsets[:-1]], np.diff(offsets))
        return cls(
            texts, HashLists(offsets, (starts - text_starts << 32 | ends - text_starts).view("u8"))
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Texts"]) -> "Texts":
        texts, spans = zip(*parts, strict=True)
        return cls(pa.concat_arrays(texts), HashLists.concatenate(spans))

    def take(self, rows: Array) -> "Texts":
        return Texts(self.texts.take(rows), self.spans.take(rows))

    def quote(self, first: int, last: int) -> str:
        """Gives the text from one token to another of the same document."""
        row = int(np.searchsorted(self.spans.offsets, first, side="right")) - 1
        start, end = int(self.spans.hashes[first]) >> 32, int(self.spans.hashes[last]) & 0xFFFFFFFF
        return str(self.texts[row].as_py().encode()[start:end].decode())


class Sample(NamedTuple):
    """Some documents that are in the sample, or may be."""

    levels: Array
    tokens: HashLists  # in the order of the text, with repeats
    texts: Texts | None

    @property
    def nbytes(self) -> int:
        return int(self.tokens.hashes.nbytes)

    def below(self, cutoff: int) -> Iterator["Sample"]:
        if len(rows := np.flatnonzero(self.levels < cutoff)):
            texts = self.texts and self.texts.take(rows)
            yield Sample(self.levels[rows], self.tokens.take(rows), texts)


class Draw(NamedTuple):
    """What one batch gives: the histogram of its priorities, and the documents with low ones."""

    histogram: Array
    candidates: Sample

    @property
    def nbytes(self) -> int:
        return self.candidates.nbytes + int(self.histogram.nbytes)


class Sampler:
    """Hashes only those documents that can still be in the sample, given the ones it has seen.

    The cutoff of a part of the corpus is never below that of the whole. A document that is seen
    again, when a runner recomputes a bundle, counts once.
    """

    def __init__(self, with_texts: bool = False, quick: bool = False) -> None:
        self._with_texts, self._quick = with_texts, quick
        nothing = np.zeros(0, np.int64)
        self._seen = Priorities(nothing.astype(np.uint64), nothing, nothing)

    def draw_from(self, tokens: Tokens) -> Draw:
        def load(rows: Array) -> tuple[HashLists, Texts | None]:
            chosen = tokens.take(rows)
            texts = Texts.of(chosen) if self._with_texts else None
            return HashLists(chosen.offsets, chosen.short_hashes(self._quick)), texts

        return self.draw(tokens.ids, np.diff(tokens.offsets), load)

    def draw(
        self, ids: pa.Array, sizes: Array, load: Callable[[Array], tuple[HashLists, Texts | None]]
    ) -> Draw:
        priorities, earlier = Priorities.of(ids, sizes), self._seen
        seen = Priorities(*map(np.concatenate, zip(earlier, priorities, strict=True)))
        rows = seen.below(cutoff_of([earlier.histogram()]) + 1)
        rows = rows[np.unique(seen.keys[rows], return_index=True)[1]]
        # Threads may lose each other's update, which only leaves the cutoff higher.
        self._seen = seen = Priorities(*(column[rows] for column in seen))
        rows = priorities.below(cutoff_of([seen.histogram()]))
        return Draw(priorities.histogram(), Sample(priorities.levels[rows], *load(rows)))
