"""Histories that lie in pieces, packed for a shuffle and then put together."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa

from beam_ssj.revisions.rows import Revision, TextForm, utf8_of
from beam_ssj.revisions.sites import Page

_PARCEL_BYTES = 8 << 20
_HEADER_BYTES = 500  # about
_OPEN_PARCELS = 4


class Parcel(NamedTuple):
    """Revisions of one page. Successive texts are so alike that together they take little room."""

    order: tuple[str, int, int]  # the file, the range's start, and a number within the range
    name: tuple[str, ...]
    headers: list[tuple[Page, Revision]]  # with b"" for each text
    bounds: list[int]
    texts: bytes


class Packer:
    """Makes parcels of the revisions that one range holds of such pages."""

    def __init__(self, path: str, start: int) -> None:
        self._range, self._number, self._size = (path, start), 0, 0
        self._held: dict[tuple[str, ...], list[tuple[Page, Revision]]] = defaultdict(list)

    def add(self, page: Page, revisions: Iterable[Revision]) -> Iterator[Parcel]:
        for revision in revisions:
            self._held[page.name].append((page, revision))
            self._size += _HEADER_BYTES + len(revision.text or "")
            if self._size >= _PARCEL_BYTES:
                yield from self.flush()

    def flush(self) -> Iterator[Parcel]:
        for name, held in self._held.items():
            texts = [utf8_of(revision) for _, revision in held]
            yield Parcel(
                (*self._range, self._number),
                name,
                [(page, _with_text(revision, b"")) for page, revision in held],
                [0, *accumulate(map(len, texts))],
                pa.compress(b"".join(texts), "zstd", asbytes=True),
            )
        self._held.clear()
        self._number, self._size = self._number + 1, 0


def _with_text(revision: Revision, text: str | bytes) -> Revision:
    return revision if revision.text is None else revision._replace(text=text)  # type: ignore[arg-type]


class _Copy(NamedTuple):
    page: Page
    header: Revision
    parcel: int
    place: int


class GatheredPage:
    """Each revision of a page once, under the title that it has in its latest revision.

    Wikis export by time or by id. Pieces that lie in time order stay so, and others go by id.
    """

    def __init__(self, parcels: Iterable[Parcel], counts: Counter[str]) -> None:
        self._parcels = sorted(parcels, key=lambda parcel: parcel.order)
        self.place = self._parcels[0].order[:2]
        by_id: dict[str, _Copy] = {}
        copies = [
            _Copy(page, header, number, index)
            for number, parcel in enumerate(self._parcels)
            for index, (page, header) in enumerate(parcel.headers)
        ]
        for copy in copies:
            known = by_id.get(copy.header.revision_id)
            if known is None or known.header.text is None:
                by_id[copy.header.revision_id] = copy
        counts["repeated_revisions"] += len(copies) - len(by_id)
        times = (copy.header.timestamp for copy in by_id.values())
        is_by_time = all(earlier <= later for earlier, later in pairwise(times))
        self._copies = sorted(by_id.values(), key=_by_time if is_by_time else _by_id)
        self.page = max(reversed(copies), key=_by_time).page

    def revisions(self, form: TextForm) -> Iterator[Revision]:
        @functools.lru_cache(_OPEN_PARCELS)
        def texts_of(number: int) -> bytes:
            parcel = self._parcels[number]
            return bytes(pa.decompress(parcel.texts, parcel.bounds[-1], "zstd", asbytes=True))

        for _, header, number, index in self._copies:
            start, stop = self._parcels[number].bounds[index : index + 2]
            text = texts_of(number)[start:stop]
            named = header._replace(title=self.page.title, namespace=self.page.namespace)
            yield _with_text(named, text if form == "utf8" else text.decode())


def _by_id(copy: _Copy) -> int:
    return int(copy.header.revision_id)


def _by_time(copy: _Copy) -> tuple[str, int]:
    return copy.header.timestamp, _by_id(copy)
