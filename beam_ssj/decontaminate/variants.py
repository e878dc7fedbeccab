"""The texts by which one test item is searched for.

A document may hold an item without its answer, or with other labels between its options. Either
would break too many of the whole item's n-grams, so each such form is searched for by itself.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_ssj.fields.marked_text import joined_texts, viewed_text
from beam_ssj.rows import READY_TOKEN

ALL_FIELDS, FIRST_FIELD, FIRST_ENTRY = EXTENTS = range(3)

_LETTERS, _DIGITS = "ABCDEFGHIJ", "123456789"
# As in "A. ", "(b)" and "3) ", but not in "1.5". Chinese puts no space around a label.
_LABEL = re.compile(r"(?<![A-Za-z0-9])[(\[（]?([A-Ja-j1-9])[.):\]．、）](?!(?<=\d.)\d)")
_SECOND_LABEL = re.compile(r"[Bb2][.):\]．、）]")  # a much quicker search, which most items fail


class Variant(NamedTuple):
    """One form of an item. Of each extent, the form that the test set has comes first."""

    extent: int  # how much of the item it has: one of EXTENTS
    text: str


def variants_of(fields: Sequence[str]) -> list[Variant]:
    """Gives the variants of the item that has these fields. They include those of its first."""
    extents = {ALL_FIELDS: fields}
    if len(fields) > 1:
        extents[FIRST_FIELD] = fields[:1]
    if len(entries := _entries(fields[0])) > 1:
        extents[FIRST_ENTRY] = entries[:1]
    return [
        Variant(extent, text)
        for extent, some in extents.items()
        for text in dict.fromkeys(_forms(some))
        if text or extent == ALL_FIELDS
    ]


def _entries(field: str) -> list[str]:
    """Gives the entries of a field that holds a list, and otherwise none."""
    return field.split(READY_TOKEN)[1:]


def _plain(fields: Sequence[str]) -> str:
    return viewed_text(joined_texts(fields), "text")


def _forms(fields: Sequence[str]) -> Iterator[str]:
    yield (text := _plain(fields))
    yield viewed_text(joined_texts(fields), "content")  # a chat without its system messages
    for stem, options in _stems_and_options(fields, text):
        yield _plain([*stem, *options])
        for labels in _LETTERS, _DIGITS:
            labelled = [f"{label}. {each}" for label, each in zip(labels, options, strict=False)]
            yield _plain([*stem, *labelled, *options[len(labels) :]])


def _stems_and_options(
    fields: Sequence[str], text: str
) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """Guesses where an item's options are. A wrong guess gives a form that no document holds."""
    if _SECOND_LABEL.search(text) and len(parts := _split_at_labels(text)) > 2:
        yield parts[:1], parts[1:]
    lists = [at for at, field in enumerate(fields) if len(_entries(field)) > 1]
    for at in lists:
        yield fields[:at], _entries(fields[at])
    if not lists:
        # Options may have a field each, after a question and perhaps its context, or a line each.
        parts = list(fields) if len(fields) > 1 else list(filter(str.strip, text.splitlines()))
        for first in (1, 2) if len(fields) > 1 else (1,):
            if 2 <= len(parts) - first <= len(_LETTERS):
                yield parts[:first], parts[first:]


def _split_at_labels(text: str) -> list[str]:
    """Cuts out the longest series of labels, such as A, B, C, and gives the texts around them."""
    found: list[list[re.Match[str]]] = [[]]
    open_series: dict[str, list[re.Match[str]]] = {}  # by the label that each waits for
    for match in _LABEL.finditer(text):
        if match[1] in "Aa1":
            found.append(series := [])
        elif not (series := open_series.pop(match[1], [])):
            continue
        series.append(match)
        open_series[chr(ord(match[1]) + 1)] = series
    edges = [0, *(edge for match in max(found, key=len) for edge in match.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
