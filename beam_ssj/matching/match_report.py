"""The report of `match`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beam_ssj.reports.charts import BLUE, ORANGE, Axis, Series, bars, plot
from beam_ssj.reports.differences import pair_cells
from beam_ssj.reports.page import Html, page, section, table
from beam_ssj.rows import GoldScore

RECALL_RANKS = 1, 5, 10

# It has left, right and similarity. A close call also has runner_up and runner_up_similarity.
Pair = dict[str, Any]


class MatchFindings(NamedTuple):
    """Holds what the report and the summary of `match` show."""

    settings: list[tuple[str, str]]
    two_sided: bool
    histogram: list[tuple[str, int]]
    close_calls: list[Pair]
    weakest: list[Pair]
    # With gold pairs:
    score: GoldScore | None = None
    recall_at: Mapping[int, float] = {}
    curve: Sequence[tuple[float, float, float]] = ()  # threshold, precision and recall

    def quoted_ids(self) -> list[list[str]]:
        pairs = self.close_calls + self.weakest
        left, right = ([pair[side] for pair in pairs] for side in ("left", "right"))
        right += [pair["runner_up"] for pair in self.close_calls]
        return [left, right] if self.two_sided else [left + right]

    def html(self, texts: Sequence[Mapping[str, str]]) -> str:
        def row(left: str, right: str, similarity: float, note: str = "") -> list[Any]:
            return [similarity, *pair_cells((left, right + note), texts[0][left], texts[-1][right])]

        calls = []
        for pair in self.close_calls:
            calls.append(row(pair["left"], pair["right"], pair["similarity"], " (chosen)"))
            calls.append(
                row(pair["left"], pair["runner_up"], pair["runner_up_similarity"], " (rival)")
            )
        weakest = [row(pair["left"], pair["right"], pair["similarity"]) for pair in self.weakest]
        doubtful = [
            section(heading, explanation, table(("Similarity", "Left", "Right"), rows, "pairs"))
            for heading, explanation, rows in [
                ("Doubtful: close calls", "Pairs with the least lead over the next best.", calls),
                ("Doubtful: the weakest pairs", "If these differ, set a threshold.", weakest),
            ]
            if rows
        ]
        return page(
            "Matched records",
            f"{sum(count for _, count in self.histogram):,} pairs.",
            section("Settings", "", table(("Setting", "Value"), self.settings)),
            self._against_gold(),
            section("Similarities", "Pairs by similarity.", bars("pairs", self.histogram)),
            *doubtful,
        )

    def _against_gold(self) -> Html:
        title = "Precision and recall"
        if (score := self.score) is None:
            return section(title, "Give --gold, a file of the right pairs, for their curve.")
        points = [(recall, precision, f"from {least:g}") for least, precision, recall in self.curve]
        best = score.best_recall, score.best_precision, f"from {score.best_threshold:g}"
        rows = [("all", *score[2:7]), (f"from {score.best_threshold:g}", *score[8:13])]
        return section(
            title,
            f"Against {score.gold:,} gold pairs, as the threshold falls.",
            plot(
                Axis("recall", 0, 1),
                Axis("precision", 0, 1),
                Series("", BLUE, points, is_line=True),
                Series("best F1", ORANGE, [best]),
            ),
            table(("Similarity", "Pairs", "Right", "Precision", "Recall", "F1"), rows),
            table(("Among a left record's best", "Recall"), self.recall_at.items()),
        )
