"""Reads the pages and revisions of one range of a MediaWiki dump."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.native.batching import batched
from beam_ssj.revisions.formats.dump_ranges import DumpRange, read_export, sections_of
from beam_ssj.revisions.mediawiki import Export, Malformed, revision_of
from beam_ssj.revisions.rows import TOO_LARGE, SourceRevision
from beam_ssj.revisions.sections import DAMAGE, END, Section
from beam_ssj.revisions.sites import Page

_STUB_DUMP = (
    "this is a stub dump, which has no texts; use a pages-meta-history dump, "
    "or revisions --emit headers"
)
_BATCH_BYTES = 1 << 16
_MAY_FOLLOW = {
    "mediawiki": ("page", "logitem", "/mediawiki"),
    "page": ("revision", "/page"),
    "revision": ("/revision",),
    "/revision": ("revision", "/page"),
    "/page": ("page", "logitem", "/mediawiki"),
    "logitem": ("page", "logitem", "/mediawiki"),
    "/mediawiki": (END, "mediawiki"),
}


class PagePart(NamedTuple):
    """A page from where the range first sees it. Its revisions run on past the range's end."""

    page: Page
    position: int
    starts_here: bool
    revisions: Iterator[tuple[SourceRevision, bool]]  # and whether each begins in the range


class DumpReader:
    """Reads one range. Each fault goes to `report`, from just one of the file's ranges.

    With `whole_pages`, a page is read by the range that it begins in, and by no other.
    """

    def __init__(
        self,
        part: DumpRange,
        report: Callable[[SkippedRecord], object],
        *,
        whole_pages: bool,
        allows_stubs: bool,
    ) -> None:
        self._part, self._report = part, report
        self._whole_pages, self._allows_stubs = whole_pages, allows_stubs
        self.counts: Counter[str] = Counter()
        self._page: Page | None = None
        self._last_good: Page | None = None
        self._is_sound = True  # of the open page
        self._position = 0  # of the open page
        self._knows_page = part.start == 0
        self._next: Section | None = None
        self._next_element: Any = None  # if it is a revision that has been parsed already

    def pages(self) -> Iterator[PagePart]:
        try:
            self._export = self._part.export or read_export(self._part.file)
            if not self._allows_stubs and self._export.is_stub_dump:
                raise Malformed(_STUB_DUMP)
        except Malformed as error:
            if self._part.start == 0:
                self._report(SkippedRecord(self._part.file.name, "byte", 0, str(error)))
            return
        for page_tag in self._part.before:
            self._enter(page_tag._replace(is_own=False))
        self._sections = _parsed_ahead(sections_of(self._part, self._export), self._export)
        self._advance()
        if self._page and self._next and not self._whole_pages:
            yield PagePart(self._page, self._position, False, self._revisions())
        while self._next and self._next.is_own:
            section = self._take(self._next)
            if section.name == "page" and self._page:
                yield PagePart(self._page, self._position, True, self._revisions())
            elif section.name == "revision" and not self._page and self._knows_page:
                self._fault(section, "a revision has no readable page around it")

    def _revisions(self) -> Iterator[tuple[SourceRevision, bool]]:
        page = self._page
        while page and self._next and self._next.name in ("revision", "/revision"):
            element, section = self._next_element, self._take(self._next)
            if section.name != "revision" or section.following != "/revision":
                continue
            if self._whole_pages and not section.is_own:
                section = section._replace(is_own=True)
            try:
                if element is None:
                    (element,) = self._export.revision_elements([_content(section)])
                revision, slots = revision_of(page, element, section.texts)
            except Malformed as error:
                self._fault(section, str(error))
                continue
            if section.is_own:
                self.counts["other_slots"] += slots
            yield revision, section.is_own

    def _take(self, section: Section) -> Section:
        self._enter(section)
        if section.name != DAMAGE and section.following not in _MAY_FOLLOW[section.name]:
            is_cut = section.following == END
            misplaced = f"malformed XML (<{section.following}> follows <{section.name}>)"
            self._fault(section, "truncated: </mediawiki> is missing" if is_cut else misplaced)
        elif section.name in ("/revision", "/page") and section.is_own:
            self._check_between(section)
        self._advance()
        return section

    def _advance(self) -> None:
        self._next, self._next_element = next(self._sections, (None, None))

    def _check_between(self, closing: Section) -> None:
        """Unknown elements are ignored, but a revision with a damaged tag must not pass for one."""
        try:
            if between := _content(closing).partition(b">")[2].strip():
                self._export.parsed(between)
        except Malformed as error:
            self._fault(closing, str(error))

    def _enter(self, section: Section) -> None:
        """Keeps track of the open page, and of the last good one."""
        if section.name == "mediawiki":  # files may be joined end to end
            try:
                self._export = self._export.with_site(_content(section))
            except Malformed as error:
                self._fault(section, str(error))
            return
        if section.name == DAMAGE:
            self._fault(section, _content(section).decode())
        elif section.name == "/page" and self._is_sound:
            self._last_good = self._page or self._last_good
        elif section.name not in ("page", "/page"):
            return
        self._page, self._is_sound, self._knows_page = None, True, True
        if section.name == "page" and section.following != END:
            try:
                self._page, self._position = self._export.page(_content(section)), section.position
            except Malformed as error:
                self._fault(section, str(error))

    def _fault(self, section: Section, cause: str) -> None:
        self._is_sound = False
        if section.is_own:
            within = f", in the page {self._page.title!r}" if self._page else ""
            last = repr(self._last_good.title) if self._last_good else "none"
            known = f"; the last good page: {last}" if self._knows_page else ""
            name = self._part.file.name
            self._report(SkippedRecord(name, "byte", section.position, cause + within + known))


def _parsed_ahead(sections: Iterator[Section], export: Export) -> Iterator[tuple[Section, Any]]:
    """Pairs each revision with its parsed element, or with None if its batch is malformed."""
    for batch in _batches(sections):
        chosen, elements = [at for at, each in enumerate(batch) if each.name == "revision"], {}
        with suppress(Malformed):
            parsed = export.revision_elements([_content(batch[at]) for at in chosen])
            elements = dict(zip(chosen, parsed, strict=True))
        yield from ((section, elements.get(at)) for at, section in enumerate(batch))


def _batches(sections: Iterator[Section]) -> Iterator[list[Section]]:
    """Groups sections. A batch ends with its chunk's texts, and at each section past the range."""
    texts = None

    def size_of(section: Section) -> float:
        nonlocal texts
        is_last, texts = section.texts is not texts or not section.is_own, section.texts
        return math.inf if is_last else len(section.content or b"")

    return batched(sections, _BATCH_BYTES, size_of)


def _content(section: Section) -> bytes:
    if section.content is None:
        raise Malformed(f"an element is {TOO_LARGE}")
    return section.content
