"""The report of `dedup` and `cluster`."""

from typing import NamedTuple

from beam_ssj.dedup.boilerplate import Passage
from beam_ssj.reports.charts import bars
from beam_ssj.reports.page import Html, page, section, table, tag
from beam_ssj.reports.pairs import Pair, Texts, pair_sections, quoted_ids, sample_sections

_FILES_IN_SIGHT, _MOST_FILES = 10, 200
_MOST_QUOTED = 600  # characters of a passage


class DuplicateFindings(NamedTuple):
    """In each pair, "left" is a duplicate, and "right" stays in its place or names its cluster."""

    removes: bool  # as `dedup` does, and `cluster` does not
    two_sided: bool
    settings: list[tuple[str, str]]
    by_file: list[tuple[str, int, int]]  # documents, and duplicates among them
    histogram: list[tuple[str, int]]
    clusters: list[Pair]
    lowest: list[Pair]
    others: list[Pair]
    saved: int
    boilerplate: list[Passage]

    def quoted_ids(self) -> list[list[str]]:
        return quoted_ids(self.clusters + self.lowest + self.others, self.two_sided)

    def html(self, texts: Texts) -> str:
        read, gone = (sum(row[at] for row in self.by_file) for at in (1, 2))  # type: ignore[misc]
        if self.removes:
            lead = f"Of {read:,} documents, {read - gone:,} were kept and {gone:,} removed."
            sides, first = ("Removed", "Kept"), "the one that stays"
        else:
            lead = f"Of {read:,} documents, {gone:,} are in the cluster of an earlier one."
            sides, first = ("Member", "First of its cluster"), "the first of its cluster"
        histogram = bars("duplicates", self.histogram)
        return page(
            "Duplicates" if self.removes else "Clusters",
            lead,
            *([_by_file(self.by_file)] if self.removes and read else []),
            section("Settings", "", table(("Setting", "Value"), self.settings)),
            *self._boilerplate(),
            section("Similarities", f"Duplicates by their similarity to {first}.", histogram),
            *pair_sections(
                "Largest clusters", "Two members of each.", self.clusters, texts, "size", sides
            ),
            *sample_sections(self.lowest, self.others, texts, sides),
        )

    def _boilerplate(self) -> list[Html]:
        rows = [
            (
                clusters,
                tag("div", text[:_MOST_QUOTED] + " …" * (len(text) > _MOST_QUOTED), class_="text"),
            )
            for clusters, text in self.boilerplate
        ]
        explanation = (
            "The commonest text that unrelated documents share, as its tokens. Documents that are "
            f"no duplicates because it does not count: {self.saved:,}."
        )
        content = table(("Clusters in the sample", "Text"), rows)
        return [section("Boilerplate", explanation, content)] if rows else []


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
