"""What LSH settings would find, measured on signatures that are computed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.signatures import band_hashes
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering

kernels = LazyModule("beam_ssj.lsh.kernels")

TENTHS = 11  # 0.0 to 0.9, and 1
STEPS = 1000  # theory is worked out for each thousandth of Jaccard


def family_of(banding: Banding) -> tuple[int, bool]:
    return banding.rows_per_band, banding.shifted


def longest_by_family(bandings: Iterable[Banding]) -> dict[tuple[int, bool], Banding]:
    """Gives each family's longest banding. Its first bands are those of the shorter ones."""
    by_length = sorted(bandings, key=lambda banding: banding.num_hashes)
    return {family_of(banding): banding for banding in by_length}


class TruePairs(NamedTuple):
    left: Array  # rows of the signatures
    right: Array
    common: Array
    union: Array


@dataclass
class Tally:
    """The counts for a part of all pairs. A pair counts in the first band that it shares."""

    true_pairs: Array  # by tenth, and by the nearest thousandth
    candidates: dict[tuple[int, bool], Array]
    found: dict[tuple[int, bool], Array]  # by tenth and band

    def __add__(self, other: Self) -> "Tally":
        return Tally(
            self.true_pairs + other.true_pairs,
            {key: value + other.candidates[key] for key, value in self.candidates.items()},
            {key: value + other.found[key] for key, value in self.found.items()},
        )


def _histogram(rows: Array, columns: Array, width: int) -> Array:
    return np.bincount(rows * width + columns, minlength=TENTHS * width).reshape(TENTHS, width)


def tally_tile(
    signatures: Array,
    first_partner: int,
    truth: TruePairs,
    bandings: Sequence[Banding],
    oversized: Array,
) -> Tally:
    """Tallies all pairs of rows or, given `first_partner`, those with a row on each side of it."""
    tenths = 10 * truth.common // truth.union
    steps = np.rint(STEPS * truth.common / truth.union).astype(np.int64)
    tally = Tally(_histogram(tenths, steps, STEPS + 1), {}, {})
    dropped = Numbering(oversized)
    for family, banding in longest_by_family(bandings).items():
        keys = band_hashes(signatures, banding)
        numbering = Numbering(keys.ravel())
        is_dropped = (dropped.find(numbering.distinct) >= 0)[numbering.codes]
        blocks = np.where(is_dropped, -1, numbering.codes.view(np.int32)).reshape(keys.shape)
        tally.candidates[family] = _first_meetings(blocks, first_partner, len(numbering.distinct))
        bands = np.empty(len(tenths), np.int64)
        kernels.first_shared_bands(blocks, truth.left, truth.right, bands)
        tally.found[family] = _histogram(tenths, bands, keys.shape[1] + 1)
    return tally


def _first_meetings(blocks: Array, first_partner: int, block_count: int) -> Array:
    rows, bands = blocks.shape
    partners = blocks[first_partner:].ravel().astype(np.int64)
    places = np.flatnonzero(partners >= 0)
    by_block = np.sort(partners[places] << 32 | places // bands + first_partner)
    bounds = offsets_of(np.bincount(partners[places], minlength=block_count))
    counts = np.zeros(bands, np.int64)
    kernels.count_first_meetings(
        blocks[: first_partner or rows],
        by_block.astype(np.uint32),
        bounds[:-1].copy(),
        bounds[1:],
        np.full(rows, -1, np.int32),
        counts,
    )
    return counts


class Score(NamedTuple):
    """How one setting did. The arrays are by tenth of Jaccard."""

    banding: Banding
    comparisons: int
    found: Array
    total: Array
    expected: Array  # the finds that theory predicts
    similarity: Array  # summed over the true pairs
    block_sizes: Array  # the distinct sizes, ascending
    block_counts: Array

    @classmethod
    def of(cls, banding: Banding, tally: Tally, sizes: Iterable[tuple[Array, Array]]) -> Self:
        """Scores a banding. `sizes` has the distinct block sizes and their counts, in parts."""
        family, bands = family_of(banding), len(banding.starts)
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64)), *sizes]
        distinct, size_of = np.unique(
            np.concatenate([part[0] for part in parts]), return_inverse=True
        )
        return cls(
            banding,
            int(tally.candidates[family][:bands].sum()),
            tally.found[family][:, :bands].sum(axis=1),
            tally.true_pairs.sum(axis=1),
            # Not a matrix product, whose last digit can differ from one machine to the next.
            (tally.true_pairs * banding.recall(np.arange(STEPS + 1) / STEPS)).sum(axis=1),
            (tally.true_pairs * np.arange(STEPS + 1)).sum(axis=1) / STEPS,
            distinct,
            np.bincount(size_of, np.concatenate([part[1] for part in parts])).astype(np.int64),
        )

    @property
    def recall(self) -> float | None:
        return ratio(self.found.sum(), self.total.sum())

    @property
    def precision(self) -> float | None:
        return ratio(self.found.sum(), self.comparisons)

    def block_size(self, percentile: int) -> int | None:
        if len(self.block_sizes) == 0:
            return None
        blocks = np.cumsum(self.block_counts)
        return int(self.block_sizes[np.searchsorted(100 * blocks, percentile * blocks[-1])])


def ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 6) if whole else None


def cheapest(scores: Iterable[Score], recall: float) -> Score | None:
    """Picks the setting that reaches the recall with the fewest comparisons, then hashes."""
    enough = [s for s in scores if s.total.any() and s.found.sum() / s.total.sum() >= recall]
    return min(enough, key=lambda s: (s.comparisons, s.banding.num_hashes), default=None)
