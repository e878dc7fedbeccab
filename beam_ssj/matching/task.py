"""One task of `match`: the best pairs of a tile of queries in a tile of targets."""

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
    """Without `top_k` it finds all pairs from the records' floors on."""

    def __init__(self, targets: pa.Table, weighting: Weighting, top_k: int | None) -> None:
        self._ids, ranks = distinct_in_order(targets["id"])
        self._top_k = min(top_k or len(targets) + 1, len(targets) + 1)
        self._first_room = min(self._top_k, _ROOM_FOR_BEST if top_k else _ROOM_FOR_ALL)
        # Of many copies only the first can be among the best, and one may be the query itself.
        rows = _first_copies(fingerprints(targets), ranks, self._top_k + 1)
        self.index = Index(targets.take(rows), ranks[rows], weighting)

    def pairs(self, queries: pa.Table, is_own_table: bool) -> Iterator[pa.Table]:
        """Tables of `Match`."""
        own = pc.index_in(queries["id"], self._ids).fill_null(-1) if is_own_table else None
        own_ranks = None if own is None else own.to_numpy().astype(np.int64)
        waiting, room = np.ones(len(queries), bool), self._first_room
        while len(rows := np.flatnonzero(waiting)):
            waiting[:] = False
            for found in self.index.search(queries, rows, room, own_ranks):
                waiting[found.queries[found.is_last]] = room < self._top_k
                asked, ranks, scores = (each[~waiting[found.queries]] for each in found[:3])
                columns = queries["id"].take(asked), self._ids.take(ranks), scores / MILLION
                yield pa.table(columns, names=Match._fields)
            room = min(room * _GROWTH, self._top_k)


def _first_copies(keys: Array, ranks: Array, count: int) -> Array:
    order = np.lexsort((ranks, keys))
    return order[np.arange(len(order)) - run_starts(keys[order]) < count]
