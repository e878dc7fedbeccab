"""Paragraphs, sentences and tokens, cut where WikiWho cuts them so that results compare."""

import re
from collections.abc import Iterator

_PARAGRAPH_END = re.compile(r"\n\n|(?=<table>|<tr>|\{\||\|-\n)|(?<=</table>)|(?<=</tr>)|(?<=\|\})")
_MAY_END_PARAGRAPH = re.compile(r"\n\n|</?t(?:able|r)>|\{\||\|\}|\|-\n")
_CUT = "\0"
_SENTENCE_END = re.compile(r"(?:(?<=[^\s.=]{3}\.)|(?<=[;?!:])) ")
_CUT_BEFORE, _CUT_AFTER = ("<!--", "<ref"), ("\n", "\t", "-->", "/ref>")
# Bounded, or many "http" on a line without an address would take quadratic time.
_ADDRESS = re.compile(r"(http.{0,200}?://[^ |<>\n]{0,4000}+[ |<>\n])")
_SYMBOLS = re.escape(
    ".,;:?!-_/\\()[]{}*#@&=+%~$^<>\"'`|´¸˛’”«»–—¯§‖¦⟨⟩÷×′″‴¡¿©℗®℠™"
    "¤₳฿₵¢₡₢₫₯֏₠€ƒ₣₲₴₭₺₾ℳ₥₦₧₱₰£៛₽₹₨₪৳₸₮₩¥"
)
_TOKEN = re.compile(rf"[^ \n{_SYMBOLS}]+|\[\[|\]\]|\{{\{{|\}}\}}|<!--|-->|[{_SYMBOLS}]")


def paragraphs_of(text: str) -> list[str]:
    """In lower case. Tables and their rows are paragraphs too."""
    text = text.lower().replace("\r\n", "\n").replace("\r", "\n")
    parts = _PARAGRAPH_END.split(text) if _MAY_END_PARAGRAPH.search(text) else [text]
    return list(filter(None, map(str.strip, parts)))


def sentences_of(paragraph: str) -> Iterator[str]:
    """Comments, footnotes and addresses are sentences too."""
    marked = _SENTENCE_END.sub(_CUT, paragraph)
    for each in _CUT_BEFORE:
        marked = marked.replace(each, _CUT + each)
    for each in _CUT_AFTER:
        marked = marked.replace(each, each + _CUT)
    if "://" in marked:
        marked = _CUT.join(_ADDRESS.split(marked))
    return filter(None, map(str.strip, marked.split(_CUT)))


def tokens_of(sentence: str) -> list[str]:
    return _TOKEN.findall(sentence)
