"""LshBlock: blocks of the sets whose MinHash signatures share a band."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError, require_positive
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.probes import WHOLE_HASH, SetProbes
from beam_ssj.join.transforms.blocking import Blocked, Tiling
from beam_ssj.join.transforms.probes import ProbeMethod, candidate_blocks
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding
from beam_ssj.lsh.blocks import (
    buckets,
    memberships,
)
from beam_ssj.lsh.signatures import band_hashes, signed_batches
from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.rows import LshBucket
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count, observe_all
from beam_ssj.steps.inputs import Collections, Sides, sides_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.partitions import partitions_for, weight_of
from beam_ssj.steps.shuffle import map_groups
from beam_ssj.steps.transform import Transform
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import unique_tokens

_BYTES_PER_VALUE = 32  # of a key that is spelled out, with its copies


@dataclass(frozen=True)
class LshSettings:
    banding: Banding
    seed: int
    max_block_size: int | None

    def __post_init__(self) -> None:
        require_positive("max_block_size", self.max_block_size)


class LshBlock(Transform):
    """Turns `TokenSet` rows into opaque blocks for `PairwiseJoin`, or into `LshBucket` rows.

        sets | LshBlock(num_hashes=40, rows_per_band=5) | PairwiseJoin(0.8)

    Args:
        num_hashes, rows_per_band: what is left out is chosen from `threshold` and `recall`.
        threshold, recall: a pair of this Jaccard similarity shares a block with this chance.
        seed: of the hash functions. Keys are the same on every machine and run.
        shifted: start a band at every row, which gives h - r + 1 bands instead of h / r.
        max_block_size: a larger block is dropped from a join, and has the id "-1" as a row.
        as_rows: give `LshBucket(key, ids)` rows instead of blocks for a join.
        compress_keys: give those rows keys of 23 characters.
        num_shards, max_task_tokens: as for `PrefixIndex`.
    """

    def __init__(
        self,
        num_hashes: int | None = None,
        rows_per_band: int | None = None,
        *,
        threshold: Threshold = 0.8,
        recall: float = DEFAULT_RECALL,
        seed: int = 0,
        shifted: bool = False,
        max_block_size: int | None = None,
        as_rows: bool = False,
        compress_keys: bool = False,
        num_shards: int | None = None,
        max_task_tokens: int = MAX_TASK_TOKENS,
    ) -> None:
        super().__init__()
        banding = Banding.choose(num_hashes, rows_per_band, shifted, threshold, recall)
        self._settings = LshSettings(banding, seed, max_block_size)
        is_chosen = not (num_hashes and rows_per_band)
        self._chosen_for = Similarity.parse("jaccard", threshold) if is_chosen else None
        self._as_rows, self._compress_keys = as_rows, compress_keys
        self._tiling = Tiling(num_shards, max_task_tokens)

    def expand(self, sets: Collections) -> beam.PCollection:
        tokens, settings = unique_tokens(sides_of(sets, "LshBlock")), self._settings
        if not self._as_rows:
            blocks = lsh_blocks(tokens, settings, self._tiling)
            return attach(blocks, Blocked("lsh", self._chosen_for, len(tokens) == 2))
        if len(tokens) > 1:
            raise InputError("LshBlock gives rows for one collection; Flatten the two first")
        signed = tokens[""] | "Sign" >> map_batches(_signed, settings, threads=True)
        weigh = partial(_weight, settings.banding)
        partitions = partitions_for("Keys", signed, weigh=weigh, num_shards=self._tiling.num_shards)
        members = signed | "ByKey" >> map_batches(
            _members, settings, partitions, keyed=True, threads=True
        )
        rows = map_groups(
            members, "Gather", _gather, settings.max_block_size, self._compress_keys, threads=True
        )
        return rows | "Unpack" >> to_rows(LshBucket)


def lsh_blocks(
    tokens: Sides, settings: LshSettings, tiling: Tiling, coarse: bool = False
) -> beam.PCollection:
    """Turns packed Tokens into (task, Block), for the sets that share a band."""
    most = settings.max_block_size
    method = ProbeMethod(
        partial(_probe, settings), most, lambda found: _count_blocks(found.sizes(), most)
    )
    return candidate_blocks(tokens, method, tiling, coarse)


def _probe(settings: LshSettings, tokens: Tokens) -> Iterator[SetProbes]:
    for batch, signatures in signed_batches(tokens, settings.banding.num_hashes, settings.seed):
        keys, zeros = band_hashes(signatures, settings.banding), np.zeros(len(signatures), np.uint8)
        yield SetProbes(
            batch,
            HashLists(np.arange(len(keys) + 1) * keys.shape[1], keys.ravel().view(WHOLE_HASH)),
            zeros,
            zeros,
        )


def _count_blocks(sizes: Array, max_size: int | None) -> None:
    count("blocks", len(sizes))
    count("blocks_of_one", np.count_nonzero(sizes == 1))
    count("oversized_blocks", np.count_nonzero(sizes > (max_size or np.inf)))
    observe_all("block_size", sizes)


def _signed(tokens: Tokens, settings: LshSettings) -> Iterator[tuple[Rows, Array]]:
    for batch, signatures in signed_batches(tokens, settings.banding.num_hashes, settings.seed):
        yield Rows(pa.table({"id": batch.ids})), signatures


def _weight(banding: Banding, signed: tuple[Rows, Array]) -> int:
    key_bytes = _BYTES_PER_VALUE * banding.rows_per_band * len(signed[0])
    return len(banding.starts) * (weight_of(signed[0]) + key_bytes)


def _members(signed: tuple[Rows, Array], settings: LshSettings, count: int) -> Iterator[Any]:
    (rows, signatures), banding = signed, settings.banding
    partitions = hash_partitions(band_hashes(signatures, banding), count)
    listed = memberships(rows.table["id"], signatures, banding, partitions, settings.max_block_size)
    return ((partition, Rows(table)) for partition, table in listed)


def _gather(parts: list[Rows], max_size: int | None, compress_keys: bool) -> Iterator[Any]:
    table, sizes = buckets((part.table for part in parts), max_size, compress_keys)
    _count_blocks(sizes, max_size)
    yield Rows(table)
