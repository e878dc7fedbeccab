"""The six similarity measures, and what a threshold implies for overlaps and prefixes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from beam_ssj.errors import InputError, require_choice
from beam_ssj.native.arrays import Array

Threshold = float | str | Fraction | Decimal

_SCORES: dict[str, Callable[[Array, Array, Array], Any]] = {
    "jaccard": lambda overlap, a, b: overlap / (a + b - overlap),
    "cosine": lambda overlap, a, b: overlap / np.sqrt(a * b),
    "dice": lambda overlap, a, b: 2 * overlap / (a + b),
    "containment": lambda overlap, a, b: overlap / np.minimum(a, b),
    "braun_blanquet": lambda overlap, a, b: overlap / np.maximum(a, b),
    "overlap": lambda overlap, a, b: overlap.astype(np.float64),
}
MEASURES = tuple(_SCORES)
SAME_SIMILARITY = 12  # Scores tie at so many decimals: equal cosines can differ in a last bit.

_ROUNDING = 1e-9  # This is far above the error of a few float operations.
_MAX_EXPONENT = 100
_MAX_DENOMINATOR = 1 << 62  # This is above the product of any two sizes.


class OverlapBound(NamedTuple):
    """A threshold in the form that kernels take.

    A match has an overlap of at least per_small * small + per_large * large + constant, and its
    smaller set has at least `size_ratio` of the larger one's size. These four floats err low, so
    they only filter. A pair matches if its similarity, or a cosine's square, reaches numerator /
    denominator.
    """

    per_small: float
    per_large: float
    constant: float
    size_ratio: float
    measure: int  # an index into MEASURES
    numerator: int
    denominator: int


@dataclass(frozen=True)
class Similarity:
    """A measure with an inclusive threshold, which is decided in integers."""

    measure: str
    threshold: Fraction

    @classmethod
    def parse(cls, measure: str, threshold: Threshold) -> Self:
        require_choice("measure", measure, MEASURES)
        value = threshold if isinstance(threshold, Fraction) else _decimal(threshold)
        if measure == "overlap":
            if value < 1 or value.denominator != 1:
                raise InputError(
                    f"the overlap measure needs a threshold that is a count from 1, not {threshold}"
                )
        elif not 0 < value <= 1:
            raise InputError(f"threshold must be above 0 and at most 1, not {threshold}")
        return cls(measure, value)

    def __str__(self) -> str:
        return f"{self.measure} {float(self.threshold):g}"

    def required_overlap(self, small: int, large: int) -> int:
        t = self.threshold
        match self.measure:
            case "jaccard":
                return math.ceil(t / (1 + t) * (small + large))
            case "cosine":
                return math.isqrt(math.ceil(t * t * small * large) - 1) + 1
            case "dice":
                return math.ceil(t / 2 * (small + large))
            case "containment":
                return math.ceil(t * small)
            case "braun_blanquet":
                return math.ceil(t * large)
        return int(t)

    def size_ratio(self) -> Fraction:
        """Gives the least share of a set's tokens that any match has in common with it."""
        t = self.threshold
        if self.measure == "dice":
            return t / (2 - t)
        return {"jaccard": t, "cosine": t * t, "braun_blanquet": t}.get(self.measure, Fraction(0))

    def probe_prefixes(self, sizes: Array) -> Array:
        """Gives the prefix lengths that are enough to meet any partner that is no larger."""
        return self._prefixes(sizes, self.size_ratio())

    def index_prefixes(self, sizes: Array) -> Array:
        """Gives the prefix lengths that are enough to meet any partner that is no smaller."""
        t = self.threshold
        shares = {"jaccard": 2 * t / (1 + t), "overlap": Fraction(0)}
        return self._prefixes(sizes, shares.get(self.measure, t))

    def _prefixes(self, sizes: Array, common_share: Fraction) -> Array:
        least = min(int(self.threshold), 1 << 31) if self.measure == "overlap" else 1
        return prefix_lengths(sizes, common_share, least)

    def bound(self) -> OverlapBound:
        t = self.threshold
        weights: dict[str, tuple[Fraction | int, ...]] = {
            "jaccard": (t / (1 + t), t / (1 + t), 0),
            # The root of small * large is concave in small, so it lies above its chord.
            "cosine": (t / (1 + t), t * t / (1 + t), 0),
            "dice": (t / 2, t / 2, 0),
            "containment": (t, 0, 0),
            "braun_blanquet": (0, t, 0),
            "overlap": (0, 0, min(int(t), 1 << 31)),
        }
        exact = (*weights[self.measure], self.size_ratio())
        per_small, per_large, constant, ratio = (float(value) * (1 - _ROUNDING) for value in exact)
        least = _rounded_up(t * t if self.measure == "cosine" else min(t, Fraction(1 << 31)))
        measure = MEASURES.index(self.measure)
        return OverlapBound(per_small, per_large, constant, ratio, measure, *least)

    def scores(self, overlap: Array, left_size: Array, right_size: Array) -> Array:
        columns = (column.astype(np.int64) for column in (overlap, left_size, right_size))
        return np.asarray(_SCORES[self.measure](*columns))

    def accepts(self, overlap: Array, left_size: Array, right_size: Array) -> Array:
        """Says which pairs meet the threshold. Close ones are settled in integers."""
        margin = self.scores(overlap, left_size, right_size) / float(self.threshold) - 1
        accepted: Array = margin > 0
        close = np.flatnonzero(abs(margin) < _ROUNDING)
        small = np.minimum(left_size[close], right_size[close]).astype(np.int64)
        large = np.maximum(left_size[close], right_size[close])
        shapes, shape_of = np.unique(small << 32 | large, return_inverse=True)
        required = [self.required_overlap(*divmod(shape, 1 << 32)) for shape in shapes.tolist()]
        accepted[close] = overlap[close] >= np.array(required, np.int64)[shape_of]
        return accepted


def least_overlaps(sizes: Array, common_share: Fraction, least: int = 1) -> Array:
    """Gives that share of each size, rounded up exactly, and at least `least`."""
    numerator, denominator = common_share.as_integer_ratio()
    exact = sizes.astype(np.int64 if numerator <= 1 << 30 and denominator < 1 << 62 else object)
    return np.maximum(-(-exact * numerator // denominator), least).astype(np.int64)


def prefix_lengths(sizes: Array, common_share: Fraction, least: int = 1) -> Array:
    """The prefix filter: sets that share k tokens share one of the first size - k + 1 of each."""
    return np.maximum(sizes - least_overlaps(sizes, common_share, least) + 1, 0)


def _rounded_up(value: Fraction) -> tuple[int, int]:
    """Rounds up to the nearest fraction that fits 64 bits. No similarity lies between the two."""
    top, bottom = value.limit_denominator(_MAX_DENOMINATOR).as_integer_ratio()
    if Fraction(top, bottom) >= value:
        return top, bottom
    # Its successor in the Farey sequence: the largest denominator d for which top * d + 1 divides.
    below = _MAX_DENOMINATOR - (_MAX_DENOMINATOR + pow(top, -1, bottom)) % bottom
    return (top * below + 1) // bottom, below


def _decimal(threshold: Threshold) -> Fraction:
    """Reads the number as it is spelled: 0.55 is 55/100, not the float nearest to that."""
    try:
        spelled = Decimal(str(threshold))
    except InvalidOperation:
        spelled = Decimal("NaN")
    if not spelled.is_finite() or abs(spelled.adjusted()) > _MAX_EXPONENT:
        raise InputError(f"threshold must be a number such as 0.8, not {threshold!r}")
    return Fraction(spelled)
