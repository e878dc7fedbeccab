"""Deciding which marked pieces of text came before.

A mark stands for `count` windows of a document, or for the bytes of a line, from `start` on. Two
marks are the same text if `anchor` and `hash` agree. `place` orders the documents, and `shelf` is
where one waits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, groups, single_chunk
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering, free_table

kernels = LazyModule("beam_ssj.passages.kernels.runs")

_MARK = np.dtype(
    [("anchor", "u8"), ("hash", "u8"), ("place", "i8"), ("start", "u4"), ("count", "u4")]
)
_OPAQUE = np.dtype((np.void, _MARK.itemsize))  # which NumPy copies whole, not field by field


@dataclass(frozen=True)
class Marks:
    """A shelf holds a range of places, so a few places tell the shelves of all the marks."""

    rows: Array
    shelves: dict[int, int]  # by the first place of each batch of texts

    @classmethod
    def of(
        cls, anchors: Array, hashes: Array, places: Array, shelf: int, starts: Array, counts: Array
    ) -> Self:
        rows = np.empty(len(places), _MARK)
        for name, column in zip(
            _MARK.names or (), (anchors, hashes, places, starts, counts), strict=True
        ):
            rows[name] = column
        return cls(rows.view(_OPAQUE), dict.fromkeys(places[:1].tolist(), shelf))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        shelves = {place: shelf for part in parts for place, shelf in part.shelves.items()}
        return cls(np.concatenate([part.rows for part in parts]), shelves)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def by_anchor(self, partitions: int) -> Iterator[tuple[int, "Marks"]]:
        for partition, rows in groups(hash_partitions(self.rows.view(_MARK)["anchor"], partitions)):
            yield partition, Marks(self.rows.take(rows), self.shelves)

    def shelves_at(self, places: Array) -> Array:
        firsts, shelves = np.array(sorted(self.shelves.items()), np.int64).reshape(-1, 2).T
        return np.asarray(shelves[np.searchsorted(firsts, places, "right") - 1])


def verdicts(marks: Marks, finds_rivals: bool) -> pa.Table:
    """Of all the marks with some anchors: the copies, and with `finds_rivals` those in doubt.

    Segments with one anchor that differ may still share windows, so they are `in_doubt`. Of such
    a copy every window came before, but perhaps earlier than at `first_place`.
    """
    anchors, hashes, places, starts = (
        marks.rows.view(_MARK)[name] for name in ("anchor", "hash", "place", "start")
    )
    earliest = np.empty(len(marks), np.int64)
    kernels.find_earliest(anchors, hashes, places, starts, free_table(len(marks)), earliest)
    is_copy, in_doubt = earliest != np.arange(len(marks)), np.zeros(len(marks), bool)
    if finds_rivals:
        numbers = Numbering(anchors.copy()).codes
        in_doubt = np.bincount(numbers[~is_copy])[numbers] > 1
    rows = np.flatnonzero(is_copy | in_doubt)
    found, firsts = marks.rows.take(rows).view(_MARK), places[earliest[rows]]
    return pa.table(
        {
            **{name: found[name].copy() for name in ("place", "start", "count")},
            "shelf": marks.shelves_at(found["place"]),
            "anchor": found["anchor"] * in_doubt[rows],  # zeros cost a shuffle nothing
            "is_copy": is_copy[rows],
            "in_doubt": in_doubt[rows],
            "first_place": firsts * is_copy[rows],
            "first_shelf": marks.shelves_at(firsts) * is_copy[rows],
        }
    )


def in_text_order(found: pa.Table) -> pa.Table:
    """Of two verdicts on one window, the certain one comes first."""
    within = found["start"].to_numpy().astype(np.int64) << 1 | np.asarray(found["in_doubt"])
    encoded = single_chunk(found["place"]).dictionary_encode()
    documents = np.argsort(np.argsort(encoded.dictionary.to_numpy()))[encoded.indices.to_numpy()]
    return found.take(np.argsort(documents << 33 | within))


def doubts(found: pa.Table) -> pa.Table:
    """Of verdicts in text order, the windows that have to be compared one by one.

    Of a copy that is just the first, to learn where it first stood, and only if it may open a cut.
    """
    places, starts, counts = (found[name].to_numpy() for name in ("place", "start", "count"))
    is_copy = np.asarray(found["is_copy"])
    goes_on = np.zeros(len(found), bool)
    goes_on[1:] = (
        is_copy[:-1] & (places[1:] == places[:-1]) & (starts[1:] == (starts + counts)[:-1])
    )
    asked = found.select(["place", "start", "anchor"])
    asked = asked.append_column("count", pa.array(np.where(is_copy, 1, counts)))
    return asked.filter(np.asarray(found["in_doubt"]) & ~(is_copy & goes_on))
