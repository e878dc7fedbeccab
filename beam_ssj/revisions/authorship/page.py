"""What a page's whole history says about its latest text, its revisions and its contributors."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

from mmh3 import mmh3_x64_128_digest as digest_of

from beam_ssj.revisions.authorship.tracker import Change, Paragraph, Tracker, tokens_in
from beam_ssj.revisions.rows import (
    AuthoredToken,
    ContributorShare,
    RevisionEffect,
    SourceRevision,
)

RADIUS = 15
MAX_HELD_BYTES = 1 << 30
_REVISION_BYTES = 600  # about


class TooLong(Exception):
    """The page's history of tokens is past the limit."""


class _Edit(NamedTuple):
    revision_id: str
    contributor: str | None
    timestamp: str
    change: Change | None  # None if its text is hidden
    digest: bytes | None  # None if its text is hidden or blank


class PageAuthors:
    def __init__(self, revisions: Iterable[SourceRevision]) -> None:
        tracker, latest, latest_time = Tracker(), list[Paragraph](), ""
        self._edits: list[_Edit] = []
        for revision in revisions:
            self._page = revision.page_id, revision.title
            text = revision.utf8 or b""
            change = None if revision.utf8 is None else tracker.advance(text)
            named = revision.revision_id, revision.contributor, revision.timestamp
            self._edits.append(_Edit(*named, change, digest_of(text) if text else None))
            if change and revision.timestamp >= latest_time:
                latest, latest_time = tracker.paragraphs, revision.timestamp
            if tracker.held_bytes + _REVISION_BYTES * len(self._edits) > MAX_HELD_BYTES:
                raise TooLong(
                    f"the history of the page {revision.title!r} is past the limit of "
                    f"{MAX_HELD_BYTES >> 20:,} MiB of tokens at revision {revision.revision_id}"
                )
        added = (edit.change.added if edit.change else 0 for edit in self._edits)
        origins = list(chain.from_iterable(repeat(*each) for each in enumerate(added)))
        self._words = [tracker.words[token] for token in tokens_in(latest)]
        self._origins = [origins[token] for token in tokens_in(latest)]  # as places among the edits

    def tokens(self) -> Iterator[AuthoredToken]:
        for position, (word, origin) in enumerate(zip(self._words, self._origins, strict=True)):
            yield AuthoredToken(self._page[0], position, word, *self._edits[origin][:3])

    def effects(self, radius: int) -> Iterator[RevisionEffect]:
        surviving = Counter(self._origins)
        reverting = reverts([edit.digest for edit in self._edits], radius)
        for place, edit in enumerate(self._edits):
            counts = (*edit.change, surviving[place]) if edit.change else (None,) * 4
            reverted_by = self._edits[reverting[place]].revision_id if place in reverting else None
            yield RevisionEffect._make((*self._page, *edit[:3], *counts, reverted_by))

    def shares(self) -> Iterator[ContributorShare]:
        written = Counter(self._edits[origin].contributor for origin in self._origins)
        for contributor, tokens in written.items():
            yield ContributorShare(*self._page, contributor, tokens, tokens / len(self._origins))


def reverts(digests: list[bytes | None], radius: int) -> dict[int, int]:
    """For the place of each reverted text, that of the first to revert it.

    A text reverts all since the last one like it, if they are at most `radius`.
    """
    last_place: dict[bytes, int] = {}
    standing: list[int] = []
    reverting = {}
    for place, digest in enumerate(digests):
        if digest is not None:
            earlier, last_place[digest] = last_place.get(digest, place), place
            while place - earlier <= radius + 1 and standing and standing[-1] > earlier:
                reverting[standing.pop()] = place
        standing.append(place)
    return reverting
