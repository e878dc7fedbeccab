"""The report of `join`."""

from typing import NamedTuple

from beam_ssj.join.measures import Similarity
from beam_ssj.reports.charts import bars
from beam_ssj.reports.page import page, section, table
from beam_ssj.reports.pairs import Pair, Texts, pair_sections, quoted_ids, sample_sections


class JoinFindings(NamedTuple):
    similarity: Similarity
    settings: list[tuple[str, str]]
    two_sided: bool
    funnel: list[tuple[str, int]]
    histogram: list[tuple[str, int]]
    clusters: list[Pair]  # two members of each
    lowest: list[Pair]
    others: list[Pair]

    def quoted_ids(self) -> list[list[str]]:
        return quoted_ids(self.clusters + self.lowest + self.others, self.two_sided)

    def html(self, texts: Texts) -> str:
        found = self.funnel[-1][1]
        chained = "All that a chain of matches connects, by two of its members."
        return page(
            "Similar pairs",
            f"{found:,} {'match' if found == 1 else 'matches'} at {self.similarity}.",
            section("Settings", "", table(("Setting", "Value"), self.settings)),
            section(
                "From all pairs to matches",
                "How many pairs each stage leaves, on a logarithmic scale.",
                bars("pairs by stage", self.funnel, logarithmic=True),
            ),
            section("Similarities", "Matches by similarity.", bars("matches", self.histogram)),
            *pair_sections("Largest clusters", chained, self.clusters, texts, "size"),
            *sample_sections(self.lowest, self.others, texts),
        )
