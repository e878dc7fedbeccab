"""Choosing the documents that stay, within whole clusters."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from beam_ssj.join.measures import SAME_SIMILARITY
from beam_ssj.join.selection import leaders
from beam_ssj.native.arrays import Array, flags, offsets_of, ranges
from beam_ssj.native.numbering import Numbering


class Graph(NamedTuple):
    """The matches between groups of identical sets. One member's row names each group."""

    groups: Array  # by member
    ones: Array
    others: Array
    similarities: Array

    @classmethod
    def of(cls, nodes: Array, links: pa.Table) -> Self:
        """From the members' distinct nodes, and `Matches.links`."""
        numbering, is_copy = Numbering(nodes), flags(links["is_copy"])
        ones, others = (
            numbering.find(links[end].to_numpy()).astype(np.int64) for end in ("node", "other")
        )
        groups = np.arange(len(nodes))
        groups[ones[is_copy]] = others[is_copy]
        kept = ~is_copy | (ones == others)
        return cls(groups, ones[kept], others[kept], links["similarity"].to_numpy()[kept])


def by_chains(graph: Graph, roots: Array, ranks: Array, must_stay: Array) -> tuple[Array, Array]:
    """The row of each member's survivor, and their similarity, or NaN where no link tells it."""
    survivors = np.where(must_stay, np.arange(len(roots)), leaders(roots, ~must_stay, ranks))
    known = _edge_keys(graph.ones, graph.others)
    wanted = _edge_keys(graph.groups, graph.groups[survivors])
    order = np.argsort(known)
    found = order.take(np.searchsorted(known[order], wanted), mode="clip")
    return survivors, np.where(known[found] == wanted, graph.similarities[found], np.nan)


def _edge_keys(ones: Array, others: Array) -> Array:
    return np.asarray(np.minimum(ones, others) << 32 | np.maximum(ones, others))


def without_chains(graph: Graph, ranks: Array, must_stay: Array) -> tuple[Array, Array]:
    """Likewise, if a member goes only for one that it matches and that was kept before its turn.

    The graph must have every match. Of equally good ones, the earliest is named. One that must
    stay removes all its matches, but is named for an earlier member only if no other can be.
    """
    count = len(ranks)
    starts, ends = np.append(graph.ones, graph.others), np.append(graph.others, graph.ones)
    order = np.argsort(starts, kind="stable")
    starts, ends, similarities = starts[order], ends[order], np.tile(graph.similarities, 2)[order]
    offsets = offsets_of(np.bincount(starts, minlength=count))
    firsts = leaders(graph.groups, ~must_stay, ranks)
    chiefs = np.unique(graph.groups)
    is_taken, is_kept = np.zeros((2, count), bool)
    stays = must_stay[firsts]
    for group in chiefs[np.lexsort((ranks[firsts[chiefs]], ~stays[chiefs]))].tolist():
        if stays[group] or not is_taken[group]:
            is_kept[group] = True
            is_taken[ends[offsets[group] : offsets[group + 1]]] = True
    useful = np.flatnonzero(is_kept[ends])
    choices = np.bincount(starts[useful], minlength=count)
    members = np.repeat(np.arange(count), choices[graph.groups])
    edges = useful[ranges(offsets_of(choices)[graph.groups], choices[graph.groups])]
    counts = (stays[ends[edges]] | (ranks[firsts[ends[edges]]] < ranks[members])) & ~must_stay[
        members
    ]
    members, edges = members[counts], edges[counts]
    turns, worst_last = ranks[firsts[ends[edges]]], -similarities[edges].round(SAME_SIMILARITY)
    best = edges[leaders(members, turns > ranks[members], worst_last, turns)]
    survivors, scores = np.arange(count), np.full(count, np.nan)
    survivors[members], scores[members] = firsts[ends[best]], similarities[best]
    return survivors, scores
