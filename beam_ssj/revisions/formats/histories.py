"""The selected revisions of each page, as steps from one text to the next.

A step belongs to the range in which its earlier text begins, and a page's first step to the range
in which the page does. So a range reads on past its end to the next text, and no step is lost or
taken twice.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat, takewhile

from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.revisions.formats.dump_ranges import DumpRange
from beam_ssj.revisions.formats.dump_reader import DumpReader, PagePart
from beam_ssj.revisions.fragments import Fragment, FragmentWriter, GatheredPage
from beam_ssj.revisions.rows import SourceRevision, Step
from beam_ssj.revisions.selection import Selection
from beam_ssj.revisions.sites import Site


@dataclass
class History:
    """Consecutive steps of one page. They must be used before the next history is asked for."""

    steps: Iterator[Step]
    site: Site
    place: tuple[str, int]  # for messages: a file, and a byte at or before the page
    page_key: str = ""  # the same in each range that has some of the page, if there can be several
    start: int = 0  # the first byte of the range
    is_split: bool = False  # other ranges hold more of it; known once the steps are used up


def whole_history(
    revisions: Iterable[SourceRevision],
    preview: Iterable[SourceRevision],
    selection: Selection,
    counts: Counter[str],
    site: Site,
    place: tuple[str, int],
) -> History:
    def counted() -> Iterator[SourceRevision]:
        for revision in revisions:
            counts["revisions"] += 1
            counts["filtered_revisions"] += 1
            yield revision

    def steps() -> Iterator[Step]:
        base = None
        for revision in selection.of_whole_page(counted(), preview):
            counts["filtered_revisions"] -= 1
            yield base, revision
            base = base if revision.utf8 is None else revision

    return History(steps(), site, place)


def dump_histories(
    part: DumpRange,
    selection: Selection,
    report: Callable[[SkippedRecord], object],
    counts: Counter[str],
) -> Iterator[History | Fragment]:
    """Yields a range's histories. A fragmented page comes as fragments, to be gathered."""
    whole_pages = selection.needs_whole_pages or part.has_whole_pages
    reader = DumpReader(part, report, whole_pages=whole_pages, allows_stubs=selection.allows_stubs)
    previewer = DumpReader(
        part, lambda _: None, whole_pages=True, allows_stubs=selection.allows_stubs
    )
    previews = previewer.pages() if selection.every else repeat(None)
    writer = FragmentWriter(*part.name)
    for seen, preview in zip(reader.pages(), previews, strict=False):
        page, place = seen.page, (part.file.name, seen.position)
        if part.fragmented and page.key in part.fragmented:
            own = takewhile(lambda revision: revision[1], seen.revisions)
            yield from writer.add(page, (revision for revision, _ in own))
            continue
        counts["pages"] += seen.starts_here
        if not selection.wants_page(page.namespace, page.is_redirect):
            counts["filtered_pages"] += seen.starts_here
        elif whole_pages:
            readings = _revisions(seen), _revisions(preview)
            yield whole_history(*readings, selection, counts, page.site, place)
        else:
            page_key = f"{part.file.path} {seen.position} {' '.join(page.name)}"
            history = History(iter(()), page.site, place, page_key, part.start)
            history.steps = _own_steps(seen, history, selection, counts)
            yield history
    yield from writer.flush()
    counts.update(reader.counts)


def gathered_histories(
    fragments: Iterable[Fragment], selection: Selection, counts: Counter[str]
) -> Iterator[History]:
    """Yields the histories of some pages, given all their fragments."""
    by_name = defaultdict(list)
    for fragment in fragments:
        by_name[fragment.name].append(fragment)
    for gathered in (GatheredPage(each, counts) for each in by_name.values()):
        page = gathered.page
        counts["pages"] += 1
        if selection.wants_page(page.namespace, page.is_redirect):
            readings = gathered.revisions(), gathered.revisions()
            yield whole_history(*readings, selection, counts, page.site, gathered.place)
        else:
            counts["filtered_pages"] += 1


def _revisions(seen: PagePart | None) -> Iterator[SourceRevision]:
    return (revision for revision, _ in (seen.revisions if seen else ()))


def _own_steps(
    seen: PagePart, history: History, selection: Selection, counts: Counter[str]
) -> Iterator[Step]:
    base, owns_next = None, seen.starts_here
    history.is_split = not seen.starts_here
    for revision, is_own in seen.revisions:
        counts["revisions"] += is_own
        if not is_own:
            history.is_split = True
            if not owns_next:
                return
        if not selection.is_in_time(revision):
            counts["filtered_revisions"] += is_own
            continue
        if owns_next:
            yield base, revision
        if revision.utf8 is not None:
            if not is_own:
                return
            base, owns_next = revision, True
