"""A batch of records as lists of tokens: the words and character 3-grams of their values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.resolve.lists import Lists
from beam_ssj.text.tokenizer import Tokenizer

kernels = LazyModule("beam_ssj.resolve.kernels")

_TOKENIZERS = Tokenizer("whitespace"), Tokenizer("chars", 3)
# A cell of more tokens weighs less for each, or a description would drown the name beside it.
_FULL_WEIGHT_TOKENS, _DAMPING = 60, 0.75


class Vectors:
    """Tokenizes each distinct value once.

    Attributes:
        cells: by record and column, the number of the value.
        values, unspaced, value_hashes, lengths, word_counts, damping: by value.
        token_hashes, is_word, has_digit: by token.
        of_values, of_records: their tokens, weighted by the damping of long cells.
    """

    def __init__(self, columns: Sequence[pa.ChunkedArray], in_record: Array) -> None:
        """`in_record` tells which of the columns make up a record's own list."""
        chunks = [chunk for column in columns for chunk in column.chunks]
        encoded = pa.concat_arrays(chunks).dictionary_encode()
        self.cells = np.ascontiguousarray(np.asarray(encoded.indices).reshape(len(columns), -1).T)
        self.values = encoded.dictionary
        self.unspaced = pc.replace_substring(self.values, " ", "")
        self.value_hashes = hash_strings(self.unspaced)
        self.lengths = np.asarray(pc.utf8_length(self.unspaced))

        words, grams = (next(each.tokenize(*[encoded.dictionary] * 2)) for each in _TOKENIZERS)
        self.word_counts = np.diff(words.offsets)
        # A word is not the 3-gram that it spells.
        tokens = Numbering(np.concatenate([words.hashes(), grams.hashes() + np.uint64(1)]))
        self.token_hashes, self.is_word = tokens.distinct, tokens.firsts < words.offsets[-1]

        spelled = words.strings(tokens.firsts[self.is_word])
        self.has_digit = self.is_word.copy()
        self.has_digit[self.is_word] = flags(pc.match_substring_regex(spelled, "[0-9]"))

        offsets = np.concatenate([words.offsets[:-1], grams.offsets + words.offsets[-1]])
        both_kinds = np.arange(len(offsets) - 1, dtype=np.int32).reshape(2, -1).T
        self.of_values = self._unions(offsets, tokens.codes, np.ones(len(offsets)), both_kinds)
        sizes = np.maximum(np.diff(self.of_values.offsets), _FULL_WEIGHT_TOKENS)
        self.damping = (_FULL_WEIGHT_TOKENS / sizes) ** _DAMPING
        self.of_records = self._unions(*self.of_values[:2], self.damping, self.cells[:, in_record])

    def _unions(self, offsets: Array, tokens: Array, weights: Array, parts: Array) -> Lists:
        most = np.diff(offsets)[parts].sum()
        out = Lists(np.zeros(len(parts) + 1, np.int64), np.empty(most, np.uint32), np.empty(most))
        places = np.full(len(self.token_hashes), -1)
        kernels.unite_lists(offsets, tokens, weights, np.ascontiguousarray(parts), places, out)
        return Lists(out.offsets, out.tokens[: out.offsets[-1]], out.weights[: out.offsets[-1]])
