"""The matches of one task as a graph, for callers that want components and not pairs.

Identical sets are named by their smallest node.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from beam_ssj.join.components import Edges
from beam_ssj.join.nodes import from_halves, node_column, nodes_of, smallest_nodes
from beam_ssj.join.probes import are_crowded
from beam_ssj.join.sets import Sets
from beam_ssj.native.arrays import Array, offsets_of, pieces, ranges
from beam_ssj.native.lazy import LazyModule
from beam_ssj.text.tokens import STABLE_MASK

kernels = LazyModule("beam_ssj.join.kernels.forest")

_TOKENS_AT_ONCE, _EDGES_AT_ONCE = 1 << 20, 1 << 16


class TaskGraph:
    """Connects a task's distinct sets, each of which stands for the next `weights` of `rows`."""

    def __init__(self, sets: Sets, rows: Array, weights: Array, is_right: Array) -> None:
        self._sets, self._rows, self._weights, self._is_right = sets, rows, weights, is_right
        self._starts = offsets_of(weights)[:-1]
        self._parents = np.arange(len(weights), dtype=np.uint32)
        self._has_copies, self._has_others = np.zeros((2, len(weights)), bool)
        self._crowds = np.zeros(0, np.int64), np.zeros(0, np.uint64)  # sets, and a key of each

    def add_copies(self, members: Array) -> None:
        self._has_copies[members] = True

    def connect(self, ones: Array, others: Array) -> None:
        kernels.unite(self._parents, ones.astype(np.uint32), others.astype(np.uint32))
        self._has_others[ones] = self._has_others[others] = True

    def connect_crowds(self) -> None:
        """Makes each crowded key a node, which connects the sets that have it across all tasks."""
        sets, rows = self._sets, self._rows[self._starts]
        is_crowded, sizes = are_crowded(sets.hashes), sets.sizes[rows]
        owners = np.full(len(is_crowded), -1)  # by key: some set that has it
        for start, stop in pieces(offsets_of(sizes), _TOKENS_AT_ONCE) if is_crowded.any() else ():
            codes = sets.codes[ranges(sets.offsets[rows[start:stop]], sizes[start:stop])]
            members = np.repeat(np.arange(start, stop), sizes[start:stop])
            members, codes = members[is_crowded[codes]], codes[is_crowded[codes]]
            is_new = owners[codes] < 0
            owners[codes[is_new]] = members[is_new]
            self.connect(members, owners[codes])
        self._crowds = owners[owners >= 0], sets.hashes[owners >= 0]

    def outputs(self, with_sets: bool) -> Iterator[tuple[str, Edges | pa.Table]]:
        """Gives the "edges", the "copies" (node, set, size) and any "sets" (node, tokens)."""
        members = np.flatnonzero(self._has_copies | self._has_others)
        if not len(members):
            return
        counts = self._weights[members]
        ids = self._sets.ids.take(self._rows[ranges(self._starts[members], counts)])
        nodes = nodes_of(ids, np.repeat(self._is_right[members], counts))
        names = smallest_nodes(np.repeat(members, counts), nodes)
        kernels.point_at_roots(self._parents)
        roots, (owners, keys) = self._parents, self._crowds
        centers = smallest_nodes(roots[members], names[members])
        edges = Edges(
            np.append(nodes, from_halves(keys)),
            centers[np.append(np.repeat(roots[members], counts), roots[owners])],
        )
        for start in range(0, len(edges.nodes), _EDGES_AT_ONCE):
            yield "edges", Edges(*(end[start : start + _EDGES_AT_ONCE] for end in edges))
        rows, sizes = self._rows[self._starts], (self._sets.contents or self._sets).sizes
        if (is_copy := np.repeat(counts > 1, counts)).any():
            copied = np.repeat(members, counts)[is_copy]
            copies = {"node": node_column(nodes[is_copy]), "set": node_column(names[copied])}
            yield "copies", pa.table(copies | {"size": sizes[rows[copied]]})
        wanted = np.flatnonzero(self._has_others & with_sets)
        for start, stop in pieces(offsets_of(sizes[rows[wanted]]), _TOKENS_AT_ONCE):
            tokens = self._sets.token_hashes(rows[wanted[start:stop]])
            tokens = tokens._replace(hashes=tokens.hashes & STABLE_MASK)
            named = node_column(names[wanted[start:stop]])
            yield "sets", pa.table({"node": named, "tokens": tokens.as_binary()})
