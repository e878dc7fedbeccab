"""The token sets of some whole components, which may be more than a worker can hold."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.dedup.rule import Rule
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.nodes import NodeNumbering, nodes_in
from beam_ssj.native.arrays import Array, offsets_of, pieces, ranges, single_chunk

_RECOMPUTED = "a join was computed again, and gave other matches than the first time"
_NO_SETS = HashLists(np.zeros(1, np.int64), np.zeros(0, np.uint64))


class MatchedSets:
    """Reads the tables of (node, tokens) anew for each call. They may hold a set twice.

    A set is named by the number of its node, as `numbering` has it.
    """

    def __init__(
        self,
        tables: Callable[[], Iterable[pa.Table]],
        numbering: NodeNumbering,
        sizes: Array,
        most_tokens: int,
    ) -> None:
        self._tables, self._numbering = tables, numbering
        self.sizes, self.most_tokens = sizes, most_tokens

    def load(self, numbers: Array) -> HashLists:
        """Gives these distinct sets, in this order."""
        found, parts = zip((numbers[:0], _NO_SETS), *self._parts(numbers), strict=True)
        places = np.empty(len(self.sizes), np.int64)
        places[np.concatenate(found)] = np.arange(len(numbers))
        return HashLists.concatenate(parts).take(places[numbers])

    def compare(self, ones: Array, others: Array, rule: Rule) -> tuple[Array, Array]:
        """Gives each pair's similarity, and whether the two are duplicates."""
        # The size of a set that has no match is not known, and it is only compared with itself.
        sizes, other_sizes = self.sizes[ones].clip(1), self.sizes[others].clip(1)
        overlaps, are_duplicates = sizes.copy(), ones == others
        unequal = np.flatnonzero(ones != others)
        pairs, pair_of = np.unique(others[unequal] << 32 | ones[unequal], return_inverse=True)
        statistics = self._compare_distinct(pairs & 0xFFFFFFFF, pairs >> 32, rule)
        overlaps[unequal], are_duplicates[unequal] = (each[pair_of] for each in statistics)
        return rule.similarity.scores(overlaps, sizes, other_sizes), are_duplicates

    def _compare_distinct(self, ones: Array, others: Array, rule: Rule) -> tuple[Array, Array]:
        """Holds as many of the `others`, which ascend, as fit, and streams the `ones` past them."""
        overlaps, are_duplicates = np.zeros(len(ones), np.int64), np.zeros(len(ones), bool)
        distinct, firsts, places = np.unique(others, return_index=True, return_inverse=True)
        firsts = np.append(firsts, len(others))
        for start, stop in pieces(offsets_of(self.sizes[distinct]), self.most_tokens):
            held, own = self.load(distinct[start:stop]), np.arange(firsts[start], firsts[stop])
            own = own[np.argsort(ones[own], kind="stable")]
            ascending = ones[own]
            for numbers, part in self._parts(ascending):
                first, past = (np.searchsorted(ascending, numbers, at) for at in ("left", "right"))
                pairs = own[ranges(first, past - first)]
                needed, theirs = np.unique(places[pairs] - start, return_inverse=True)
                sets = HashLists.concatenate([part, held.take(needed)])
                ours, theirs = (
                    np.repeat(np.arange(len(numbers)), past - first),
                    theirs + len(numbers),
                )
                overlaps[pairs] = sets.overlaps(ours, theirs)
                alike = rule.similarity.accepts(
                    overlaps[pairs], sets.sizes[ours], sets.sizes[theirs]
                )
                are_duplicates[pairs[alike]] = rule.confirms(sets, ours[alike], theirs[alike])
        return overlaps, are_duplicates

    def _parts(self, numbers: Array) -> Iterator[tuple[Array, HashLists]]:
        """Gives each of these sets once, with its number."""
        is_wanted = np.zeros(len(self.sizes), bool)
        is_wanted[numbers] = True
        for table in self._tables() if len(numbers) else ():
            found, rows = np.unique(
                self._numbering.find(nodes_in(table["node"])), return_index=True
            )
            found, rows = found[is_wanted[found]], rows[is_wanted[found]]
            if len(found):
                is_wanted[found] = False
                yield found, HashLists.of_binary(single_chunk(table["tokens"])).take(rows)
        if is_wanted.any():
            raise RuntimeError(_RECOMPUTED)
