"""The report of `join`, `cluster` and `dedup`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beam_ssj.join.measures import Similarity
from beam_ssj.reports.charts import bars
from beam_ssj.reports.differences import pair_cells
from beam_ssj.reports.page import Html, page, section, table, tag

Pair = dict[str, Any]  # left, right and similarity or, for a cluster, size
_FILES_IN_SIGHT, _MOST_FILES = 10, 200


class JoinFindings(NamedTuple):
    similarity: Similarity
    settings: list[tuple[str, str]]
    two_sided: bool
    funnel: list[tuple[str, int]]
    histogram: list[tuple[str, int]]
    clusters: list[Pair]  # two members of each
    borderline: list[Pair]
    others: list[Pair]
    by_file: list[tuple[str, int, int]] | None = None  # of a deduplication: read, and removed

    def quoted_ids(self) -> list[list[str]]:
        pairs = self.clusters + self.borderline + self.others
        left, right = ([pair[side] for pair in pairs] for side in ("left", "right"))
        return [left, right] if self.two_sided else [left + right]

    def html(self, texts: Sequence[Mapping[str, str]]) -> str:
        sections = [
            *([] if self.by_file is None else [_by_file(self.by_file)]),
            section("Settings", "", table(("Setting", "Value"), self.settings)),
            section(
                "From all pairs to matches",
                "How many pairs each stage leaves, on a logarithmic scale.",
                bars("pairs by stage", self.funnel, logarithmic=True),
            ),
            section("Similarities", "Matches by similarity.", bars("matches", self.histogram)),
        ]
        for heading, explanation, figure, pairs in [
            (
                "Largest clusters",
                "All that a chain of matches connects, by two of its members.",
                "size",
                self.clusters,
            ),
            (
                "Nearest the threshold",
                "If these are not alike, raise the threshold.",
                "similarity",
                self.borderline,
            ),
            (
                "Other matches",
                "A sample, with the first differences marked.",
                "similarity",
                self.others,
            ),
        ]:
            if pairs:
                rows = [(pair[figure], *_cells(pair, texts)) for pair in pairs]
                sections.append(
                    section(
                        heading,
                        explanation,
                        table((figure.title(), "Left", "Right"), rows, "pairs"),
                    )
                )
        found = self.funnel[-1][1]
        matches = f"{found:,} {'match' if found == 1 else 'matches'} at {self.similarity}."
        if self.by_file is None:
            return page("Similar pairs", matches, *sections)
        read, removed = (sum(row[at] for row in self.by_file) for at in (1, 2))  # type: ignore[misc]
        outcome = f"Of {read:,} documents, {read - removed:,} were kept and {removed:,} removed."
        return page("Duplicates", f"{outcome} {matches}", *sections)


def _by_file(files: list[tuple[str, int, int]]) -> Html:
    folder = files[0][0].rpartition("/")[0] + "/" if len(files) > 1 and files[0][0] else ""
    while folder and not all(name and name.startswith(folder) for name, _, _ in files):
        folder = folder[: folder.rfind("/", 0, -1) + 1]
    files = [(name and name.removeprefix(folder), read, gone) for name, read, gone in files]
    files.sort(key=lambda row: (-row[2], row[0]))
    if rest := files[_MOST_FILES:]:
        others = (
            f"{len(rest):,} more files",
            sum(row[1] for row in rest),
            sum(row[2] for row in rest),
        )
        files = [*files[:_MOST_FILES], others]
    rows = [
        (name or "all rows", read, read - gone, gone, f"{gone / read:.1%}")
        for name, read, gone in files
    ]
    header = "Input", "Read", "Kept", "Removed", "Share"
    tables = [table(header, rows[:_FILES_IN_SIGHT])]
    if folded := rows[_FILES_IN_SIGHT:]:
        tables.append(tag("details", tag("summary", "The other files"), table(header, folded)))
    where = f" in {folder}" if folder else ""
    return section("Kept and removed", f"By input file{where}, most removals first.", *tables)


def _cells(pair: Pair, texts: Sequence[Mapping[str, str]]) -> list[Html]:
    ids = pair["left"], pair["right"]
    return pair_cells(ids, texts[0][ids[0]], texts[-1][ids[1]])
