"""The report of `join` and `dedup`."""

import difflib
import re
from typing import Any, NamedTuple

from beam_ssj.join.measures import Similarity
from beam_ssj.reports.charts import bars
from beam_ssj.reports.page import Html, joined, page, section, table, tag
from beam_ssj.rows import READY_TOKEN

# Scripts without spaces are compared character by character.
_PIECE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]{1,80}\s*|\W\s*")
_MOST_PIECES = 2000
_CONTEXT = 14
_OPENING = 160


class Findings(NamedTuple):
    similarity: Similarity
    funnel: list[tuple[str, int]]
    histogram: list[tuple[str, int]]
    clusters: list[dict[str, Any]] | None  # cluster and size; None for two collections
    borderline: list[dict[str, Any]]  # left, right and similarity
    others: list[dict[str, Any]]
    texts: list[dict[str, str]]  # by side and id


def pairs_report(found: Findings, title: str) -> str:
    sections = [
        section(
            "From all pairs to matches",
            "How many pairs each stage leaves, on a logarithmic scale.",
            bars("pairs by stage", found.funnel, logarithmic=True),
        ),
        section("Similarities", "Matches by similarity.", bars("matches", found.histogram)),
    ]
    if found.clusters is not None:
        rows = [
            (row["cluster"], row["size"], _opening(found.texts[0][row["cluster"]]))
            for row in found.clusters
        ]
        explanation = "A cluster is all that a chain of matches connects."
        sections.append(
            section("Largest clusters", explanation, table(("Id", "Size", "Text"), rows))
        )
    for heading, explanation, pairs in [
        ("Nearest the threshold", "If these are not alike, raise the threshold.", found.borderline),
        ("Other matches", "A sample, with the differences marked.", found.others),
    ]:
        if pairs:
            rows = [_side_by_side(pair, found.texts) for pair in pairs]
            sections.append(
                section(heading, explanation, table(("Similarity", "Left", "Right"), rows))
            )
    return page(title, f"{found.funnel[-1][1]:,} matches at {found.similarity}.", *sections)


def _readable(text: str) -> str:
    return text.replace(READY_TOKEN, " ").strip()


def _opening(text: str) -> str:
    return _readable(text)[:_OPENING] + "…" * (len(text) > _OPENING)


def _side_by_side(pair: dict[str, Any], texts: list[dict[str, str]]) -> tuple[Any, ...]:
    ids = pair["left"], pair["right"]
    whole = [_PIECE.findall(_readable(text)) for text in (texts[0][ids[0]], texts[-1][ids[1]])]
    pieces = [side[:_MOST_PIECES] for side in whole]
    left, right = ([piece.strip().casefold() for piece in side] for side in pieces)
    shown: list[list[object]] = [[], []]
    for kind, *bounds in difflib.SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
        for side in 0, 1:
            run = pieces[side][bounds[2 * side] : bounds[2 * side + 1]]
            if len(run) > 3 * _CONTEXT:
                run = [*run[:_CONTEXT], " … ", *run[-_CONTEXT:]]
            if run:
                shown[side].append(joined(run) if kind == "equal" else tag("mark", *run))
    cells: list[Html] = [
        joined(
            [
                tag("small", ids[side]),
                tag("div", *shown[side], " …" * (len(whole[side]) > _MOST_PIECES), class_="text"),
            ]
        )
        for side in (0, 1)
    ]
    return pair["similarity"], *cells
