"""A batch of sets as the hashes of their tokens, with nothing numbered or ordered yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array, narrowed, offsets_of
from beam_ssj.native.packing import pack_strings, unpack_strings
from beam_ssj.text.tokens import Tokens


@dataclass(frozen=True)
class Hashed:
    """The token hashes, repeats included, of the sets of a batch that are not empty."""

    ids: pa.Array
    lists: HashLists

    @classmethod
    def of(cls, tokens: Tokens, quick: bool = False, distinct: bool = False) -> Self:
        lengths = np.diff(tokens.offsets)
        lists = HashLists(offsets_of(lengths[lengths > 0]), tokens.hashes(quick))
        return cls(
            tokens.ids.filter(lengths > 0), lists.distinct(in_place=True) if distinct else lists
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Hashed"]) -> Self:
        ids = pa.concat_arrays([part.ids for part in parts])
        return cls(ids, HashLists.concatenate([part.lists for part in parts]))

    def distinct(self) -> Self:
        return type(self)(self.ids, self.lists.distinct())

    def take(self, rows: Array) -> Self:
        return type(self)(self.ids.take(rows), self.lists.take(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (pack_strings(self.ids), narrowed(self.lists.sizes), self.lists.hashes)


def _unpack(ids: Any, lengths: Array, hashes: Array) -> Hashed:
    return Hashed(unpack_strings(ids), HashLists(offsets_of(lengths), hashes))
