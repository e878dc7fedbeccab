"""Chooses the best pairs first and uses each record once, without listing all the pairs.

Each left record has a list of its best targets. Pairs chosen from the lists are those that all
pairs would give, unless a record stays single although its list was cut short. Such records get
longer lists, and the choice is made again. A target's partner only ever gets better, as in Gale and
Shapley's algorithm, so a new list leaves out the targets that already have a better one.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.ids import distinct_in_order
from beam_ssj.join.assignment import assign, groups_of
from beam_ssj.matching.search import Index
from beam_ssj.matching.search_arrays import EXACT_COPY, MILLION
from beam_ssj.matching.tiles import Tile, fingerprints
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array
from beam_ssj.native.numbering import Numbering
from beam_ssj.rows import Match

Tiles = Iterable[tuple[Tile, pa.Table]]  # read many times, one at a time

_FIRST_ROOM, _FEW_PAIRS = 8, 1 << 17


class _Side:
    """Holds a table's ids, with identical records in one group."""

    def __init__(self, tiles: Tiles) -> None:
        self._tiles, self._firsts, self.count = tiles, {}, 0
        ids, groups = [], [np.zeros(0, np.int64)]
        for tile, records in tiles:
            copies = Numbering(fingerprints(records))
            self._firsts[tile] = self.count, copies.firsts.copy()
            ids += records["id"].chunks
            groups.append(copies.codes.astype(np.int64) + self.count)
            self.count += len(copies.firsts)
        self.ids, ranks = distinct_in_order(pa.chunked_array(ids, pa.large_string()))
        group_of_rank = np.empty(len(self.ids), np.int64)
        group_of_rank[ranks] = np.concatenate(groups)
        self.groups = groups_of(group_of_rank, self.count)

    def tiles(self, shard: int | None = None) -> Iterator[tuple[int, Array, pa.Table]]:
        """Gives each tile's shard, its groups' numbers, and one record for each group."""
        for tile, records in self._tiles:
            if shard in (None, tile.shard):
                start, rows = self._firsts[tile]
                yield tile.shard, start + np.arange(len(rows)), records.take(rows)

    def have_singles(self, chosen_groups: Array) -> Array:
        return np.bincount(chosen_groups, minlength=self.count) < np.diff(self.groups.starts)


class OneToOne:
    def __init__(self, lefts: Tiles, rights: Tiles, weighting: Weighting) -> None:
        self._lefts, self._rights, self._weighting = _Side(lefts), _Side(rights), weighting
        self.comparisons = 0

    def pairs(self) -> pa.Table:
        """Gives the chosen pairs as a table of `Match`."""
        lefts, rights = self._lefts, self._rights
        edges = np.zeros((3, 0), np.int32)  # rows of left group, right group and score
        cutoffs = np.zeros(lefts.count, np.int32)  # a list has every pair above its cutoff
        held_scores = np.zeros(rights.count, np.int32)  # what a new partner must reach
        unsure, room = np.ones(lefts.count, bool), _FIRST_ROOM
        while True:
            cutoffs[unsure] = 0
            kept = edges[:, ~unsure[edges[0]] & (edges[2] >= held_scores[edges[1]])]
            edges = np.hstack([kept, *self._lists(unsure, room, held_scores, cutoffs)])
            edges = edges[:, edges[2] > cutoffs[edges[0]]]
            chosen, left, right = assign(edges[0], edges[1], edges[2], lefts.groups, rights.groups)
            held = edges[:, chosen]
            unsure = lefts.have_singles(held[0]) & (cutoffs > 0)
            if not unsure.any():
                columns = lefts.ids.take(left), rights.ids.take(right), held[2] / MILLION
                return pa.table(columns, names=Match._fields)
            held_scores = np.where(rights.have_singles(held[1]), 0, EXACT_COPY).astype(np.int32)
            np.minimum.at(held_scores, held[1], held[2])
            room = max(2 * room, _FEW_PAIRS // int(unsure.sum()))

    def _lists(
        self, wanted: Array, room: int, held_scores: Array, cutoffs: Array
    ) -> Iterator[Array]:
        for shard, rights, targets in self._rights.tiles():
            floors = np.maximum(targets["floor"].to_numpy(), held_scores[rights])
            index = None
            for _, lefts, queries in self._lefts.tiles(shard):
                if not wanted[lefts].any():
                    continue
                index = index or Index(
                    targets.drop_columns("floor").append_column("floor", [floors]),
                    rights,
                    self._weighting,
                )
                for found in index.search(queries, np.flatnonzero(wanted[lefts]), room):
                    groups = lefts[found.queries]
                    np.maximum.at(cutoffs, groups[found.is_last], found.scores[found.is_last])
                    yield np.array([groups, found.ranks, found.scores], np.int32)
            self.comparisons += index.comparisons if index else 0
