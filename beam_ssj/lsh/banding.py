"""How a signature is cut into bands, what that finds, and how to choose it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from beam_ssj.errors import InputError, require_positive
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.native.arrays import Array

DEFAULT_RECALL = 0.99
MAX_HASHES = 4096
_HASH_BUDGET = 128  # more rows a band mean fewer false candidates, but more hashes
_MOST_CHOSEN_ROWS = 32


@dataclass(frozen=True)
class Banding:
    num_hashes: int
    rows_per_band: int
    shifted: bool = False  # a band starts at every row, not at every rows_per_band-th

    def __post_init__(self) -> None:
        hashes, rows = self.num_hashes, self.rows_per_band
        if hashes > MAX_HASHES:
            raise InputError(f"num_hashes is at most {MAX_HASHES}, not {hashes}")
        if rows > hashes:
            raise InputError(f"rows_per_band ({rows}) cannot exceed num_hashes ({hashes})")
        if hashes % rows and not self.shifted:
            raise InputError(
                f"num_hashes ({hashes}) must be a multiple of rows_per_band ({rows}) "
                "unless the bands are shifted"
            )

    @classmethod
    def choose(
        cls,
        num_hashes: int | None,
        rows_per_band: int | None,
        shifted: bool = False,
        threshold: Threshold = 0.8,
        recall: float = DEFAULT_RECALL,
    ) -> Self:
        """Chooses any missing setting, so that a pair at the threshold is found with chance
        `recall`.
        """
        require_positive("num_hashes", num_hashes)
        require_positive("rows_per_band", rows_per_band)
        similarity = float(Similarity.parse("jaccard", threshold).threshold)
        if not 0 < recall <= 1 or (recall == 1 and similarity < 1):
            raise InputError(
                f"recall must be above 0 and below 1, not {recall}; only the exact join is sure"
            )
        if num_hashes and rows_per_band:
            return cls(num_hashes, rows_per_band, shifted)
        for rows in [rows_per_band] if rows_per_band else range(_MOST_CHOSEN_ROWS, 0, -1):
            most = num_hashes or (MAX_HASHES if rows_per_band or rows == 1 else _HASH_BUDGET)
            chances = _recall_by_hashes(similarity, rows, shifted, min(most, MAX_HASHES))
            for hashes, chance in enumerate(chances, 1):
                fits = hashes == (num_hashes or hashes) and (shifted or hashes % rows == 0)
                if fits and chance >= recall:
                    return cls(hashes, rows, shifted)
        raise InputError(
            f"no setting with at most {min(num_hashes or MAX_HASHES, MAX_HASHES)} hashes reaches "
            f"recall {recall} at {threshold}; give both num_hashes and rows_per_band"
        )

    def __str__(self) -> str:
        kind = "shifted bands" if self.shifted else "bands"
        named = (
            f"{self.num_hashes} hashes in {len(self.starts)} {kind} of {self.rows_per_band} rows"
        )
        return re.sub(r"\b(1 (?:hash|band|shifted band|row))e?s", r"\1", named)

    @property
    def starts(self) -> Array:
        stride = 1 if self.shifted else self.rows_per_band
        return np.arange(0, self.num_hashes - self.rows_per_band + 1, stride)

    def recall(self, jaccard: Array | float) -> Array:
        """Gives the chance that two sets of this similarity share a band."""
        *_, chance = _recall_by_hashes(jaccard, self.rows_per_band, self.shifted, self.num_hashes)
        return np.asarray(chance)


def _recall_by_hashes(
    jaccard: Array | float, rows: int, shifted: bool, most: int
) -> Iterator[Array | float]:
    """Yields the recall with 1, 2, ... hashes, each of which agrees with chance `jaccard`."""
    band = jaccard**rows
    found = [0 * band]
    for hashes in range(1, most + 1):
        if not shifted or hashes <= rows:
            found.append(1 - (1 - band) ** (hashes // rows))
        else:  # the first run of agreeing rows ends here: none before, one miss, then the run
            found.append(found[-1] + (1 - found[hashes - rows - 1]) * (1 - jaccard) * band)
        yield found[-1]


def refuse_unused_recall(num_hashes: int | None, rows_per_band: int | None, recall: float) -> None:
    if num_hashes and rows_per_band and recall != DEFAULT_RECALL:
        raise InputError("recall has no use with both num_hashes and rows_per_band")
