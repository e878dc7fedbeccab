"""A batch of sets whose tokens are small numbers: the form in which sets cross a shuffle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.native.arrays import Array, narrowed, offsets_of, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.packing import pack_strings, unpack_strings
from beam_ssj.rows import OrderedSet
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.join.kernels.sets")


@dataclass(frozen=True)
class Sets:
    """Set i holds the distinct codes from offsets[i] to offsets[i + 1].

    A code indexes the batch's vocabulary: `hashes`, `listed` and, if they are kept, `words`.
    Without words, a token may be in it more than once.
    """

    ids: pa.Array
    offsets: Array
    codes: Array
    hashes: Array
    listed: Array  # false where a token needs no posting list here
    words: pa.Array | None = None
    # In a join by keys, the codes stand for ascending keys, and these are the tokens.
    contents: HashLists | None = None

    @classmethod
    def encode(cls, tokens: Tokens | Hashed, keep_words: bool) -> tuple[Self, Array]:
        """Gives the sets, and how often each code occurred, repeats included."""
        if isinstance(tokens, Hashed):
            lists, spell = tokens.lists, None
        else:
            lists, spell = HashLists(tokens.offsets, tokens.hashes()), tokens.strings
        numbering = Numbering(lists.hashes)
        words = spell(numbering.firsts) if spell and keep_words else None
        size = len(numbering.distinct)
        offsets, occurrences = lists.offsets.copy(), np.zeros(size, np.int64)
        kernels.drop_repeats(offsets, numbering.codes, np.full(size, -1), occurrences)
        codes, listed = numbering.codes[: offsets[-1]], np.ones(size, bool)
        return cls(tokens.ids, offsets, codes, numbering.distinct, listed, words), occurrences

    @classmethod
    def concatenate(cls, batches: Sequence["Sets"]) -> "Sets":
        """Merges batches under one vocabulary, without words."""
        numbering = Numbering(np.concatenate([batch.hashes for batch in batches]))
        listed = np.zeros(len(numbering.distinct), bool)
        listed[numbering.codes[np.concatenate([batch.listed for batch in batches])]] = True
        offsets = offsets_of(np.concatenate([batch.sizes for batch in batches]))
        codes = np.empty(offsets[-1], np.uint32)
        token, word = 0, 0
        for batch in batches:
            kernels.renumber(batch.codes, numbering.codes[word:], codes[token:])
            token, word = token + len(batch.codes), word + len(batch.hashes)
        ids = pa.concat_arrays([batch.ids for batch in batches])
        parts = [batch.contents for batch in batches if batch.contents]
        contents = HashLists.concatenate(parts) if parts else None
        return cls(ids, offsets, codes, numbering.distinct, listed, contents=contents)

    @classmethod
    def from_rows(cls, rows: Sequence[Any], _row_type: object = None) -> Self:
        return cls.encode(Tokens.from_rows(rows), keep_words=True)[0]

    def rows(self, _row_type: object = None) -> list[OrderedSet]:
        return list(map(OrderedSet, self.ids.to_pylist(), self.word_lists().to_pylist()))

    def word_lists(self) -> pa.Array:
        assert self.words is not None
        return pa.LargeListArray.from_arrays(self.offsets, self.words.take(self.codes))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        return int(self.ids.nbytes + self.codes.nbytes + self.hashes.nbytes)

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def fingerprints(self) -> Array:
        """Gives a 64-bit hash of each set, which does not depend on its batch."""
        if self.contents:
            return self.contents.sums()
        sums = np.empty(len(self), np.uint64)
        kernels.sum_hashes(self.offsets, self.codes, self.hashes, sums)
        return sums

    def token_hashes(self, rows: Array) -> HashLists:
        if self.contents:
            return self.contents.take(rows)
        starts = self.offsets[rows]
        sizes = self.offsets[rows + 1] - starts
        return HashLists(offsets_of(sizes), self.hashes[self.codes[ranges(starts, sizes)]])

    def take(self, rows: Array) -> Self:
        """Gives the sets at these ascending rows, with only their vocabulary and no words."""
        if len(rows) == len(self):
            return replace(self, words=None)
        offsets = offsets_of(self.offsets[rows + 1] - self.offsets[rows])
        codes, is_used = np.empty(offsets[-1], np.uint32), np.zeros(len(self.hashes), bool)
        kernels.take_sets(self.offsets, self.codes, rows, codes, is_used)
        kept, new_codes = np.flatnonzero(is_used), np.empty(len(is_used), np.uint32)
        new_codes[kept] = np.arange(len(kept), dtype=np.uint32)
        kernels.renumber(codes, new_codes, codes)
        return type(self)(
            self.ids.take(rows),
            offsets,
            codes,
            self.hashes[kept],
            self.listed[kept],
            contents=self.contents.take(rows) if self.contents else None,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        hashes, listed = self.hashes, self.listed
        codes = self.codes.astype(np.min_scalar_type(len(hashes)), copy=False)
        # Shingles hardly repeat, so their plain hashes are smaller than codes and a vocabulary.
        is_flat = self.words is None and codes.nbytes + hashes.nbytes > 8 * len(codes)
        if is_flat:
            hashes, listed = hashes[self.codes], listed[self.codes]
        return _unpack, (
            pack_strings(self.ids),
            narrowed(self.sizes),
            None if is_flat else codes,
            hashes,
            np.packbits(listed),
            None if self.words is None else pack_strings(self.words),
            self.contents,
        )


def _unpack(
    ids: Any, sizes: Array, codes: Any, hashes: Array, listed: Array, words: Any, contents: Any
) -> Sets:
    return Sets(
        unpack_strings(ids),
        offsets_of(sizes),
        np.arange(len(hashes), dtype=np.uint32) if codes is None else codes.astype(np.uint32),
        hashes,
        np.unpackbits(listed, count=len(hashes)).view(bool),
        None if words is None else unpack_strings(words),
        contents,
    )
