"""Choosing one-to-one pairs, best first, among groups of identical documents.

A group is never expanded into its pairs, so n copies cost n steps.
"""

import numpy as np

from beam_ssj.join.task_arrays import Groups
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.join.kernels.assignment")


def groups_of(group_of_rank: Array, count: int) -> Groups:
    starts = offsets_of(np.bincount(group_of_rank, minlength=count))
    return Groups(starts, np.argsort(group_of_rank, kind="stable"))


def assign(left: Array, right: Array, scores: Array, lefts: Groups, rights: Groups) -> Array:
    """Chooses pairs from the edges between groups.

    The result has a column for each pair: its edge, its left member and its right member.
    """
    order = np.lexsort((left, -scores))
    left, right, scores = left[order].astype(np.int64), right[order].astype(np.int64), scores[order]
    new_score = np.append(True, scores[1:] != scores[:-1])[: len(order)]
    runs = np.flatnonzero(new_score | (np.diff(left, prepend=-1) != 0))
    ties = np.append(np.flatnonzero(new_score[runs]), len(runs))
    chosen = np.empty((3, len(lefts.members)), np.int64)
    free = lefts.starts.copy(), rights.starts.copy()
    heap = np.empty(np.diff(ties).max(initial=0), np.int64)
    count = kernels.choose(
        left, right, np.append(runs, len(order)), ties, lefts, rights, *free, heap, chosen
    )
    chosen[0, :count] = order[chosen[0, :count]]
    return chosen[:, :count]
