"""Finds the links in a paragraph of wikitext."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from beam_ssj.revisions.links.markup import as_read, running_texts, without_emphasis
from beam_ssj.revisions.links.titles import CATEGORY, FILE, MEDIA, Title, Titles, relative_to
from beam_ssj.revisions.sites import Site

_TARGET = r"([^\x00-\x1f\x7f<>\[\]|{}]++)"
_CLOSED = re.compile(rf"{_TARGET}(?:\|(.+?))?\]\]", re.DOTALL)
_LEFT_OPEN = re.compile(rf"{_TARGET}\|(.*)", re.DOTALL)
_SCHEME = (
    "(?:(?:ftps?|git|gopher|https?|ircs?|mms|nntp|redis|sftp|ssh|svn|telnet|worldwind):)?//"
    "|(?:bitcoin|geo|magnet|mailto|matrix|news|sips?|sms|tel|urn|xmpp):"
)
_ADDRESS = re.compile(_SCHEME, re.IGNORECASE)
_EXTERNAL_LINK = re.compile(rf"\[(?:{_SCHEME})[^\s\[\]]++ *+([^\[\]\n]*+)\]", re.IGNORECASE)
_BAR_OR_BRACES = re.compile(r"\||\{\{|\}\}")
_REMEMBERED_TARGETS = 1 << 14

_titles_of = functools.lru_cache(16)(Titles)


class Link(NamedTuple):
    target: str
    anchor: str


class _Target(NamedTuple):
    title: Title
    shown: str  # if there is no label
    is_embedded: bool  # an image or a category, unless a colon makes it a plain link


class LinkFinder:
    """Finds the links of one page. `parent` is the page's title, if it can have subpages."""

    def __init__(self, site: Site, parent: str | None = None) -> None:
        self._titles, self._parent = _titles_of(site), parent
        self._targets: dict[str, _Target | None] = {}

    def links(self, paragraph: str) -> list[Link]:
        """Returns the links of a paragraph that has been through `without_hidden`."""
        texts = running_texts(paragraph) if "[[" in paragraph else ()
        return [link for text in texts for link in self._links(text.split("[["))]

    def _links(self, pieces: list[str]) -> Iterator[Link]:
        language, free = self._titles.language, pieces[0]
        for index, piece in enumerate(pieces[1:], 1):
            closed, before, free = _CLOSED.match(piece), free, piece
            found = closed or _LEFT_OPEN.match(piece)
            target = found and self._target(found[1])
            if not found or not target:
                continue
            label, end = found[2] or "", found.end()
            if "[" in label and piece.startswith("]", end):  # it closes an external link
                label, end = f"{label}]", end + 1
            if target.is_embedded and target.title.namespace == FILE:
                whole = label if closed else self._with_links(label, pieces, index + 1)
                if whole is not None:
                    caption = as_read(self._caption(whole))
                    yield Link(target.title.full_name, caption or as_read(target.shown))
            elif closed:
                anchor = without_emphasis(label) if label else target.shown
                if not target.is_embedded and target.title.namespace != MEDIA:
                    trail = _matched(language.trail, piece, end)
                    prefix = _matched(language.prefix, before[::-1]) if language.prefix else ""
                    anchor, free = prefix[::-1] + anchor + trail, piece[end + len(trail) :]
                yield Link(target.title.full_name, as_read(anchor))

    def _target(self, written: str) -> _Target | None:
        if written not in self._targets:
            if len(self._targets) == _REMEMBERED_TARGETS:
                self._targets.clear()
            self._targets[written] = self._resolved(unquote(written).lstrip(" "))
        return self._targets[written]

    def _resolved(self, written: str) -> _Target | None:
        target, shown = relative_to(self._parent, written) if self._parent else (written, written)
        title = None if _ADDRESS.match(written) else self._titles.parsed(target)
        if title is None:
            return None
        is_embedded = title.namespace in (FILE, CATEGORY) and not written.startswith(":")
        return _Target(title, shown.removeprefix(":"), is_embedded)

    def _with_links(self, label: str, pieces: list[str], first: int) -> str | None:
        """Returns an image's label with the text of each link in it, or None if it never closes."""
        parts = [label]
        for index in range(first, len(pieces)):
            link, *after = pieces[index].split("]]", 2)
            if not after:
                break
            written, _, shown = link.partition("|")
            target = self._target(written)
            if not (target and target.is_embedded):
                parts.append((shown or (target.shown if target else link)).replace("|", "&#124;"))
            parts.append(after[0])
            if len(after) == 2:
                return "".join(parts)
        return None

    def _caption(self, label: str) -> str:
        """Returns the last part of the label that is not an option, such as thumb or 200px."""
        parts = _outside_templates(_EXTERNAL_LINK.sub(r"\1", label))
        is_option = self._titles.language.image_option.fullmatch
        captions = (part for part in reversed(parts) if not is_option(part.strip()))
        return without_emphasis(next(captions, ""))


def _matched(optional: re.Pattern[str], text: str, start: int = 0) -> str:
    return found[0] if (found := optional.match(text, start)) else ""


def _outside_templates(label: str) -> list[str]:
    """Splits the label at the bars that are not inside a template."""
    parts, start, depth = [], 0, 0
    for found in _BAR_OR_BRACES.finditer(label):
        if found[0] != "|":
            depth = depth + 1 if found[0] == "{{" else max(depth - 1, 0)
        elif not depth:
            parts.append(label[start : found.start()])
            start = found.end()
    return [*parts, label[start:]]
