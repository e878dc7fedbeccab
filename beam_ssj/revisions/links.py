"""When each wikilink appears in a page, and when it disappears."""

import re
from collections.abc import Iterable, Iterator

from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.revisions.edits import Aligner
from beam_ssj.revisions.occurrences import Occurrences
from beam_ssj.revisions.rows import LinkChange, Revision, Step

# A link lies on one line and holds no other, so a caption's links count and its image does not.
_LINK = re.compile(r"\[\[([^\[\]{}<>|\r\n]+)(?:\|((?:(?!\[\[)[^\r\n])*?))?\]\]([a-z]*)")
_UNRENDERED = re.compile(r"<(?:!--|(nowiki|pre)(?:\s[^<>]*)?(?<!/)>)", re.IGNORECASE | re.ASCII)
_CLOSING = {
    "": re.compile(r"-->|\Z"),
    **{name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in ("nowiki", "pre")},
}


def links_in(text: str) -> list[tuple[str, str]]:
    """The target and anchor of each link."""
    links = []
    for written, label, trail in _LINK.findall(text):
        written = decode_entities(written).strip().removeprefix(":")
        target = " ".join(written.partition("#")[0].replace("_", " ").split())
        if target and "://" not in target:
            anchor = " ".join((decode_entities(label) or written).split()) + trail
            links.append((_capitalized(target), anchor))
    return links


def _capitalized(title: str) -> str:
    first = title[0].upper()
    return first + title[1:] if len(first) == 1 else title


def _rendered(revision: Revision | None) -> bytes:
    """The text without comments, nowiki and pre, which can hide links many lines away."""
    text = revision.text or "" if revision else ""
    parts, done, position, unclosed = [], 0, 0, set()
    while opening := _UNRENDERED.search(text, position):
        name, position = (opening[1] or "").lower(), opening.end()
        if name in unclosed:
            continue
        closing = _CLOSING[name].search(text, position)
        if closing is None:  # then the tag is plain text
            unclosed.add(name)
            continue
        parts.append(text[done : opening.start()])
        done = position = closing.end()
    return "".join([*parts, text[done:]]).encode()


def link_changes(steps: Iterable[Step]) -> Iterator[LinkChange]:
    """The changes in consecutive steps of one page. Only changed lines are searched for links."""
    old, present = b"", None
    for base, revision in steps:
        if revision.text is None:
            continue
        if present is None:
            old = _rendered(base)
            present = Occurrences(links_in(old.decode()))
        new = _rendered(revision)
        edits = Aligner().lines(old, new)
        gone, appeared = present.change(
            links_in(b"\n".join(edit.deleted for edit in edits).decode()),
            links_in(b"\n".join(edit.inserted for edit in edits).decode()),
        )
        page = revision.page_id, revision.title, revision.namespace
        for change, links in ("removed", gone), ("added", appeared):
            for link in sorted(links):
                yield LinkChange(revision.timestamp, *page, revision.revision_id, change, *link)
        old = new
