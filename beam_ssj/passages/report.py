"""The report of `passages`: how much was cut, and the passages that account for most of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from beam_ssj.fields.marked_text import viewed_text
from beam_ssj.reports.page import joined, page, section, table, tag
from beam_ssj.rows import ready_text

_SHOWN_PASSAGES, _SHOWN_CHARACTERS = 25, 600
_SUMMED = "cuts", "characters"


def by_passage(cuts: pa.Table) -> pa.Table:
    """Adds up the cuts and characters of the rows with one hash, and keeps the earliest of them."""
    cuts = cuts.sort_by([(name, "ascending") for name in ("hash", "record_position", "start")])
    firsts = np.unique(cuts["hash"].to_numpy(), return_index=True)[1]
    passages = cuts.drop_columns(list(_SUMMED)).take(firsts)
    for name in _SUMMED:
        passages = passages.append_column(name, [np.add.reduceat(cuts[name].to_numpy(), firsts)])
    return passages


@dataclass(frozen=True)
class PassageFindings:
    """What `WriteReport` shows. A passage is given by the id, start and end of its first cut."""

    cuts: int
    characters: int
    largest: list[dict[str, Any]]

    @classmethod
    def of(cls, passages: pa.Table) -> Self:
        """Takes the result of `by_passage`."""
        order = [
            ("characters", "descending"),
            ("record_position", "ascending"),
            ("start", "ascending"),
        ]
        cuts, characters = (int(passages[name].to_numpy().sum()) for name in _SUMMED)
        return cls(cuts, characters, passages.sort_by(order)[:_SHOWN_PASSAGES].to_pylist())

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        """Takes findings that have no passage in common."""
        parts = list(parts)
        largest = [passage for part in parts for passage in part.largest]
        largest.sort(key=lambda each: (-each["characters"], each["record_position"], each["start"]))
        cuts, characters = (sum(getattr(part, name) for part in parts) for name in _SUMMED)
        return cls(cuts, characters, largest[:_SHOWN_PASSAGES])

    def quoted_ids(self) -> Sequence[Sequence[str]]:
        return [sorted({passage["id"] for passage in self.largest})]

    def html(self, texts: Sequence[Mapping[str, str]]) -> str:
        rows = [
            (each["cuts"], each["characters"], _quote(each, texts[0].get(each["id"], "")))
            for each in self.largest
        ]
        largest = section(
            "The passages that account for most characters",
            "If some of these should have stayed, raise min_words.",
            table(("Cuts", "Characters", "Passage"), rows),
        )
        lead = f"Cuts: {self.cuts:,}. Characters cut: {self.characters:,}."
        return page("Repeated passages", lead, *([largest] if rows else []))


def _quote(passage: dict[str, Any], document: str) -> str:
    text = document[passage["start"] : passage["end"]]
    shown = viewed_text(ready_text([text[:_SHOWN_CHARACTERS]]), "text")  # it may span entries
    more = " …" * (len(text) > _SHOWN_CHARACTERS)
    return joined([tag("small", f"as in {passage['id']}"), tag("div", shown + more, class_="text")])
