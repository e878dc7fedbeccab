"""Scoring LSH settings against true pairs, in tiles of the signatures."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.join.order import Counts, add_counts, partition_counts
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.blocks import key_counts
from beam_ssj.lsh.signatures import band_hashes, signed_batches
from beam_ssj.lsh.trials import Score, Tally, TruePairs, tally_tile
from beam_ssj.native.arrays import Array, groups, single_chunk
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.options import shard_count
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.shuffle import cogroup, map_groups
from beam_ssj.steps.transform import Transform, with_side_outputs
from beam_ssj.text.tokens import Tokens

_HASHES_IN_A_TILE = 1 << 26


class _Signed(NamedTuple):
    ids: Rows
    signatures: Array
    crossing: bool = False  # the tile pairs two groups, not one with itself
    is_partner: bool = False  # this is the second of them


class _BandSizes(NamedTuple):
    band: tuple[int, int]  # its rows and its first row
    sizes: tuple[Array, Array]
    oversized: Array


class TryBandings(Transform):
    """Takes {"tokens": packed Tokens, "truth": packed true pairs}; gives one list of Scores.

    The truth's columns are left, right, common and union, and for a file's pairs file and line.
    """

    def __init__(self, bandings: Sequence[Banding], seed: int, max_block_size: int | None) -> None:
        super().__init__()
        self._bandings, self._seed, self._max_size = list(bandings), seed, max_block_size

    def expand(self, given: dict[str, beam.PCollection]) -> beam.PCollection:
        tokens, bandings = given["tokens"], self._bandings
        shards = shard_count(tokens.pipeline)
        sign = map_batches(_signed, bandings, self._seed, shards, threads=True)
        signed, keys, volumes = with_side_outputs(
            tokens, "Sign", sign, signed=Packed, keys=Keyed, volumes=Packed
        )
        sizes = map_groups(keys, "SizeBlocks", _size_blocks, self._max_size)
        count = SideInput(volumes, functools.partial(_group_count, shards))
        tiles = cogroup(
            "Tiles",
            signed=signed | "TileSets" >> map_batches(_tile_sets, count, keyed=True),
            truth=given["truth"] | "TileTruth" >> map_batches(_tile_truth, count, keyed=True),
        )
        tallies = tiles | "Tally" >> map_batches(_tally, bandings, SideInput(sizes))
        return run_once(tokens.pipeline, "Score", _score, bandings, AsIter(tallies), AsIter(sizes))


def _bands(banding: Banding) -> list[tuple[int, int]]:
    return [(banding.rows_per_band, start) for start in banding.starts.tolist()]


def _signed(tokens: Tokens, bandings: list[Banding], seed: int, shards: int) -> Iterator[Any]:
    bands = sorted({band for banding in bandings for band in _bands(banding)})
    hashes, partitions = max(each.num_hashes for each in bandings), math.ceil(shards / len(bands))
    for batch, signatures in signed_batches(tokens, hashes, seed):
        yield _Signed(Rows(pa.table({"id": batch.ids})), signatures)
        yield TaggedOutput("volumes", signatures.size)
        every_band = functools.lru_cache(1)(functools.partial(_every_band, signatures))
        for number, (rows, start) in enumerate(bands):
            counts = key_counts(every_band(rows)[:, start])
            for partition, part in partition_counts(counts, partitions):
                yield TaggedOutput("keys", (number * partitions + partition, ((rows, start), part)))


def _every_band(signatures: Array, rows: int) -> Array:
    return band_hashes(signatures, Banding(signatures.shape[1], rows, shifted=True))


def _size_blocks(parts: Iterable[tuple[Any, Counts]], max_size: int | None) -> Iterator[_BandSizes]:
    bands, counts = zip(*parts, strict=True)
    totals = add_counts(counts)
    oversized = totals.hashes[totals.counts > (max_size or np.inf)]
    yield _BandSizes(bands[0], np.unique(totals.counts, return_counts=True), oversized)


def _group_count(shards: int, volumes: Iterable[int]) -> int:
    return max(math.isqrt(2 * shards - 1), 2 * sum(volumes) // _HASHES_IN_A_TILE)


def _groups_of(ids: pa.ChunkedArray, count: int) -> Array:
    return hash_partitions(hash_strings(ids), count)


def _tile_sets(signed: _Signed, count: int) -> Iterator[Any]:
    for group, rows in groups(_groups_of(signed.ids.table["id"], count)):
        ids, signatures = Rows(signed.ids.table.take(rows)), signed.signatures[rows]
        for other in range(count):
            tile = min(group, other) * count + max(group, other)
            yield tile, _Signed(ids, signatures, group != other, group > other)


def _tile_truth(pairs: Rows, count: int) -> Iterator[Any]:
    left, right = (_groups_of(pairs.table[side], count) for side in ("left", "right"))
    for tile, rows in groups(np.minimum(left, right) * count + np.maximum(left, right)):
        yield tile, Rows(pairs.table.take(rows))


def _tally(
    tile: dict[str, list[Any]], bandings: list[Banding], sizes: Iterable[_BandSizes]
) -> Iterator[Tally]:
    signed = sorted(tile["signed"], key=lambda part: part.is_partner)
    no_ids = pa.array([], pa.large_string())
    ids = single_chunk(whole_table(part.ids for part in signed)["id"]) if signed else no_ids
    truth = _true_pairs(tile["truth"], ids)
    own = sum(len(part.ids) for part in signed if not part.is_partner)
    if not any(part.crossing for part in signed):
        own = 0
    elif own in (0, len(ids)):
        return
    oversized = np.concatenate([band.oversized for band in sizes])
    signatures = np.concatenate([part.signatures for part in signed])
    yield tally_tile(signatures, own, truth, bandings, oversized)


def _true_pairs(batches: list[Rows], ids: pa.Array) -> TruePairs:
    """Gives each true pair once, as two rows of the tile."""
    if not batches:
        return _NO_PAIRS
    pairs = whole_table(batches)
    rows = []
    for side in "left", "right":
        found = pc.index_in(pairs[side], ids)
        if found.null_count:
            pair = pairs.filter(found.is_null())[:1].to_pylist()[0]
            raise InputError(
                f"{pair['file']}, line {pair['line']}: the input has no document with tokens "
                f"and the id {pair[side]!r}"
            )
        rows.append(found.to_numpy().astype(np.int64))
    _, firsts = np.unique(np.minimum(*rows) << 32 | np.maximum(*rows), return_index=True)
    columns = *rows, pairs["common"].to_numpy(), pairs["union"].to_numpy()
    return TruePairs(*(column[firsts] for column in columns))


_NO_PAIRS = TruePairs(*np.zeros((4, 0), np.int64))


def _score(
    bandings: list[Banding], tallies: Iterable[Tally], sizes: Iterable[_BandSizes]
) -> Iterator[list[Score]]:
    no_sets = np.zeros((0, max(banding.num_hashes for banding in bandings)), np.uint32)
    nothing = tally_tile(no_sets, 0, _NO_PAIRS, bandings, np.zeros(0, np.uint64))
    tally = functools.reduce(operator.add, tallies, nothing)
    by_band = defaultdict(list)
    for part in sizes:
        by_band[part.band].append(part.sizes)
    yield [
        Score.of(banding, tally, [part for band in _bands(banding) for part in by_band[band]])
        for banding in bandings
    ]
