"""Connected components, contracted in three rounds so that no step holds all the edges.

A node is the 64-bit hash of an id. Each batch of edges shrinks to a star for each of its
components. Each partition of the nodes merges the stars' edges that start in it. The last round
streams those forests through one array of parents.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.native.stream_merge import fold

kernels = LazyModule("beam_ssj.join.kernels.forest")

_CONTRACT_EVERY = 1 << 22


class Edges(NamedTuple):
    nodes: Array
    others: Array

    @property
    def nbytes(self) -> int:
        return int(self.nodes.nbytes + self.others.nbytes)


class Forest(NamedTuple):
    partition: int
    own_nodes: Array
    edges: Edges


def contract(parts: Iterable[Edges]) -> Edges:
    """Gives the same components as an edge from every node to its root, which points at itself."""
    return fold(parts, _stars, lambda part: part.nodes, _CONTRACT_EVERY)


def _stars(parts: list[Edges]) -> Edges:
    numbering = Numbering(np.concatenate([*(p.nodes for p in parts), *(p.others for p in parts)]))
    roots = roots_of(len(numbering.distinct), *numbering.codes.reshape(2, -1))
    return Edges(numbering.distinct, numbering.distinct[roots])


def roots_of(count: int, ones: Array, others: Array) -> Array:
    """Gives the smallest node of each one's component, for nodes that are numbered from 0."""
    parents = np.arange(count, dtype=np.uint32)
    kernels.unite(parents, ones.astype(np.uint32, copy=False), others.astype(np.uint32, copy=False))
    kernels.point_at_roots(parents)
    return parents


def partitioned_stars(
    edges: list[Edges], partitions: int
) -> Iterator[tuple[int, tuple[int, Edges]]]:
    stars = contract(edges)
    for partition, rows in groups(hash_partitions(stars.nodes, partitions)):
        yield partition, (partition, Edges(stars.nodes[rows], stars.others[rows]))


def forest_of(parts: Iterable[tuple[int, Edges]], partitions: int) -> Iterator[Forest]:
    rest = iter(parts)
    partition, first = next(rest)
    stars = contract(chain([first], (edges for _, edges in rest)))
    yield Forest(
        partition, stars.nodes[hash_partitions(stars.nodes, partitions) == partition], stars
    )


def final_roots(forests: Iterable[Forest]) -> Iterator[tuple[int, Edges]]:
    """Gives each partition's nodes, each with the smallest node of its component.

    Reads the forests three times, and holds 16 bytes a node beside one forest.
    """
    nodes = np.concatenate([np.zeros(0, np.uint64), *(forest.own_nodes for forest in forests)])
    nodes.sort()
    parents = np.arange(len(nodes), dtype=np.uint32)
    for forest in forests:
        kernels.unite(parents, *(_places(nodes, end) for end in forest.edges))
    kernels.point_at_roots(parents)
    for partition, own, _ in forests:
        yield partition, Edges(own, nodes[parents[_places(nodes, own)]])


def _places(ascending: Array, wanted: Array) -> Array:
    """Does what `np.searchsorted` does, in sorted order, so that it seldom misses the cache."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.uint32)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places
