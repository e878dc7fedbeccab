"""The rows of `EvaluateLsh` and `SweepLsh`. `place` is their order."""

from typing import Any, NamedTuple

import numpy as np

from beam_ssj.lsh.trials import TENTHS, Score, cheapest, ratio

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}


class LshFigure(NamedTuple):
    """One measurement of a setting of LSH."""

    place: int
    figure: str
    at: str
    value: float | None
    found: int | None = None
    total: int | None = None
    predicted: float | None = None


def statistics(scores: list[Score]) -> list[LshFigure]:
    (score,) = scores

    def recall(at: str, tenths: Any) -> tuple[Any, ...]:
        found, total = int(score.found[tenths].sum()), int(score.total[tenths].sum())
        return (
            "recall",
            at,
            ratio(found, total),
            found,
            total,
            ratio(score.expected[tenths].sum(), total),
        )

    rows = [recall(f"{tenth / 10:.1f}", tenth) for tenth in np.flatnonzero(score.total)]
    rows.append(("precision", "all", score.precision, int(score.found.sum()), score.comparisons))
    rows.append(recall("all", slice(None)))
    rows += [("block_size", name, score.block_size(at)) for name, at in PERCENTILES.items()]
    return [LshFigure(place, *row) for place, row in enumerate(rows)]


_COLUMNS = [
    ("place", int),
    ("rows_per_band", int),
    ("num_hashes", int),
    ("shifted", bool),
    ("cheapest", bool),
    ("comparisons", int),
    ("found", int),
    ("total", int),
    *((name, float | None) for name in ("precision", "recall", "predicted")),
    *((f"block_size_{name}", int | None) for name in PERCENTILES),
    *((f"recall_{tenth // 10}_{tenth % 10}", float | None) for tenth in range(TENTHS)),
]


LshSetting = NamedTuple("LshSetting", _COLUMNS)  # type: ignore[misc]


def settings(scores: list[Score], recall: float) -> list[Any]:
    best = cheapest(scores, recall)
    return [
        LshSetting._make(
            [
                place,
                score.banding.rows_per_band,
                score.banding.num_hashes,
                score.banding.shifted,
                score is best,
                score.comparisons,
                int(score.found.sum()),
                int(score.total.sum()),
                score.precision,
                score.recall,
                ratio(score.expected.sum(), score.total.sum()),
                *map(score.block_size, PERCENTILES.values()),
                *map(ratio, score.found, score.total),
            ]
        )
        for place, score in enumerate(scores)
    ]
