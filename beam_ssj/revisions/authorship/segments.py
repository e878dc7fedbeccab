"""Cuts texts into paragraphs, sentences and tokens, where WikiWho does so that results compare.

Scripts without spaces are the exception. They are cut as the tokenizer of the other jobs cuts them.
"""

import re
from collections.abc import Iterator

import numpy as np

from beam_ssj.text.alphabet import alphabet_for
from beam_ssj.text.character_classes import GRAPHEME, MARK, SELECTOR, WORD_OF_ITS_OWN

_BEFORE_PARAGRAPH, _AFTER_PARAGRAPH = ("|-\n", "<table>", "<tr>", "{|"), ("</table>", "</tr>", "|}")
_CUT = "\0"
_FULL_STOP = re.compile(r"\. (?<=[^\s.=]{3}\. )")  # after three letters, so not after an initial
_SENTENCE_CUTS = (
    *((f"{end} ", end + _CUT) for end in ";?!:"),
    *((start, _CUT + start) for start in ("<!--", "<ref")),
    *((end, end + _CUT) for end in ("\n", "\t", "-->", "/ref>", *"。！？；")),
)
# Bounded, or many "http" on a line without an address would take quadratic time.
_ADDRESS = re.compile(r"(http.{0,200}?://[^ |<>\n]{0,4000}+[ |<>\n])")
_SYMBOLS = re.escape(
    ".,;:?!-_/\\()[]{}*#@&=+%~$^<>\"'`|´¸˛’”«»–—¯§‖¦⟨⟩÷×′″‴¡¿©℗®℠™"
    "¤₳฿₵¢₡₢₫₯֏₠€ƒ₣₲₴₭₺₾ℳ₥₦₧₱₰£៛₽₹₨₪৳₸₮₩¥"
    "，。、；：！？（）「」『』《》〈〉【】"
)
_TOKEN = re.compile(rf"[^ \n{_SYMBOLS}]+|\[\[|\]\]|\{{\{{|\}}\}}|<!--|-->|[{_SYMBOLS}]")
_MAY_LACK_SPACES = re.compile("[\u0e00-\u1aff\u2e80-\U0010ffff]")


def paragraphs_of(text: str) -> list[str]:
    """Returns the paragraphs in lower case. Tables and their rows are paragraphs too."""
    text = text.lower().replace("\r\n", "\n").replace("\r", "\n")
    for start in _BEFORE_PARAGRAPH:
        text = text.replace(start, "\n\n" + start)
    for end in _AFTER_PARAGRAPH:
        text = text.replace(end, end + "\n\n")
    return list(filter(None, map(str.strip, text.split("\n\n"))))


def sentences_of(paragraph: str) -> Iterator[str]:
    """Yields the sentences. Comments, footnotes and web addresses are sentences too."""
    marked = _FULL_STOP.sub("." + _CUT, paragraph)
    for written, cut in _SENTENCE_CUTS:
        marked = marked.replace(written, cut)
    if "://" in marked:
        marked = _CUT.join(_ADDRESS.split(marked))
    return filter(None, map(str.strip, marked.split(_CUT)))


def tokens_of(sentence: str) -> list[str]:
    tokens = _TOKEN.findall(sentence)
    if sentence.isascii() or not _MAY_LACK_SPACES.search(sentence):
        return tokens
    return [
        token[slice(*part.span())]
        for token in tokens
        for part in _CHARACTER_OR_RUN.finditer(token.translate(_ROLES))
    ]


class _Roles(dict[int, str]):
    """Maps a code point to "c" if it begins a token, "m" if it is a mark, and otherwise "x"."""

    def __missing__(self, point: int) -> str:
        points = np.arange(256) + (point & ~0xFF)  # one call for many, since each is slow
        roles = {WORD_OF_ITS_OWN: "c", GRAPHEME: "c", MARK: "m", SELECTOR: "m"}
        classes = alphabet_for("words", points).classes[points].tolist()
        self.update(zip(points.tolist(), (roles.get(each, "x") for each in classes), strict=True))
        return self[point]


_ROLES, _CHARACTER_OR_RUN = _Roles(), re.compile("cm*|[^c]+")
