"""From scored pairs to entities, by average linkage.

One false pair would join two entities into one connected component. Here two groups of records
join only if their pairs reach the threshold on average.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.join.components import roots_of
from beam_ssj.native.arrays import Array
from beam_ssj.resolve.tables import arrays, mixed

# Only near neighbours are compared, so two large groups have few pairs even if they are one.
# Pairs that are lacking to this many count as non-matches.
_SHARE_EXPECTED, _EXPECTED_PER_RECORD, _MOST_EXPECTED = 0.5, 3, 50


def link(pairs: pa.Table, threshold: float, labelled: Array) -> pa.Table:
    """Links all the pairs of some components: left, right, probability, is_copy and label.

    Gives each node that is not alone its entity's smallest node as `root`, and the `probability`
    of its best pair in that entity. `labelled` has the nodes that any label names.
    """
    chances, is_copy, labels = arrays(pairs, "probability", "is_copy", "label")
    nodes, ends = np.unique(arrays(pairs, "left", "right"), return_inverse=True)
    lefts, rights = ends.reshape(2, -1)
    # A copy that has a label might differ from its original after all.
    is_settled = is_copy & (chances >= threshold) & ~np.isin(nodes[rights], labelled)
    is_settled |= labels == 1
    groups = components(len(nodes), lefts[is_settled], rights[is_settled])
    # Whole numbers add up alike in any order. No average outweighs a known non-match.
    totals = np.where(labels == 0, -np.inf, np.rint(chances * 1e4))
    groups = _agglomerated(nodes, groups[lefts], groups[rights], totals, threshold * 1e4)[groups]

    best, is_inside = np.zeros(len(nodes)), groups[lefts] == groups[rights]
    for end in lefts, rights:
        np.maximum.at(best, end[is_inside], chances[is_inside])
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    return pa.table({"node": nodes[rows], "root": nodes[groups[rows]], "probability": best[rows]})


def components(count: int, ones: Array, others: Array) -> Array:
    """Gives each number below `count` the smallest one that these edges connect it with."""
    return roots_of(count, ones, others).astype(np.int64)


def _agglomerated(nodes: Array, lefts: Array, rights: Array, totals: Array, least: float) -> Array:
    """In each round, joins all the groups that are each other's best. Gives each one's smallest."""
    parents, sizes = np.arange(len(nodes)), np.ones(len(nodes))
    counts: Array = np.ones(len(totals))
    while True:
        is_between = lefts != rights
        joint = np.minimum(lefts, rights) << 32 | np.maximum(lefts, rights)
        joint, edges = np.unique(joint[is_between], return_inverse=True)
        totals, counts = (np.bincount(edges, each[is_between]) for each in (totals, counts))
        lefts, rights = joint >> 32, joint & 0xFFFFFFFF
        averages = totals / np.maximum(counts, _expected_pairs(sizes[lefts], sizes[rights]))
        good = np.flatnonzero(averages >= least - 1e-6)
        if not len(good):
            return components(len(nodes), np.arange(len(nodes)), parents)
        # Ties go by a hash, so that many groups join in one round.
        ties = mixed(nodes[lefts[good]], nodes[rights[good]])
        good = good[np.lexsort((ties, averages[good]))]
        turns, best = np.arange(len(good)), np.full(len(nodes), -1)
        for end in lefts, rights:
            np.maximum.at(best, end[good], turns)
        good = good[(best[lefts[good]] == turns) & (best[rights[good]] == turns)]
        parents[rights[good]] = lefts[good]
        sizes[lefts[good]] += sizes[rights[good]]
        lefts, rights = parents[lefts], parents[rights]


def _expected_pairs(ones: Array, others: Array) -> Array:
    by_neighbours = np.minimum(_EXPECTED_PER_RECORD * np.minimum(ones, others), _MOST_EXPECTED)
    return np.asarray(np.minimum(_SHARE_EXPECTED * ones * others, by_neighbours))
