"""One task of `match`, which finds the best pairs of a tile of queries in a tile of targets."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import distinct_in_order
from beam_ssj.join.selection import run_starts
from beam_ssj.matching.search import Index
from beam_ssj.matching.search_arrays import MILLION
from beam_ssj.matching.tiles import fingerprints
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array
from beam_ssj.rows import Match

# Lists start short, and those that fill up are searched again with more room.
_ROOM_FOR_BEST, _ROOM_FOR_ALL, _GROWTH = 256, 16, 8


class SearchTask:
    """Of identical targets it finds only the first `copies`, or all if that is None."""

    def __init__(
        self, targets: pa.Table, weighting: Weighting, copies: int | None, is_own_table: bool
    ) -> None:
        self._ids, ranks = distinct_in_order(targets["id"])
        self._is_own_table = is_own_table
        # Within one table, one of the copies may be the query itself.
        count = min(copies or len(targets), len(targets)) + is_own_table
        rows = _first_copies(fingerprints(targets), ranks, count)
        self.index = Index(targets.take(rows), ranks[rows], weighting)

    def pairs(self, queries: pa.Table, top_k: int | None) -> Iterator[pa.Table]:
        """Gives tables of `Match`. Without `top_k`, they have all pairs that reach the floors."""
        most = min(top_k or len(self._ids) + 1, len(self._ids) + 1)
        own = pc.index_in(queries["id"], self._ids).fill_null(-1) if self._is_own_table else None
        own_ranks = None if own is None else own.to_numpy().astype(np.int64)
        waiting = np.ones(len(queries), bool)
        room = min(most, _ROOM_FOR_BEST if top_k else _ROOM_FOR_ALL)
        while len(rows := np.flatnonzero(waiting)):
            waiting[:] = False
            for found in self.index.search(queries, rows, room, own_ranks):
                waiting[found.queries[found.is_last]] = room < most
                done, ranks, scores = (each[~waiting[found.queries]] for each in found[:3])
                columns = queries["id"].take(done), self._ids.take(ranks), scores / MILLION
                yield pa.table(columns, names=Match._fields)
            room = min(room * _GROWTH, most)


def _first_copies(keys: Array, ranks: Array, count: int) -> Array:
    order = np.lexsort((ranks, keys))
    return order[np.arange(len(order)) - run_starts(keys[order]) < count]
