"""The best match of each set in an index, in a time that does not grow with a crowd's size.

Among m indexed near-copies, finding the best for each of n sets would cost n times m. So the long
posting lists are first read only at their start, and further only for the sets that still have few
matches. What a set gets depends on that set and the index alone, so every runner agrees.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.index.postings import Depth
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Confirms, Snapshot
from beam_ssj.index.tables import Meter
from beam_ssj.join.measures import Similarity
from beam_ssj.join.selection import best_for_each_left
from beam_ssj.native.arrays import Array

_FIRST_DEPTH, _GROWTH = 16, 8
_ENOUGH_MATCHES = 10  # A set that has fewer always gets its best.
_NO_PAIRS = pa.schema(
    {"left": pa.large_string(), "right": pa.large_string(), "similarity": pa.float64()}
).empty_table()


class BestMatches(NamedTuple):
    pairs: pa.Table  # left, right and similarity, for each set that has a confirmed match
    counts: Array  # by set: the matches that were found, confirmed or not


def best_matches(
    sets: SortedSets,
    snapshot: Snapshot,
    similarity: Similarity,
    meter: Meter,
    hidden: Array,
    confirms: Confirms,
) -> BestMatches:
    settled, counts = [_NO_PAIRS], np.zeros(len(sets.ids), np.int64)
    rows, entries = np.arange(len(counts)), _FIRST_DEPTH
    while len(rows):
        asked, depth, best = sets.take(rows), Depth(entries, np.zeros(len(rows), bool)), _NO_PAIRS
        counts[rows], confirmed, sizes = 0, np.zeros(len(rows), np.int64), asked.lists.sizes
        for found in snapshot.matches(asked.lists, similarity, meter, hidden, confirms, depth):
            queries, numbers, overlaps, theirs, _ = (each[found.are_confirmed] for each in found)
            np.add.at(counts, rows[found.queries], 1)
            np.add.at(confirmed, queries, 1)
            scores = similarity.scores(overlaps, sizes[queries], theirs)
            columns = [asked.ids.take(queries), snapshot.ids(numbers, meter), scores]
            best = best_for_each_left(pa.concat_tables([best, pa.table(columns, best.schema)]), 1)
        goes_on = depth.was_cut & (confirmed < _ENOUGH_MATCHES)
        settled.append(best.filter(pc.invert(pc.is_in(best["left"], asked.ids.filter(goes_on)))))
        rows, entries = rows[goes_on], entries * _GROWTH
    return BestMatches(pa.concat_tables(settled), counts)
