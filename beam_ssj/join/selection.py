"""Choosing among pairs, and a leader for each group of rows. Ties always go by id."""

import numpy as np
import pyarrow as pa

from beam_ssj.ids import distinct_in_order, id_ranks
from beam_ssj.join.assignment import assign, groups_of
from beam_ssj.join.measures import SAME_SIMILARITY
from beam_ssj.join.task_arrays import Groups
from beam_ssj.native.arrays import Array


def _worst_last(pairs: pa.Table) -> Array:
    return -pairs["similarity"].to_numpy().round(SAME_SIMILARITY)


def run_starts(ordered: Array) -> Array:
    """Gives, for each of these sorted keys, the index of the first that equals it."""
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    return np.maximum.accumulate(np.where(is_first, np.arange(len(ordered)), 0))


def ranked_for_each_left(pairs: pa.Table, count: int) -> pa.Table:
    """Gives each left id's best `count` pairs, with their `rank` from 1. Repeats are dropped."""
    lefts, rights = id_ranks(pairs["left"]), id_ranks(pairs["right"])
    order = np.lexsort((rights, _worst_last(pairs), lefts))
    order = order[(np.diff(lefts[order], prepend=-1) | np.diff(rights[order], prepend=-1)) != 0]
    ranks = np.arange(1, len(order) + 1) - run_starts(lefts[order])
    return pairs.take(order[ranks <= count]).append_column("rank", [ranks[ranks <= count]])


def best_for_each_left(pairs: pa.Table, count: int) -> pa.Table:
    return ranked_for_each_left(pairs, count).select(range(pairs.num_columns))


def one_to_one(pairs: pa.Table, **copies: pa.Table) -> pa.Table:
    """Takes the pairs best first, and keeps each whose two documents are both still free.

    A table `left` or `right` lists further documents ("copy"), each with the identical one that
    stands for it in the pairs ("of").
    """
    sides = [_grouped(pairs[side], copies.get(side)) for side in ("left", "right")]
    (left_ids, lefts, left_groups), (right_ids, rights, right_groups) = sides
    rows, left, right = assign(lefts, rights, -_worst_last(pairs), left_groups, right_groups)
    chosen = pairs.take(rows).drop_columns(["left", "right"])
    return chosen.add_column(0, "left", left_ids.take(left)).add_column(
        1, "right", right_ids.take(right)
    )


def _grouped(ends: pa.ChunkedArray, copies: pa.Table | None) -> tuple[pa.Array, Array, Groups]:
    further = [] if copies is None else copies["copy"].chunks + copies["of"].chunks
    ids, ranks = distinct_in_order(pa.chunked_array(ends.chunks + further, pa.large_string()))
    group_of, (copied, originals) = np.arange(len(ids)), ranks[len(ends) :].reshape(2, -1)
    group_of[copied] = originals
    return ids, ranks[: len(ends)], groups_of(group_of, len(ids))


def leaders(roots: Array, *preferences: Array) -> Array:
    """Gives, for each row, the row that comes first in its cluster by the preferences in turn."""
    order = np.lexsort((*reversed(preferences), roots))
    chosen = np.empty(len(order), np.int64)
    chosen[order] = order[run_starts(roots[order])]
    return chosen
