"""The report of `decontaminate`: the leaked share of each test set, and hits to look at."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from beam_ssj.fields.marked_text import viewed_text
from beam_ssj.reports.page import Html, joined, page, section, table, tag
from beam_ssj.rows import LeakedShare

_SHOWN_ITEMS, _SHOWN_CHARACTERS, _CONTEXT = 15, 500, 80
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_RUN = 4  # words that show where an item lies in a document


def leaked_shares(items: pa.Table) -> list[LeakedShare]:
    """Takes all items, with the number of `documents` that hold each, which is null for none."""
    counts = [("item", "count"), ("documents", "count"), ("is_short", "sum")]
    found = items.group_by("source", use_threads=False).aggregate(counts)
    columns = ["source", *(f"{name}_{function}" for name, function in counts)]
    return sorted(LeakedShare(*row.values()) for row in found.select(columns).to_pylist())


@dataclass(frozen=True)
class LeakFindings:
    """What `WriteReport` shows. Each listed item comes with the document that holds least of it."""

    settings: list[tuple[str, str]]
    shares: list[LeakedShare]
    commonest: list[dict[str, Any]]
    weakest: list[dict[str, Any]]

    @classmethod
    def of(cls, items: pa.Table, settings: list[tuple[str, str]]) -> Self:
        leaked = items.filter(items["documents"].is_valid())
        commonest, weakest = (
            leaked.sort_by([order, ("item", "ascending")])[:_SHOWN_ITEMS].to_pylist()
            for order in (("documents", "descending"), ("coverage", "ascending"))
        )
        return cls(settings, leaked_shares(items), commonest, weakest)

    def quoted_ids(self) -> Sequence[Sequence[str]]:
        return [sorted({hit["id"] for hit in self.commonest + self.weakest})]

    def html(self, texts: Sequence[Mapping[str, str]]) -> str:
        items = sum(share.items for share in self.shares)
        leaked = sum(share.leaked for share in self.shares)
        header = "Test set", "Items", "Leaked", "Too short", "Share"
        rows = [(*share, f"{share.leaked / share.items:.1%}") for share in self.shares]
        hits = [
            section(
                "Items in the most documents",
                "An item that very many documents hold may be a stock phrase, and no leak.",
                _hits_table(self.commonest, "documents", texts[0]),
            ),
            section(
                "The weakest hits",
                "If these are no leaks, raise the threshold. If they all are, try a lower one.",
                _hits_table(self.weakest, "coverage", texts[0]),
            ),
        ]
        return page(
            "Test-set leaks",
            f"{leaked:,} of {items:,} test items occur in the corpus.",
            section("Test sets", "Short items are not searched for.", table(header, rows)),
            *(hits if leaked else ()),
            section("Settings", "What counted as a leak.", table(("Name", "Value"), self.settings)),
        )


def _hits_table(hits: list[dict[str, Any]], figure: str, texts: Mapping[str, str]) -> Html:
    rows = [
        (
            hit[figure],
            _quote(f"{hit['item_id']} in {hit['source']}", _shortened(hit["text"])),
            _quote(hit["id"], _excerpt(texts.get(hit["id"], ""), hit["text"])),
        )
        for hit in hits
    ]
    return table((figure.capitalize(), "Item", "Document"), rows, "pairs")


def _quote(name: str, text: str) -> Html:
    return joined([tag("small", name), tag("div", text, class_="text")])


def _shortened(text: str) -> str:
    return text[:_SHOWN_CHARACTERS] + " …" * (len(text) > _SHOWN_CHARACTERS)


def _excerpt(document: str, item: str) -> str:
    """Quotes the document from shortly before the first run of words that the item has too."""
    document, words = viewed_text(document, "text"), _WORD.findall(item.lower())
    runs = {tuple(words[at : at + _RUN]) for at in range(len(words))}
    last: deque[re.Match[str]] = deque(maxlen=_RUN)
    for word in _WORD.finditer(document):
        last.append(word)
        if len(last) == _RUN and tuple(each[0].lower() for each in last) in runs:
            start = max(0, last[0].start() - _CONTEXT)
            return "… " * (start > 0) + _shortened(document[start:])
    return _shortened(document)
