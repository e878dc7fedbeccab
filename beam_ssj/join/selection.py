"""Choosing among pairs, and a leader for each group of rows. Ties always go by id."""

import numpy as np
import pyarrow as pa

from beam_ssj.ids import id_ranks
from beam_ssj.native.arrays import Array

SAME_SIMILARITY = 12  # decimals; equal cosines can differ in their last bit


def _worst_last(pairs: pa.Table) -> Array:
    return -pairs["similarity"].to_numpy().round(SAME_SIMILARITY)


def run_starts(ordered: Array) -> Array:
    """For each of these sorted keys, the index of the first that equals it."""
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    return np.maximum.accumulate(np.where(is_first, np.arange(len(ordered)), 0))


def best_for_each_left(pairs: pa.Table, count: int) -> pa.Table:
    lefts = id_ranks(pairs["left"])
    order = np.lexsort((id_ranks(pairs["right"]), _worst_last(pairs), lefts))
    return pairs.take(order[np.arange(len(order)) - run_starts(lefts[order]) < count])


def one_to_one(pairs: pa.Table) -> pa.Table:
    """Best first, each pair whose two documents are both still free."""
    lefts, rights = id_ranks(pairs["left"]), id_ranks(pairs["right"])
    order = np.lexsort((rights, lefts, _worst_last(pairs)))
    taken_lefts, taken_rights, chosen = set(), set(), np.zeros(len(order), bool)
    for row, left, right in zip(
        order.tolist(), lefts[order].tolist(), rights[order].tolist(), strict=True
    ):
        if left not in taken_lefts and right not in taken_rights:
            taken_lefts.add(left)
            taken_rights.add(right)
            chosen[row] = True
    return pairs.filter(chosen)


def leaders(roots: Array, *preferences: Array) -> Array:
    """For each row, the row of its cluster that is least by the preferences in turn."""
    order = np.lexsort((*reversed(preferences), roots))
    chosen = np.empty(len(order), np.int64)
    chosen[order] = order[run_starts(roots[order])]
    return chosen
