"""Cuts texts into paragraphs and sentences, where WikiWho does so that results compare."""

import re
from collections.abc import Iterator

_PARAGRAPH_CUTS = (
    ("\r\n", "\n"),
    ("\r", "\n"),
    *((start, "\n\n" + start) for start in ("|-\n", "<table>", "<tr>", "{|")),
    *((end, end + "\n\n") for end in ("</table>", "</tr>", "|}")),
)
_CUT = "\0"
_FULL_STOP = re.compile(r"\. (?<=[^\s.=]{3}\. )")  # after three letters, so not after an initial
_SENTENCE_CUTS = (
    *((f"{end} ", end + _CUT) for end in ";?!:"),
    *((start, _CUT + start) for start in ("<!--", "<ref")),
    *((end, end + _CUT) for end in ("\n", "\t", "-->", "/ref>", *"。！？；")),
)
# Bounded, or many "http" on a line without an address would take quadratic time.
_ADDRESS = re.compile(r"(http.{0,200}?://[^ |<>\n]{0,4000}+[ |<>\n])")


def paragraphs_of(text: str) -> list[str]:
    """Returns the paragraphs in lower case. Tables and their rows are paragraphs too."""
    marked = _replaced(text.lower(), _PARAGRAPH_CUTS)
    return list(filter(None, map(str.strip, marked.split("\n\n"))))


def sentences_of(paragraph: str) -> Iterator[str]:
    """Yields the sentences. Comments, footnotes and web addresses are sentences too."""
    marked = _replaced(_FULL_STOP.sub("." + _CUT, paragraph), _SENTENCE_CUTS)
    if "://" in marked:
        marked = _CUT.join(_ADDRESS.split(marked))
    return filter(None, map(str.strip, marked.split(_CUT)))


def _replaced(text: str, replacements: tuple[tuple[str, str], ...]) -> str:
    for old, new in replacements:
        if old[0] in text and old[-1] in text:  # one character is found many times faster
            text = text.replace(old, new)
    return text
