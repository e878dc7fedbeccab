"""Nodes: the 128-bit hashes that stand for documents in a graph of matches.

With 64 bits, two of six billion ids would more likely than not have the same hash. With 128, the
chance is 1 in 10**19. Nodes are ordered as their bytes are.
"""

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.native.numbering import Numbering

NODE = np.dtype((np.void, 16))
NO_NODES = np.zeros(0, NODE)

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LARGEST = np.iinfo(np.uint64).max


def nodes_of(ids: pa.Array | pa.ChunkedArray, is_right: Array | bool = False) -> Array:
    """Hashes ids into nodes. The same id on the two sides of a join makes two nodes."""
    salt = _ODD * np.asarray(is_right, np.uint64)
    return from_halves(hash_strings(ids) ^ salt, hash_strings(ids, quick=True))


def from_halves(first: Array, second: Array | int = 0) -> Array:
    """Makes nodes of two 64-bit hashes each, or of one."""
    words = np.empty((len(first), 2), ">u8")
    words[:, 0], words[:, 1] = first, second
    return words.view(NODE)[:, 0]


def _halves(nodes: Array) -> Array:
    return np.ascontiguousarray(nodes[:, None].view(">u8").T, np.uint64)


def node_column(nodes: Array) -> pa.Array:
    content = pa.py_buffer(np.ascontiguousarray(nodes).view(np.uint8))
    return pa.Array.from_buffers(pa.binary(NODE.itemsize), len(nodes), [None, content])


def nodes_in(column: pa.Array | pa.ChunkedArray) -> Array:
    """Reverses `node_column`."""
    if not len(array := single_chunk(column)):
        return NO_NODES
    return np.frombuffer(array.buffers()[1], NODE, len(array), array.offset * NODE.itemsize)


def node_partitions(nodes: Array, partitions: int) -> Array:
    # The smallest node of a cluster names it, so the highest bits of names are not evenly spread.
    return hash_partitions(_halves(nodes)[0] << 16, partitions)


def smallest_nodes(groups: Array, nodes: Array) -> Array:
    """Gives, at the number of each group, the smallest of its nodes."""
    (first, second), count = _halves(nodes), int(groups.max(initial=0)) + 1
    least = np.full((2, count), _LARGEST, np.uint64)
    np.minimum.at(least[0], groups, first)
    tied = first == least[0][groups]
    np.minimum.at(least[1], groups[tied], second[tied])
    return from_halves(*least)


class NodeNumbering:
    """A `Numbering` of nodes. It numbers their halves, and then the pairs of those numbers."""

    def __init__(self, nodes: Array) -> None:
        self._halves = [Numbering(half) for half in _halves(nodes)]
        self._pairs = Numbering(_paired(*(half.codes for half in self._halves)))
        self.codes, self.firsts = self._pairs.codes, self._pairs.firsts

    def find(self, wanted: Array) -> Array:
        """Returns the number of each wanted node, or -1."""
        return self._pairs.find(_paired(*map(Numbering.find, self._halves, _halves(wanted))))


def _paired(ones: Array, others: Array) -> Array:
    """Gives different hashes to different pairs of 32-bit numbers: each step can be undone."""
    mixed = (ones.astype(np.uint64) << 32 | others.astype(np.uint32)) * _ODD
    return np.asarray(mixed ^ mixed >> 32)
