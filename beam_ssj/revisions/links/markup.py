"""The markup that hides links, breaks them, or is not shown in their anchors."""

import re

from beam_ssj.io.formats.entities import decode_entities

# Stands where a tag was. No title or trail holds it, so it breaks both, and it is not shown.
BREAK = "\x7f"

_SHOWN_AS_WRITTEN = ("nowiki", "math", "chem", "ce")
_NOT_WIKITEXT = (
    *_SHOWN_AS_WRITTEN,
    *("pre", "syntaxhighlight", "source", "score", "timeline", "hiero", "graph", "templatedata"),
    *("mapframe", "maplink", "inputbox", "categorytree", "charinsert", "includeonly"),
)
_OPENING = re.compile(
    rf"<(?:!--|({'|'.join(_NOT_WIKITEXT)})(?:\s[^<>]*|/)?>|/?(noinclude|onlyinclude)\s*/?>)",
    re.IGNORECASE | re.ASCII,
)
_CLOSING = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in _NOT_WIKITEXT} | {
    "!--": re.compile(r"-->|\Z"),
    "includeonly": re.compile(r"</includeonly\s*>|\Z", re.IGNORECASE),
}
_ESCAPES = {ord(each): f"&#{ord(each)};" for each in "[]{}|<>'=\n"}

_NOTE = re.compile(r"<ref(?:\s[^<>]*)?(?<!/)>((?:[^<]++|<(?!/?ref\b))*+)</ref\s*>", re.IGNORECASE)
_BLOCKS = "br|hr|p|div|center|blockquote|h[1-6]|[oud]l|li|d[td]|table|caption|t[rdh]|poem|gallery"
_INLINE = (
    "[bisuq]|bd[io]|del|ins|font|big|small|su[bp]|cite|code|em|strike|strong|tt|var|ruby|r[bpt]|rtc"
    "|span|abbr|dfn|kbd|samp|data|time|mark|wbr|ref|references|section|templatestyles"
)
_TAG = re.compile(rf"</?(?:({_BLOCKS})|{_INLINE})(?:[\s/][^<>]*)?>", re.IGNORECASE | re.ASCII)
_QUOTES = re.compile("(''+)")
_ITALIC, _BOLD, _BOTH = 2, 3, 5


def without_hidden(text: str) -> str:
    """Removes comments, code and the like, which can hide links many lines away."""
    parts, done, position, unclosed = [], 0, 0, set()
    while opening := _OPENING.search(text, position):
        name, position = (opening[1] or opening[2] or "!--").lower(), opening.end()
        content = ""
        if not opening[2] and not opening[0].endswith("/>"):
            closing = None if name in unclosed else _CLOSING[name].search(text, position)
            if closing is None:  # then the tag is plain text
                unclosed.add(name)
                continue
            content, position = text[position : closing.start()], closing.end()
        parts.append(text[done : opening.start()])
        if name in _SHOWN_AS_WRITTEN:
            parts += BREAK, content.translate(_ESCAPES), BREAK
        elif name != "!--" and "include" not in name:
            parts.append(BREAK)
        done = position
    return "".join([*parts, text[done:]])


def running_texts(paragraph: str) -> list[str]:
    """Returns the paragraph and each footnote apart, without HTML tags. No link spans two."""
    if "<" not in paragraph:
        return [paragraph]
    parts = _NOTE.split(paragraph)
    texts = BREAK.join(parts[::2]), *parts[1::2]
    return [_TAG.sub(lambda tag: f"{BREAK} " if tag[1] else BREAK, text) for text in texts]


def without_emphasis(label: str) -> str:
    parts = _QUOTES.split(label)
    if len(parts) == 1:
        return label
    texts, marks = parts[::2], []
    for index, run in enumerate(map(len, parts[1::2])):
        marks.append(_BOLD if run == _BOLD + 1 else min(run, _BOTH))
        texts[index] += "'" * (run - marks[-1])
    italics, bolds = (marks.count(kind) + marks.count(_BOTH) for kind in (_ITALIC, _BOLD))
    if italics % 2 and bolds % 2 and _BOLD in marks:
        # Both are left open, so one ''' is an apostrophe and italics, as in l'''amour''.
        candidates = (index for index, mark in enumerate(marks) if mark == _BOLD)
        texts[min(candidates, key=lambda index: _unlikeliness(texts[index]))] += "'"
    return "".join(texts)


def _unlikeliness(before: str) -> int:
    """Ranks where an apostrophe is likely: after a one-letter word, any word, then a space."""
    return 2 if before.endswith(" ") else 0 if before[-2:-1] == " " else 1


def as_read(text: str) -> str:
    return " ".join(decode_entities(text).replace(BREAK, "").split())
