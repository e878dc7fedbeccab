"""Finds the mutual best pairs: those in which each record is the other's best.

A left record proposes to its best right record, which then looks for its own best left record.
A proposal holds if that is the proposer or an identical row. Records in a sample look for their
best three, which `cutoff` needs.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_ranks
from beam_ssj.join.selection import ranked_for_each_left
from beam_ssj.matching.search_arrays import MILLION
from beam_ssj.matching.task import SearchTask
from beam_ssj.matching.tiles import fingerprints
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array, flags
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import Match

_RUNNERS_UP = {"second": 2, "third": 3}  # columns of similarities, and their ranks
_SAMPLE_BITS = 24


class NearestSearch:
    """Finds each query's best target in one tile, and the best three for a sampled query."""

    def __init__(self, targets: pa.Table, weighting: Weighting, is_own_table: bool) -> None:
        self._targets, self._fingerprints = targets["id"], fingerprints(targets)
        self.task = SearchTask(targets, weighting, 1, is_own_table)

    def lists(self, queries: pa.Table, is_sampled: Array) -> Iterator[pa.Table]:
        """Gives a table of `Match` in which the query is `left`, with what later steps need."""
        found = [
            *self.task.pairs(queries.filter(~is_sampled), 1),
            *self.task.pairs(queries.filter(is_sampled), _RUNNERS_UP["third"]),
        ]
        if not found:
            return
        pairs = pa.concat_tables(found)
        lefts = pc.index_in(pairs["left"], queries["id"]).to_numpy()
        rights = pc.index_in(pairs["right"], self._targets).to_numpy()
        columns = {
            "block": queries["block"].take(lefts),
            "left_fingerprint": fingerprints(queries)[lefts],
            "right_fingerprint": self._fingerprints[rights],
            "is_sampled": is_sampled[lefts],
        }
        yield pa.table({**{name: pairs[name] for name in Match._fields}, **columns})


def in_sample(records: pa.Table, side: int, share: float) -> Array:
    """Samples by id. Each side takes other bits of its hash, since two tables may share ids."""
    draws = hash_strings(records["id"]) >> side * _SAMPLE_BITS & (1 << _SAMPLE_BITS) - 1
    return np.asarray(draws < share * (1 << _SAMPLE_BITS))


def best_of(lists: pa.Table) -> pa.Table:
    """Merges the tiles' lists into each query's best pair, with its runners-up's similarities."""
    ranked = ranked_for_each_left(lists, _RUNNERS_UP["third"])
    ranks = ranked["rank"].to_numpy()
    best, queries = ranked.filter(ranks == 1), np.cumsum(ranks == 1) - 1
    for name, rank in _RUNNERS_UP.items():
        similarities = np.zeros(len(best))
        similarities[queries[ranks == rank]] = ranked["similarity"].to_numpy()[ranks == rank]
        best = best.append_column(name, [similarities])
    return best


def proposed_to(records: pa.Table, proposals: pa.Table) -> pa.Table:
    """Gives the right records that have a proposal, with the best one's score as their floor."""
    best = proposals.group_by("right").aggregate([("similarity", "max")])
    records = records.take(pc.index_in(best["right"], records["id"]))
    floors = np.rint(best["similarity_max"].to_numpy() * MILLION).astype(np.int32)
    return with_floors(records, floors)


def with_floors(records: pa.Table, floors: Array) -> pa.Table:
    return records.drop_columns("floor").append_column("floor", [floors])


def accepted(proposals: pa.Table, replies: pa.Table, is_own_table: bool) -> tuple[pa.Table, Array]:
    """Gives the proposals that hold, as `Match`, and the sample that `likely_cutoff` takes.

    Both tables come from `best_of`. In `replies`, the right record is the query.
    """
    replies = replies.take(pc.index_in(proposals["right"], replies["left"]))
    holds = flags(pc.equal(proposals["left_fingerprint"], replies["right_fingerprint"]))
    names = list(Match._fields)
    if is_own_table:
        # Each later copy proposes to the first, so the proposals from larger ids name every pair.
        ids = pa.chunked_array(proposals["left"].chunks + proposals["right"].chunks)
        left, right = id_ranks(ids).reshape(2, -1)
        holds, names = holds & (left > right), ["right", "left", "similarity"]
    proposals, replies = proposals.filter(holds), replies.filter(holds)
    # Of identical left rows, only the one that the reply names enters the sample.
    is_sampled = flags(pc.equal(proposals["left"], replies["right"]))
    is_sampled = is_sampled & flags(proposals["is_sampled"]) & flags(replies["is_sampled"])
    sample = np.column_stack(
        [
            (proposals[name].to_numpy() + replies[name].to_numpy()) / 2
            for name in ("similarity", *_RUNNERS_UP)
        ]
    )
    return proposals.select(names).rename_columns(Match._fields), sample[is_sampled]
