"""Decides which fingerprinted pieces of text came before.

A fingerprint stands for `count` windows of a document, or for the bytes of a line, from `start` on.
Two fingerprints are of the same text if `anchor` and `hash` agree. `record_position` orders the
documents, and `source_key` is the key by which a document is looked up again.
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

_FINGERPRINT = np.dtype(
    [("anchor", "u8"), ("hash", "u8"), ("record_position", "i8"), ("start", "u4"), ("count", "u4")]
)
_OPAQUE = np.dtype((np.void, _FINGERPRINT.itemsize))  # which NumPy copies whole, not field by field


@dataclass(frozen=True)
class Fingerprints:
    """A batch of fingerprints. A source key covers a range of record positions, so it is stored
    once.
    """

    rows: Array
    source_keys: dict[int, int]  # by the first record position of each batch of texts

    @classmethod
    def of(
        cls,
        anchors: Array,
        hashes: Array,
        record_positions: Array,
        source_key: int,
        starts: Array,
        counts: Array,
    ) -> Self:
        rows = np.empty(len(record_positions), _FINGERPRINT)
        for name, column in zip(
            _FINGERPRINT.names or (),
            (anchors, hashes, record_positions, starts, counts),
            strict=True,
        ):
            rows[name] = column
        return cls(rows.view(_OPAQUE), dict.fromkeys(record_positions[:1].tolist(), source_key))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        source_keys = {
            record_position: source_key
            for part in parts
            for record_position, source_key in part.source_keys.items()
        }
        return cls(np.concatenate([part.rows for part in parts]), source_keys)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def by_anchor(self, partitions: int) -> Iterator[tuple[int, "Fingerprints"]]:
        for partition, rows in groups(
            hash_partitions(self.rows.view(_FINGERPRINT)["anchor"], partitions)
        ):
            yield partition, Fingerprints(self.rows.take(rows), self.source_keys)

    def source_keys_at(self, record_positions: Array) -> Array:
        firsts, source_keys = np.array(sorted(self.source_keys.items()), np.int64).reshape(-1, 2).T
        return np.asarray(source_keys[np.searchsorted(firsts, record_positions, "right") - 1])


def decisions(fingerprints: Fingerprints, finds_overlaps: bool) -> pa.Table:
    """Finds the copies among all the fingerprints that have certain anchors.

    Segments of windows that share an anchor but differ may still share some windows. With
    `finds_overlaps` they are given too, flagged `may_overlap`. If such a segment is a copy, all its
    windows came before, but perhaps earlier than at `first_record_position`.
    """
    anchors, hashes, record_positions, starts = (
        fingerprints.rows.view(_FINGERPRINT)[name]
        for name in ("anchor", "hash", "record_position", "start")
    )
    earliest = np.empty(len(fingerprints), np.int64)
    kernels.find_earliest(
        anchors, hashes, record_positions, starts, free_table(len(fingerprints)), earliest
    )
    is_copy, may_overlap = (
        earliest != np.arange(len(fingerprints)),
        np.zeros(len(fingerprints), bool),
    )
    if finds_overlaps:
        numbers = Numbering(anchors.copy()).codes
        may_overlap = np.bincount(numbers[~is_copy])[numbers] > 1
    rows = np.flatnonzero(is_copy | may_overlap)
    found, firsts = (
        fingerprints.rows.take(rows).view(_FINGERPRINT),
        record_positions[earliest[rows]],
    )
    return pa.table(
        {
            **{name: found[name].copy() for name in ("record_position", "start", "count")},
            "source_key": fingerprints.source_keys_at(found["record_position"]),
            "anchor": found["anchor"] * may_overlap[rows],  # zeros cost a shuffle nothing
            "is_copy": is_copy[rows],
            "may_overlap": may_overlap[rows],
            "first_record_position": firsts * is_copy[rows],
            "first_source_key": fingerprints.source_keys_at(firsts) * is_copy[rows],
        }
    )


def in_text_order(found: pa.Table) -> pa.Table:
    """Sorts decisions by document and start. Of two on one window, the certain one comes first."""
    within = found["start"].to_numpy().astype(np.int64) << 1 | np.asarray(found["may_overlap"])
    encoded = single_chunk(found["record_position"]).dictionary_encode()
    documents = np.argsort(np.argsort(encoded.dictionary.to_numpy()))[encoded.indices.to_numpy()]
    return found.take(np.argsort(documents << 33 | within))


def windows_to_compare(found: pa.Table) -> pa.Table:
    """Lists the windows that must be compared one by one, given the decisions in text order.

    A copy needs only its first window, to learn where that first stood, and only if it opens a cut.
    """
    record_positions, starts, counts = (
        found[name].to_numpy() for name in ("record_position", "start", "count")
    )
    is_copy = np.asarray(found["is_copy"])
    goes_on = np.zeros(len(found), bool)
    goes_on[1:] = (
        is_copy[:-1]
        & (record_positions[1:] == record_positions[:-1])
        & (starts[1:] == (starts + counts)[:-1])
    )
    asked = found.select(["record_position", "start", "anchor"])
    asked = asked.append_column("count", pa.array(np.where(is_copy, 1, counts)))
    return asked.filter(np.asarray(found["may_overlap"]) & ~(is_copy & goes_on))
