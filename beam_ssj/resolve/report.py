"""The report of `resolve`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beam_ssj.reports.charts import bars
from beam_ssj.reports.differences import side_by_side
from beam_ssj.reports.page import Html, joined, page, section, table, tag
from beam_ssj.resolve.comparison import Level
from beam_ssj.resolve.model import RECORD_LEVELS, Model
from beam_ssj.rows import GoldScore

_SIZES = (1, 1), (2, 2), (3, 3), (4, 5), (6, 10), (11, 20), (21, 100), (101, None)


class DoubtfulPair(NamedTuple):
    """Two records whose probability is near the threshold."""

    ids: tuple[str, str]
    cells: tuple[list[str], list[str]]  # in the order of the model's columns
    probability: float
    is_one_entity: bool
    levels: list[int]
    terms: list[float]  # as `Model.terms` gives them


class ResolveFindings(NamedTuple):
    """What `Resolve` learnt, and where it is least sure."""

    model: Model
    kinds: dict[str, str]  # of the compared columns, in the table's order
    left_out: list[str]  # the other columns
    threshold: float
    sizes: dict[int, int]  # the number of entities with each number of records
    doubtful: list[DoubtfulPair]
    score: GoldScore | None

    def quoted_ids(self) -> list[list[str]]:
        return []

    def html(self, _texts: Sequence[Mapping[str, str]]) -> str:
        records = sum(size * count for size, count in self.sizes.items())
        return page(
            "Entities",
            f"{records:,} records stand for {sum(self.sizes.values()):,} entities, "
            f"at the threshold {self.threshold:g}.",
            self._against_gold(),
            section("Sizes", "Entities by their number of records.", self._sizes()),
            section(
                "Weights",
                "What each level of agreement adds to the log odds of a match. At a sum of 0 the "
                "probability is 0.5, and at 3 it is 0.95. A missing value adds nothing."
                + (f" Not compared: {', '.join(self.left_out)}." if self.left_out else ""),
                self._weights(),
            ),
            self._pairs("Doubtful: in one entity", True),
            self._pairs("Doubtful: kept apart", False),
        )

    def _against_gold(self) -> Html:
        if self.score is None:
            return Html()
        return section(
            "Precision and recall",
            f"Of the pairs within entities, against {self.score.gold:,} gold pairs.",
            table(("Pairs", "Right", "Precision", "Recall", "F1"), [self.score[2:7]]),
        )

    def _sizes(self) -> Html:
        rows = []
        for least, most in _SIZES:
            label = f"{least} to {most}" if most else f"over {least - 1}"
            count = sum(n for size, n in self.sizes.items() if least <= size <= (most or size))
            if least <= max(self.sizes, default=1):
                rows.append((str(least) if least == most else label, count))
        return bars("entities by size", rows)

    def _weights(self) -> Html:
        def listed(levels: Sequence[str], weights: Sequence[float]) -> Html:
            known = sorted((weight, at) for at, weight in enumerate(weights[1:]) if weight)
            parts = [
                f"{levels[at]} {weight:+.1f}".replace(" ", "\xa0") for weight, at in known[::-1]
            ]
            return joined([" · ".join(parts)])

        model, words = self.model, [level.words for level in Level][1:]
        weights = dict(zip(model.columns, model.weights.tolist(), strict=False))
        rows = [
            (
                _noted(name, kind),
                max(weights[name]),
                min(weights[name]),
                listed(words, weights[name]),
            )
            for name, kind in self.kinds.items()
        ]
        whole = model.weights[-1].tolist()
        rows.sort(key=lambda row: row[2] - row[1])
        rows.append(
            (_noted("whole record", "cosine"), max(whole), min(whole), listed(RECORD_LEVELS, whole))
        )
        shown = [(name, _weight(best), _weight(worst), each) for name, best, worst, each in rows]
        return table(("Column", "For", "Against", "By level"), shown)

    def _pairs(self, title: str, is_one_entity: bool) -> Html:
        pairs = [pair for pair in self.doubtful if pair.is_one_entity == is_one_entity]
        if not pairs:
            return Html()
        return section(
            title,
            "Pairs near the threshold, with the weights that add up to their log odds. Their other "
            "records also decide whether two are one entity. --labels corrects any that are wrong.",
            *map(self._pair, pairs),
        )

    def _pair(self, pair: DoubtfulPair) -> Html:
        rows: list[Sequence[object]] = []
        for name in self.kinds:
            at = self.model.columns.index(name)
            one, other = (cells[at] for cells in pair.cells)
            if one or other:
                texts = (tag("div", each, class_="text") for each in side_by_side(one, other))
                rows.append((name, *texts, Level(pair.levels[at]).words, _weight(pair.terms[at])))
        whole, *rest = pair.terms[-3:]
        cosine = f"cosine {RECORD_LEVELS[pair.levels[-1] - 1]}"
        rows.append((tag("em", "whole record"), "", "", cosine, _weight(whole)))
        rows.append((tag("em", "prior"), "", "", "with the first guess", _weight(sum(rest))))
        heading = f"{pair.ids[0]} and {pair.ids[1]}: probability {pair.probability:.2f}"
        header = "Column", "One record", "The other", "Agreement", "Weight"
        return tag("details", tag("summary", heading), table(header, rows, "compared"), open="")


def _noted(name: str, note: str) -> Html:
    return joined([name, tag("div", tag("small", note))])


def _weight(weight: float) -> Html:
    rounded = round(weight, 1)
    return tag(
        "span",
        f"{rounded:+.1f}" if rounded else "0",
        class_="for" if rounded > 0 else "against" if rounded else "",
    )
