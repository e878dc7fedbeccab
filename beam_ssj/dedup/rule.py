"""What makes two documents duplicates: they are alike, and alike without their boilerplate."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.numbering import Numbering


@dataclass(frozen=True, eq=False)
class Rule:
    """Two sets are duplicates if they reach the threshold twice: whole, and in their own tokens.

    A set's own tokens are those that are not boilerplate. Two sets that have none are judged by
    the whole alone.
    """

    similarity: Similarity
    boilerplate: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # token hashes

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.boilerplate)

    def is_boilerplate(self, hashes: Array) -> Array:
        return self._numbering.find(hashes) >= 0

    def are_enough(self, own_sizes: Array) -> Array:
        """Says which sets have own content. Under `overlap`, that takes a threshold's worth."""
        return self.similarity.probe_prefixes(own_sizes) > 0

    def confirms(self, sets: HashLists, ones: Array, others: Array) -> Array:
        """Says which of these pairs, all alike as wholes, are alike in their own tokens too."""
        if not len(self.boilerplate):
            return np.ones(len(ones), bool)
        is_own = ~self.is_boilerplate(sets.hashes)
        own = HashLists(offsets_of(is_own)[sets.offsets], sets.hashes[is_own])
        sizes, has_own = own.sizes, self.are_enough(own.sizes)
        confirmed: Array = ~has_own[ones] & ~has_own[others]
        both = has_own[ones] & has_own[others]
        ones, others = ones[both], others[both]
        overlaps = own.overlaps(ones, others)
        confirmed[both] = self.similarity.accepts(overlaps, sizes[ones], sizes[others])
        return confirmed
