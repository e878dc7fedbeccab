"""Pairs that the user knows to match, or not to."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.native.arrays import Array
from beam_ssj.resolve.candidates import pairs_of
from beam_ssj.resolve.linkage import components
from beam_ssj.resolve.nodes import nodes_of
from beam_ssj.resolve.tables import arrays

Label = tuple[str, str, bool]


class Labels:
    """Refuses labels that contradict each other, since not all of those could be obeyed."""

    def __init__(self, labels: Iterable[Label], colliding_ids: list[str]) -> None:
        listed = list(labels)
        ids = pa.array([each for label in listed for each in label[:2]], pa.large_string())
        is_match = np.array([label[2] for label in listed], bool)
        self.nodes, firsts, ends = np.unique(
            nodes_of(ids, colliding_ids), return_index=True, return_inverse=True
        )
        self._ids, (ones, others) = ids.take(firsts), ends.reshape(-1, 2).T
        groups = components(len(self.nodes), ones[is_match], others[is_match])
        for row in np.flatnonzero(~is_match & (groups[ones] == groups[others])):
            one, other, _ = listed[row]
            raise InputError(
                f"the labels say that {one!r:.80} and {other!r:.80} differ, "
                "but also make them one entity"
            )
        ones, others, is_match = (each[ones != others] for each in (ones, others, is_match))
        self.pairs = pairs_of(self.nodes[ones], self.nodes[others], np.zeros(len(ones), bool))
        ends_of_pairs = zip(
            *(each.tolist() for each in arrays(self.pairs, "left", "right")), strict=True
        )
        self._by_pair = dict(zip(ends_of_pairs, is_match.tolist(), strict=True))

    def of(self, pairs: pa.Table) -> Array:
        """Gives 1 for each known match, 0 for each known non-match, and NaN for the rest."""
        lefts, rights = arrays(pairs, "left", "right")
        labels = np.full(len(pairs), np.nan, np.float32)
        for row in np.flatnonzero(np.isin(lefts, self.nodes)):
            labels[row] = self._by_pair.get((int(lefts[row]), int(rights[row])), np.nan)
        return labels

    def require_among(self, wanted: Array, present: Array) -> None:
        """Refuses a node that no record has. Only a label can name one."""
        for node in np.setdiff1d(wanted, present):
            identifier = self._ids[int(np.searchsorted(self.nodes, node))].as_py()
            raise InputError(f"the labels name the id {identifier!r:.200}, which no record has")
