"""A first, quick reading of each range, which looks only at tags and ids.

It tells each range the page that it starts in, and which of its pages lie in several pieces.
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
    unpacked_once,
    without_bulk,
)
from beam_ssj.revisions.mediawiki import Export, Malformed
from beam_ssj.revisions.sections import DAMAGE, Section
from beam_ssj.revisions.sites import key_of

_LANDMARKS_NEEDED = 3  # enough to tell the open page and the last whole one
_PAGE_ID = re.compile(rb"<page>\s*<title>[^<]+</title>\s*(?:<ns>[^<]*</ns>\s*)?<id>([1-9]\d*)</id>")
_REVISION_ID = re.compile(rb"<id>\s*0*(\d+)")

RangeName = tuple[str, int]  # the file's path, and the range's start


class Sighting(NamedTuple):
    """What a range holds. Its pages are listed under the start of their export, if that is here."""

    range: RangeName
    export: Export | None
    landmarks: tuple[Section, ...]  # the last ones
    pages: list[tuple[Section | None, Array]]  # ids as keys; twice where a revision repeats
    leading: list[bytes]  # the ids of the revisions before the first landmark
    trailing: list[bytes]  # and of those after the last


class Context(NamedTuple):
    """What a reader of the range would have met last, had it begun at the start of the file."""

    range: RangeName
    before: tuple[Section, ...]


class Claim(NamedTuple):
    """The keys of pages that a range holds some of."""

    range: RangeName
    begun: Array
    continued: Array


class Scattered(NamedTuple):
    """The keys of a range's pages that were begun more than once."""

    range: RangeName
    keys: list[int]


def survey(part: DumpRange, allows_stubs: bool = True) -> tuple[DumpRange, Sighting]:
    """The range, with any bz2 that is worth keeping unpacked, and what it holds."""
    with suppress(Malformed):  # reading the range will say why
        export = part.export or read_export(part.file)
        if allows_stubs or not export.is_stub_dump:
            part = unpacked_once(part._replace(export=export))
            return without_bulk(part), _sighting(part, export)
    return part, Sighting(part.name, None, (), [], [], [])


def _sighting(part: DumpRange, export: Export) -> Sighting:
    landmarks: tuple[Section, ...] = ()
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
            landmarks, revisions = (*landmarks, section)[-_LANDMARKS_NEEDED:], []
            if (key := _page_key(section, export)) is not None:
                keys.append(key)
    if key is not None and _repeats(revisions):
        keys.append(key)
    listed = [(start, np.array(each, np.int64)) for start, each in pages]
    return Sighting(part.name, export, landmarks, listed, leading, revisions if landmarks else [])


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


def follow_file(sightings: Iterable[Sighting]) -> Iterator[tuple[Context, Claim]]:
    """Goes through the ranges of each file in order, carrying on what is open between them."""
    for seen in sorted(sightings, key=lambda each: each.range):
        if seen.range[1] == 0:
            start: tuple[Section, ...] = ()
            landmarks: tuple[Section, ...] = ()
            export, open_page, revisions = seen.export, np.empty(0, np.int64), set[bytes]()
        context, known = Context(seen.range, start + landmarks), len(revisions)
        revisions.update(seen.leading)
        begun = [open_page if len(revisions) < known + len(seen.leading) else open_page[:0]]
        for section, keys in seen.pages if export else ():
            assert export is not None
            if section:
                start = (section,)
                with suppress(Malformed):
                    export = export.followed_by(section.content or b"")
            begun.append(keys ^ export.site.key)
        claim = Claim(seen.range, np.concatenate(begun), open_page)
        yield context, claim
        if seen.landmarks:
            landmarks = (*landmarks, *seen.landmarks)[-_LANDMARKS_NEEDED:]
            revisions = set(seen.trailing)
            open_page = claim.begun[-1:] if landmarks[-1].name == "page" else open_page[:0]


def repeated_keys(begun: Iterable[Array]) -> Array:
    keys = np.sort(np.concatenate(list(begun)))
    return np.unique(keys[1:][keys[1:] == keys[:-1]])


def scattered_pages(claims: Iterable[Claim]) -> Iterator[Scattered]:
    """Given all claims to some keys."""
    claims = list(claims)
    repeated = repeated_keys(claim.begun for claim in claims)
    for claim in claims if len(repeated) else ():
        held = np.union1d(claim.begun, claim.continued)
        if keys := held[are_among(held, repeated)].tolist():
            yield Scattered(claim.range, keys)


def placed(
    parts: list[DumpRange], contexts: list[Context], scattered: list[Scattered]
) -> Iterator[DumpRange]:
    """The ranges with what the surveys of the others have told them."""
    before = dict(contexts)
    for part in parts:
        keys = (key for each in scattered if each.range == part.name for key in each.keys)
        yield part._replace(before=before[part.name], scattered=frozenset(keys))
