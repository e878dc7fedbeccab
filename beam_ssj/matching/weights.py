"""Turns records into vectors whose dot product is the mean of each tokenizer's TF-IDF cosine."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from beam_ssj.matching.search_arrays import LEVELS, Vectors
from beam_ssj.native.arrays import Array, offsets_of, pieces, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.text.tokenizer import Tokenizer

kernels = LazyModule("beam_ssj.matching.kernels.weights")

_LEVELS_PER_IDF = 3
# For a token that every record has: a table of nothing but copies must still match itself.
_LEAST_IDF = 1e-6
_BYTES_AT_ONCE = 256 << 10


class Frequencies(NamedTuple):
    """Counts the records that have each token. The hash 0 stands for a token that all have."""

    hashes: Array
    records: Array

    @classmethod
    def of(cls, texts: pa.Array, tokenizers: Sequence[Tokenizer]) -> tuple[Self, int]:
        """Counts the texts' tokens, and also gives the number of texts that have none."""
        spans, tokens = _tokens(texts, tokenizers)
        records = np.zeros(len(tokens.distinct), np.int64)
        kernels.count_records(spans, tokens.codes, np.full(len(records), -1), records)
        counted = cls(np.append(tokens.distinct, np.uint64(0)), np.append(records, len(texts)))
        return counted, int(np.count_nonzero(np.diff(spans).sum(axis=0) == 0))

    @classmethod
    def total(cls, parts: Iterable["Frequencies"]) -> Self:
        nothing = cls(np.zeros(0, np.uint64), np.zeros(0, np.int64))
        hashes, records = map(np.concatenate, zip(nothing, *parts, strict=True))
        tokens = Numbering(hashes)
        return cls(tokens.distinct.copy(), np.bincount(tokens.codes, records).astype(np.int64))

    def take(self, chosen: Array) -> "Frequencies":
        return Frequencies(self.hashes[chosen], self.records[chosen])

    @property
    def nbytes(self) -> int:
        return int(self.hashes.nbytes + self.records.nbytes)


class Weighting:
    """Weighs tokens by their frequencies.

    Codes number the tokens from the most frequent. A level is a range of about equally rare ones.
    A token that `frequencies` lacks is in one record, so it only adds to that record's norm.
    """

    def __init__(self, tokenizers: Sequence[Tokenizer], frequencies: Frequencies) -> None:
        hashes, counts = frequencies.take(np.lexsort((frequencies.hashes, -frequencies.records)))
        self._tokenizers, self._codes = tokenizers, Numbering(hashes)
        self._idf = np.maximum(np.log(counts.max(initial=1) / np.append(counts, 1)), _LEAST_IDF)
        self.levels = np.minimum(self._idf[:-1] * _LEVELS_PER_IDF, LEVELS - 1).astype(np.uint8)

    def vectors(self, texts: pa.Array) -> Vectors:
        parts = map(self._vectors, in_pieces(texts))
        sizes, codes, weights = map(np.concatenate, zip(*parts, strict=True))
        return Vectors(offsets_of(sizes), codes, weights)

    def _vectors(self, texts: pa.Array) -> tuple[Array, Array, Array]:
        spans, tokens = _tokens(texts, self._tokenizers)
        codes = self._codes.find(tokens.distinct)
        out = Vectors(np.zeros(len(texts) + 1, np.int64), *np.empty((2, len(tokens.codes)), "u4"))
        held = np.empty((2, len(codes)), np.uint32)
        repeats, cursors = np.zeros(len(codes), np.uint32), np.empty(LEVELS + 1, np.int64)
        kernels.weigh(
            spans, tokens.codes, codes, self._idf[codes], self.levels, repeats, held, cursors, out
        )
        size = out.offsets[-1]
        return np.diff(out.offsets), out.codes[:size].copy(), out.weights[:size].copy()


def in_pieces(texts: pa.Array) -> list[pa.Array]:
    """Cuts the texts into pieces whose tokens fit the processor's cache."""
    return [texts[start:stop] for start, stop in pieces(string_buffers(texts)[1], _BYTES_AT_ONCE)]


def _tokens(texts: pa.Array, tokenizers: Sequence[Tokenizer]) -> tuple[Array, Numbering]:
    """Gives the range of each tokenizer's and record's tokens, and the tokens themselves."""
    spans = np.zeros((len(tokenizers), len(texts), 2), np.int64)
    hashes, done = [np.zeros(0, np.uint64)], 0
    for view, tokenizer in enumerate(tokenizers):
        for tokens in tokenizer.tokenize(pa.array(np.arange(len(texts))), texts):
            bounds = done + tokens.offsets
            spans[view, np.asarray(tokens.ids)] = np.column_stack([bounds[:-1], bounds[1:]])
            hashes.append(tokens.hashes() + np.uint64(view))  # a word is not the 3-gram it spells
            done = bounds[-1]
    return spans, Numbering(np.concatenate(hashes))
