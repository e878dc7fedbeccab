"""The report of `evaluate` and `sweep`."""

from typing import NamedTuple

import numpy as np

from beam_ssj.lsh.trials import Score, cheapest, ratio
from beam_ssj.reports.charts import BLUE, GREY, ORANGE, Axis, Series, bars, plot
from beam_ssj.reports.page import Html, page, section, table

_RECALL = Axis("recall", 0, 1)


class LshFindings(NamedTuple):
    scores: list[Score]
    recall: float

    def quoted_ids(self) -> list[list[str]]:
        return []

    def html(self, texts: object) -> str:
        return _report(*self)


def _report(scores: list[Score], recall: float) -> str:
    best = cheapest(scores, recall)
    shown = best or max(scores, key=lambda score: score.found.sum())
    if len(scores) == 1:
        outcome = "It reaches" if best else "It does not reach"
    else:
        outcome = "It is the cheapest that reaches" if best else "It finds most, but none reaches"
    return page(
        "LSH settings",
        f"{shown.banding}: {shown.found.sum():,} of {shown.total.sum():,} true pairs found in "
        f"{shown.comparisons:,} comparisons. {outcome} a recall of {recall}.",
        _recall_by_similarity(shown),
        _recall_by_cost(scores, shown),
        _block_sizes(shown),
    )


def _recall_by_similarity(score: Score) -> Html:
    similarities = np.linspace(0, 1, 101)
    curve = [
        (a, b, "") for a, b in zip(similarities, score.banding.recall(similarities), strict=True)
    ]
    points, rows = [], []
    for tenth in np.flatnonzero(score.total):
        found, total = int(score.found[tenth]), int(score.total[tenth])
        points.append((score.similarity[tenth] / total, found / total, f"{found:,} of {total:,}"))
        rows.append(
            (f"{tenth / 10:.1f}", found / total, found, total, ratio(score.expected[tenth], total))
        )
    theory, measured = Series("theory", GREY, curve, is_line=True), Series("measured", BLUE, points)
    return section(
        "Recall by similarity",
        "Each point is a tenth of Jaccard, drawn at the mean similarity of its true pairs.",
        plot(Axis("Jaccard similarity", 0, 1), _RECALL, theory, measured),
        table(("Jaccard from", "Recall", "Found", "Total", "Predicted"), rows),
    )


def _recall_by_cost(scores: list[Score], shown: Score) -> Html:
    def series(name: str, colour: str, chosen: list[Score]) -> Series:
        points = [(each.comparisons, each.recall or 0, str(each.banding)) for each in chosen]
        return Series(name if points else "", colour, points)

    others = [score for score in scores if score is not shown]
    return section(
        "Recall against comparisons",
        "A point is a setting, and names it when hovered over. Higher and further left is better.",
        plot(
            Axis.of_counts("comparisons", [score.comparisons for score in scores]),
            _RECALL,
            series("plain", GREY, [score for score in others if not score.banding.shifted]),
            series("shifted", BLUE, [score for score in others if score.banding.shifted]),
            series(str(shown.banding), ORANGE, [shown]),
        ),
    )


def _block_sizes(score: Score) -> Html:
    doublings = np.log2(score.block_sizes).astype(np.int64)
    rows = [
        (f"{1 << power:,} to {(2 << power) - 1:,}" if power else "1", int(blocks))
        for power, blocks in enumerate(np.bincount(doublings, score.block_counts))
    ]
    return section(
        "Block sizes",
        "How many blocks hold so many sets, on a logarithmic scale.",
        bars("blocks by size", rows, logarithmic=True),
    )
