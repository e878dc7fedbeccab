"""Connected components, contracted in rounds so that no step holds all the edges or all the nodes.

1. Each batch of edges shrinks to stars: an edge from each node to a center, the smallest node that
   the batch connects it with.
2. Each partition of the nodes merges the edges that start in it. That gives each of its nodes a
   label, and tells each center which label it got there.
3. Each partition of the centers makes bridges between the labels that one center got.
4. One worker merges the bridges, which gives the root of each label that has one.

Only labels reach the last round, and only those of a component that has several. A cluster whose
nodes all match its smallest has one label, and one that tasks see in a few large stars has a few.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from beam_ssj.join.nodes import NO_NODES, NodeNumbering, node_partitions, smallest_nodes
from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.stream_merge import fold

kernels = LazyModule("beam_ssj.join.kernels.forest")

_NODES_AT_ONCE = 1 << 20


class Edges(NamedTuple):
    nodes: Array
    others: Array

    @classmethod
    def concatenate(cls, parts: Iterable["Edges"]) -> "Edges":
        return cls(*map(np.concatenate, zip((NO_NODES, NO_NODES), *parts, strict=True)))

    @property
    def nbytes(self) -> int:
        return int(self.nodes.nbytes + self.others.nbytes)

    def take(self, rows: Array) -> "Edges":
        return Edges(self.nodes[rows], self.others[rows])

    def partitioned(self, partitions: int) -> Iterator[tuple[int, "Edges"]]:
        """Divides the edges by the node at which they start."""
        for partition, rows in groups(node_partitions(self.nodes, partitions)):
            yield partition, self.take(rows)


def contract(parts: Iterable[Edges]) -> Edges:
    """Gives the same components as an edge from every node to the smallest, itself included."""
    return fold(parts, _stars, lambda part: part.nodes, _NODES_AT_ONCE)


def _stars(parts: list[Edges]) -> Edges:
    numbering = NodeNumbering(ends := np.concatenate(Edges.concatenate(parts)))
    nodes = ends[numbering.firsts]
    roots = roots_of(len(nodes), *numbering.codes.reshape(2, -1))
    return Edges(nodes, smallest_nodes(roots, nodes)[roots])


def roots_of(count: int, ones: Array, others: Array) -> Array:
    """Gives the smallest node of each one's component, for nodes that are numbered from 0."""
    parents = np.arange(count, dtype=np.uint32)
    kernels.unite(parents, ones.astype(np.uint32, copy=False), others.astype(np.uint32, copy=False))
    kernels.point_at_roots(parents)
    return parents


def partitioned_stars(edges: list[Edges], partitions: int) -> Iterator[tuple[int, Edges]]:
    """Does the first round."""
    return Edges.concatenate(contract([batch]) for batch in edges).partitioned(partitions)


def labels_of(stars: list[Edges]) -> tuple[Edges, Edges]:
    """Does the second round. It gives the label of each node, and apart those of the centers."""
    labels, centers = contract(stars), NodeNumbering(Edges.concatenate(stars).others)
    return labels, labels.take(centers.find(labels.nodes) >= 0)


def bridges_of(center_labels: Iterable[Edges]) -> Iterator[Edges]:
    """Does the third round."""
    centers, labels = Edges.concatenate(center_labels)
    codes = NodeNumbering(centers).codes
    smallest = smallest_nodes(codes, labels)[codes]
    if (differ := labels != smallest).any():
        yield contract([Edges(labels, smallest).take(differ)])


def final_roots(bridges: Iterable[Edges], partitions: int) -> Iterator[tuple[int, Edges]]:
    """Does the last round. It reads the bridges twice, and keeps 20 bytes for each label."""
    labels = fold((each.nodes for each in bridges), _distinct, lambda part: part, _NODES_AT_ONCE)
    parents = np.arange(len(labels), dtype=np.uint32)
    for each in bridges:
        kernels.unite(parents, *(_places(labels, end) for end in each))
    kernels.point_at_roots(parents)
    for start in range(0, len(labels), _NODES_AT_ONCE):
        own = slice(start, start + _NODES_AT_ONCE)
        yield from Edges(labels[own], labels[parents[own]]).partitioned(partitions)


def _distinct(parts: list[Array]) -> Array:
    nodes = np.concatenate([NO_NODES, *parts])
    nodes.sort(kind="stable")  # The first part is sorted already, which this kind makes use of.
    return np.delete(nodes, np.flatnonzero(nodes[1:] == nodes[:-1]))


def _places(ascending: Array, wanted: Array) -> Array:
    """Does what `np.searchsorted` does, in sorted order, so that it seldom misses the cache."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.uint32)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places
