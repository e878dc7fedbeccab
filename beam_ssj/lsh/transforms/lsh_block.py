"""LshBlock: blocks of the sets whose MinHash signatures share a band."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError, require_positive
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.plan import MAX_TASK_TOKENS, Census
from beam_ssj.join.sets import Sets
from beam_ssj.join.transforms.blocking import Intake, make_blocks
from beam_ssj.join.transforms.pairwise_join import Banded
from beam_ssj.join.transforms.replies import sorted_out, wait, with_replies
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding
from beam_ssj.lsh.blocks import (
    BlockSizes,
    KeyPart,
    Signed,
    buckets,
    keyed_sets,
    memberships,
    partition_keys,
)
from beam_ssj.lsh.signatures import band_hashes, signed_batches
from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.numbering import Numbering
from beam_ssj.rows import LshBucket
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Recipe, packed_tokens
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count, observe_all
from beam_ssj.wiring.inputs import Collections, Sides, sides_of
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import InThreads, Keyed, Packed
from beam_ssj.wiring.pooling import pooled
from beam_ssj.wiring.shuffle import for_each_group, partition_count
from beam_ssj.wiring.transform import Transform


class LshSettings(NamedTuple):
    banding: Banding
    seed: int
    max_block_size: int | None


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
        require_positive("max_block_size", max_block_size)
        require_positive("num_shards", num_shards)
        require_positive("max_task_tokens", max_task_tokens)
        banding = Banding.choose(num_hashes, rows_per_band, shifted, threshold, recall)
        self._settings = LshSettings(banding, seed, max_block_size)
        is_chosen = not (num_hashes and rows_per_band)
        self._chosen_for = Similarity.parse("jaccard", threshold) if is_chosen else None
        self._as_rows, self._compress_keys = as_rows, compress_keys
        self._num_shards, self._max_task_tokens = num_shards, max_task_tokens

    def expand(self, sets: Collections) -> beam.PCollection:
        tokens = packed_tokens(sides_of(sets, "LshBlock"))
        partitions = partition_count(next(iter(tokens.values())).pipeline, self._num_shards)
        if not self._as_rows:
            answered = self._with_live_keys(tokens, partitions)
            tiling = self._num_shards, self._max_task_tokens
            blocks = make_blocks(answered, None, *tiling, _Candidates())
            return annotate(blocks, Banded(self._chosen_for))
        if len(tokens) > 1:
            raise InputError("LshBlock gives rows for one collection; Flatten the two first")
        list_members = beam.ParDo(_MembersFn(self._settings, partitions)).with_output_types(Keyed)
        gathering = _gather, self._settings.max_block_size, self._compress_keys
        rows = for_each_group(tokens[""] | "Sign" >> list_members, "Gather", *gathering)
        return rows | "Unpack" >> beam.ParDo(Unpack(LshBucket))

    def _with_live_keys(self, tokens: Sides, partitions: int) -> Sides:
        """Only keys are grouped. Each batch then learns which of its keys have company."""
        sizing = _size_blocks, len(tokens) == 2, self._settings.max_block_size

        def reply(keys: beam.PCollection) -> beam.PCollection:
            parts = keys | "ByKey" >> pooled(partition_keys, partitions)
            return for_each_group(parts, "SizeBlocks", *sizing, keyed=True)

        return with_replies(tokens, partial(_SignFn, self._settings), Packed, reply)


def _count_blocks(sizes: Array, max_size: int | None) -> None:
    count("blocks", len(sizes))
    count("blocks_of_one", np.count_nonzero(sizes == 1))
    count("oversized_blocks", np.count_nonzero(sizes > (max_size or np.inf)))
    observe_all("block_size", sizes.tolist())


class _SignFn(InThreads):
    def __init__(self, settings: LshSettings, side: int) -> None:
        self._settings, self._side = settings, side

    def work(self, tokens: Tokens) -> Iterator[Any]:
        banding, seed, _ = self._settings
        done = 0
        for batch, signatures in signed_batches(tokens, banding.num_hashes, seed):
            signed = Signed.of(batch, band_hashes(signatures, banding))
            name, waiting = wait(tokens, batch, done, self._side, signed)
            done += len(signatures)
            yield name, waiting
            yield TaggedOutput("keys", signed.key_part(name, self._side))


def _size_blocks(parts: Iterable[KeyPart], two_sided: bool, max_size: int | None) -> Iterator[Any]:
    blocks = BlockSizes(list(parts), two_sided, max_size)
    _count_blocks(blocks.sizes, max_size)
    return blocks.live_keys()


class _Candidates(Intake):
    """From a waiting batch and its live keys to the sets that a join needs."""

    def survey(
        self, values: list[Any], side: int, _similarity: Similarity | None, census: Census
    ) -> Iterator[Any]:
        batches, replies = sorted_out(values)
        if not replies:
            return
        live_keys, rosters = np.concatenate(replies, axis=1)
        live = Numbering(live_keys)
        rosters = rosters[live.firsts]
        to_reread, key_lists = [], []
        for sets, signed in batches:
            rows, keys = signed.survey(live, rosters, side, census)
            if len(rows) and isinstance(sets, Recipe):
                to_reread.append(sets.take(rows))
                key_lists.append(keys)
            elif len(rows) and isinstance(sets, Hashed):
                yield keyed_sets(sets.take(rows), keys)
        for recipe, parts in Recipe.merged(to_reread):
            yield recipe, HashLists.concatenate([key_lists[part] for part in parts])

    def sets(self, waiting: Sets | tuple[Recipe, HashLists]) -> Iterator[Sets]:
        if isinstance(waiting, Sets):
            yield waiting
            return
        recipe, keys = waiting
        for tokens, rows in recipe.tokens():
            yield keyed_sets(Hashed.of(tokens), keys.take(rows))


class _MembersFn(InThreads):
    def __init__(self, settings: LshSettings, partitions: int) -> None:
        self._settings, self._partitions = settings, partitions

    def work(self, tokens: Tokens) -> Iterator[Any]:
        banding, seed, max_size = self._settings
        for batch, signatures in signed_batches(tokens, banding.num_hashes, seed):
            partitions = hash_partitions(band_hashes(signatures, banding), self._partitions)
            for partition, table in memberships(batch, signatures, banding, partitions, max_size):
                yield partition, Rows(table)


def _gather(parts: Iterable[Rows], max_size: int | None, compress_keys: bool) -> Iterator[Rows]:
    table, sizes = buckets((part.table for part in parts), max_size, compress_keys)
    _count_blocks(sizes, max_size)
    yield Rows(table)
