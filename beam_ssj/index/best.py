"""The best match of each set in an index, in a time that does not grow with a crowd's size.

Among m indexed near-copies, finding the best for each of n sets would cost n times m. So the long
posting lists are first read only at their start, and further only for the sets that still have few
matches. What a set gets depends on that set and the index alone, so every runner agrees.
"""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.index.postings import Depth
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Snapshot
from beam_ssj.index.tables import Meter
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.join.selection import best_for_each_left
from beam_ssj.native.arrays import Array, offsets_of

_FIRST_DEPTH, _GROWTH = 16, 8
_ENOUGH_MATCHES = 10  # A set that has fewer always gets its best.
_NO_PAIRS = pa.schema(
    {"left": pa.large_string(), "right": pa.large_string(), "similarity": pa.float64()}
).empty_table()


class Rule(Protocol):
    """A match is confirmed if the two sets are also alike without their boilerplate."""

    @property
    def similarity(self) -> Similarity: ...

    def is_boilerplate(self, hashes: Array) -> Array: ...

    def confirms(self, sets: HashLists, ones: Array, others: Array) -> Array: ...


class BestMatches(NamedTuple):
    pairs: pa.Table  # left, right and similarity, for each set that has a confirmed match
    counts: Array  # by set: the matches that were found, confirmed or not


def best_matches(
    sets: SortedSets,
    snapshot: Snapshot,
    rule: Rule,
    meter: Meter,
    hidden: Array,
) -> BestMatches:
    settled, counts = [_NO_PAIRS], np.zeros(len(sets.ids), np.int64)
    rows, entries = np.arange(len(counts)), _FIRST_DEPTH
    while len(rows):
        asked, depth, best = sets.take(rows), Depth(entries, np.zeros(len(rows), bool)), _NO_PAIRS
        (matched, confirmed), sizes = np.zeros((2, len(rows)), np.int64), asked.lists.sizes
        # The first round takes whole prefixes, to tell which sets match by boilerplate alone.
        prefixes = None if entries == _FIRST_DEPTH else _own_prefixes(asked.lists, snapshot, rule)
        limits = hidden, rule.confirms, depth, prefixes
        for found in snapshot.matches(asked.lists, rule.similarity, meter, *limits):
            queries, numbers, overlaps, theirs, _ = (each[found.are_confirmed] for each in found)
            np.add.at(matched, found.queries, 1)
            np.add.at(confirmed, queries, 1)
            scores = rule.similarity.scores(overlaps, sizes[queries], theirs)
            columns = [asked.ids.take(queries), snapshot.ids(numbers, meter), scores]
            best = best_for_each_left(pa.concat_tables([best, pa.table(columns, best.schema)]), 1)
        counts[rows] = np.maximum(counts[rows], matched)
        goes_on = depth.was_cut & (confirmed < _ENOUGH_MATCHES)
        settled.append(best.filter(pc.invert(pc.is_in(best["left"], asked.ids.filter(goes_on)))))
        rows, entries = rows[goes_on], entries * _GROWTH
    return BestMatches(pa.concat_tables(settled), counts)


def _own_prefixes(sets: HashLists, snapshot: Snapshot, rule: Rule) -> Array:
    """Gives how many of each set's first tokens are enough to find its confirmed matches.

    Such a match has one of any so many of the set's own tokens. If that many come before all its
    boilerplate, the lists of the boilerplate need not be read, and a shared licence costs nothing.
    """

    def boilerplate_in(lists: HashLists) -> Array:
        return np.diff(offsets_of(rule.is_boilerplate(lists.hashes))[lists.offsets])

    shared = boilerplate_in(sets)
    lengths = rule.similarity.probe_prefixes(sets.sizes - shared)
    are_own = boilerplate_in(snapshot.order.prefixes(sets, lengths)) == 0
    return np.where((shared > 0) & (lengths > 0) & are_own, lengths, sets.sizes)
