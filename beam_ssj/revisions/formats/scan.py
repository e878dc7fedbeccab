"""Scans each range of a dump before it is parsed, looking only at tags and ids.

The scans tell each range the page that it starts in, and which of its pages are fragmented.
A page tag is a <page>, a </page>, or damage, which also ends a page.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array, are_among
from beam_ssj.revisions.formats.dump_ranges import (
    DumpRange,
    read_export,
    sections_of,
    with_recompressed_blocks,
    without_large_blocks,
)
from beam_ssj.revisions.mediawiki import Export, Malformed
from beam_ssj.revisions.sections import DAMAGE, Section
from beam_ssj.revisions.sites import key_of

_PAGE_TAGS_NEEDED = 3  # enough to tell the open page and the last whole one
_PAGE_ID = re.compile(rb"<page>\s*<title>[^<]+</title>\s*(?:<ns>[^<]*</ns>\s*)?<id>([1-9]\d*)</id>")
_REVISION_ID = re.compile(rb"<id>\s*0*(\d+)")

RangeName = tuple[str, int]  # the file's path, and the range's start


class RangeScan(NamedTuple):
    """What the scan of one range found.

    `pages` groups the keys of its pages by export, since dumps may be joined end to end. The first
    group has no <mediawiki> section, because its export began before the range.
    """

    range: RangeName
    export: Export | None
    page_tags: tuple[Section, ...]  # the last ones
    pages: list[tuple[Section | None, Array]]  # ids as keys; twice where a revision repeats
    leading: list[bytes]  # the ids of the revisions before the first page_tag
    trailing: list[bytes]  # and of those after the last


class Context(NamedTuple):
    """The sections that a reader would have met last, had it begun at the start of the file."""

    range: RangeName
    before: tuple[Section, ...]


class PageKeys(NamedTuple):
    """The keys of the pages that begin in a range, and of the one that continues into it."""

    range: RangeName
    begun: Array
    continued: Array


class Fragmented(NamedTuple):
    """The keys of a range's pages that were begun more than once."""

    range: RangeName
    keys: list[int]


def scan(part: DumpRange, allows_stubs: bool = True) -> tuple[DumpRange, RangeScan]:
    """Returns the range, with any bz2 blocks that are worth keeping, and what it holds."""
    with suppress(Malformed):  # reading the range will say why
        export = part.export or read_export(part.file)
        if allows_stubs or not export.is_stub_dump:
            part = with_recompressed_blocks(part._replace(export=export))
            return without_large_blocks(part), _scanned(part, export)
    return part, RangeScan(part.name, None, (), [], [], [])


def _scanned(part: DumpRange, export: Export) -> RangeScan:
    page_tags: tuple[Section, ...] = ()
    keys: list[int] = []
    pages: list[tuple[Section | None, list[int]]] = [(None, keys)]
    leading: list[bytes] = []
    revisions, key = leading, None
    for section in sections_of(part, export, with_texts=False):
        if not section.is_own:
            break
        if section.name == "revision":
            if found := _REVISION_ID.search(section.content or b""):
                revisions.append(found[1])
        elif section.name == "mediawiki":
            pages.append((section, keys := []))
        elif section.name in ("page", "/page", DAMAGE):
            if key is not None and _repeats(revisions):
                keys.append(key)
            page_tags, revisions = (*page_tags, section)[-_PAGE_TAGS_NEEDED:], []
            if (key := _page_key(section, export)) is not None:
                keys.append(key)
    if key is not None and _repeats(revisions):
        keys.append(key)
    listed = [(start, np.array(each, np.int64)) for start, each in pages]
    return RangeScan(part.name, export, page_tags, listed, leading, revisions if page_tags else [])


def _repeats(ids: list[bytes]) -> bool:
    return len(set(ids)) < len(ids)


def _page_key(section: Section, export: Export) -> int | None:
    if section.name != "page" or section.content is None:
        return None
    if usual := _PAGE_ID.match(section.content):
        return key_of(usual[1].decode())
    try:
        return key_of(export.page(section.content).id)
    except Malformed:
        return None


def follow_file(scans: Iterable[RangeScan]) -> Iterator[tuple[Context, PageKeys]]:
    """Goes through the ranges of each file in order, carrying on what is open between them."""
    for seen in sorted(scans, key=lambda each: each.range):
        if seen.range[1] == 0:
            start: tuple[Section, ...] = ()
            page_tags: tuple[Section, ...] = ()
            export, open_page, revisions = seen.export, np.empty(0, np.int64), set[bytes]()
        context, known = Context(seen.range, start + page_tags), len(revisions)
        revisions.update(seen.leading)
        begun = [open_page if len(revisions) < known + len(seen.leading) else open_page[:0]]
        for section, keys in seen.pages if export else ():
            assert export is not None
            if section:
                start = (section,)
                with suppress(Malformed):
                    export = export.with_site(section.content or b"")
            begun.append(keys ^ export.site.key)
        listed = PageKeys(seen.range, np.concatenate(begun), open_page)
        yield context, listed
        if seen.page_tags:
            page_tags = (*page_tags, *seen.page_tags)[-_PAGE_TAGS_NEEDED:]
            revisions = set(seen.trailing)
            open_page = listed.begun[-1:] if page_tags[-1].name == "page" else open_page[:0]


def repeated_keys(begun: Iterable[Array]) -> Array:
    keys = np.sort(np.concatenate(list(begun)))
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def fragmented_pages(page_keys: Iterable[PageKeys]) -> Iterator[Fragmented]:
    """Finds the fragmented pages among some keys, given every range's list of those keys."""
    page_keys = list(page_keys)
    repeated = repeated_keys(listed.begun for listed in page_keys)
    for listed in page_keys if len(repeated) else ():
        held = np.union1d(listed.begun, listed.continued)
        if keys := held[are_among(held, repeated)].tolist():
            yield Fragmented(listed.range, keys)


def with_context(
    parts: list[DumpRange], contexts: list[Context], fragmented: list[Fragmented]
) -> Iterator[DumpRange]:
    """Adds to each range what the scans of the other ranges have found out about it."""
    before = dict(contexts)
    for part in parts:
        keys = (key for each in fragmented if each.range == part.name for key in each.keys)
        yield part._replace(before=before[part.name], fragmented=frozenset(keys))
