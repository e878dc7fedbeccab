"""Gathers the history of a fragmented page.

A page is fragmented if the input has its <page> more than once, or repeats one of its revisions.
Each range compresses what it holds of the page, and a shuffle brings those fragments together.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa

from beam_ssj.native.batching import Batcher
from beam_ssj.revisions.rows import SourceRevision
from beam_ssj.revisions.sites import Page

_FRAGMENT_BYTES = 8 << 20
_HEADER_BYTES = 500  # about
_OPEN_FRAGMENTS = 4


class Fragment(NamedTuple):
    """Revisions of one page. Successive texts are so alike that together they take little room."""

    order: tuple[str, int, int]  # the file, the range's start, and a number within the range
    name: tuple[str, ...]
    headers: list[tuple[Page, SourceRevision]]  # with b"" for each text
    bounds: list[int]
    texts: bytes


class FragmentWriter:
    """Makes fragments of the revisions that one range holds of fragmented pages."""

    def __init__(self, path: str, start: int) -> None:
        self._range, self._number = (path, start), 0
        self._batcher = Batcher[tuple[Page, SourceRevision]](_FRAGMENT_BYTES)

    def add(self, page: Page, revisions: Iterable[SourceRevision]) -> Iterator[Fragment]:
        for revision in revisions:
            size = _HEADER_BYTES + len(revision.utf8 or b"")
            if batch := self._batcher.add((page, revision), size):
                yield from self._fragments(batch)

    def flush(self) -> Iterator[Fragment]:
        yield from self._fragments(self._batcher.flush())

    def _fragments(self, batch: list[tuple[Page, SourceRevision]]) -> Iterator[Fragment]:
        by_page = defaultdict(list)
        for page, revision in batch:
            by_page[page.name].append((page, revision))
        for name, held in by_page.items():
            texts = [revision.utf8 or b"" for _, revision in held]
            yield Fragment(
                (*self._range, self._number),
                name,
                [(page, _with_text(revision, b"")) for page, revision in held],
                [0, *accumulate(map(len, texts))],
                pa.compress(b"".join(texts), "zstd", asbytes=True),
            )
        self._number += 1


def _with_text(revision: SourceRevision, text: bytes) -> SourceRevision:
    return revision if revision.utf8 is None else revision._replace(utf8=text)


class _Copy(NamedTuple):
    page: Page
    header: SourceRevision
    fragment: int
    place: int


class GatheredPage:
    """Each revision of a page once, under the title that it has in its latest revision.

    Wikis export by time or by id. So if the fragments, read in the order of the files, are in time
    order, that order is kept. Otherwise the revisions are sorted by id.
    """

    def __init__(self, fragments: Iterable[Fragment], counts: Counter[str]) -> None:
        self._fragments = sorted(fragments, key=lambda fragment: fragment.order)
        self.place = self._fragments[0].order[:2]
        by_id: dict[str, _Copy] = {}
        copies = [
            _Copy(page, header, number, index)
            for number, fragment in enumerate(self._fragments)
            for index, (page, header) in enumerate(fragment.headers)
        ]
        for copy in copies:
            known = by_id.get(copy.header.revision_id)
            if known is None or known.header.utf8 is None:
                by_id[copy.header.revision_id] = copy
        counts["repeated_revisions"] += len(copies) - len(by_id)
        times = (copy.header.timestamp for copy in by_id.values())
        is_by_time = all(earlier <= later for earlier, later in pairwise(times))
        self._copies = sorted(by_id.values(), key=_by_time if is_by_time else _by_id)
        self.page = max(reversed(copies), key=_by_time).page

    def revisions(self) -> Iterator[SourceRevision]:
        @functools.lru_cache(_OPEN_FRAGMENTS)
        def texts_of(number: int) -> bytes:
            fragment = self._fragments[number]
            return bytes(pa.decompress(fragment.texts, fragment.bounds[-1], "zstd", asbytes=True))

        for _, header, number, index in self._copies:
            start, stop = self._fragments[number].bounds[index : index + 2]
            text = texts_of(number)[start:stop]
            named = header._replace(title=self.page.title, namespace=self.page.namespace)
            yield _with_text(named, text)


def _by_id(copy: _Copy) -> int:
    return int(copy.header.revision_id)


def _by_time(copy: _Copy) -> tuple[str, int]:
    return copy.header.timestamp, _by_id(copy)
