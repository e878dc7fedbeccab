"""The selected revisions of each page, as steps from one text to the next.

A step belongs to the range in which its earlier text begins, and a page's first step to the range
in which the page does. So a range reads on past its end to the next text, and no step is lost or
taken twice.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat

from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.revisions.formats.dump_ranges import DumpRange
from beam_ssj.revisions.formats.dump_reader import DumpReader, PagePart
from beam_ssj.revisions.rows import Revision, Step, TextForm
from beam_ssj.revisions.selection import Selection


@dataclass
class History:
    """Consecutive steps of one page. They must be used before the next history is asked for."""

    steps: Iterator[Step]
    page_key: str = ""  # the same in each range that has some of the page, if there can be several
    is_cut: bool = False  # final once the steps are used up


def whole_history(
    revisions: Iterable[Revision],
    preview: Iterable[Revision],
    selection: Selection,
    counts: Counter[str],
) -> History:
    def counted() -> Iterator[Revision]:
        for revision in revisions:
            counts["filtered_revisions"] += 1
            yield revision

    def steps() -> Iterator[Step]:
        base = None
        for revision in selection.of_whole_page(counted(), preview):
            counts["filtered_revisions"] -= 1
            yield base, revision
            base = base if revision.text is None else revision

    return History(steps())


def dump_histories(
    part: DumpRange,
    selection: Selection,
    form: TextForm,
    report: Callable[[SkippedRecord], object],
    counts: Counter[str],
) -> Iterator[History]:
    whole_pages = selection.needs_whole_pages or part.is_whole_file
    reader = DumpReader(part, report, whole_pages=whole_pages, form=form)
    previewer = DumpReader(part, lambda _: None, whole_pages=True, form=form)
    previews = previewer.pages() if selection.every else repeat(None)
    for seen, preview in zip(reader.pages(), previews, strict=False):
        counts["pages"] += seen.starts_here
        if not selection.wants_page(seen.page.namespace, seen.page.is_redirect):
            counts["filtered_pages"] += seen.starts_here
        elif whole_pages:
            yield whole_history(_revisions(seen), _revisions(preview), selection, counts)
        else:
            history = History(iter(()), f"{part.file.path} {seen.position} {seen.page.id}")
            history.steps = _own_steps(seen, history, selection, counts)
            yield history
    counts.update(reader.counts)


def _revisions(seen: PagePart | None) -> Iterator[Revision]:
    return (revision for revision, _ in (seen.revisions if seen else ()))


def _own_steps(
    seen: PagePart, history: History, selection: Selection, counts: Counter[str]
) -> Iterator[Step]:
    base, owns_next = None, seen.starts_here
    history.is_cut = not seen.starts_here
    for revision, is_own in seen.revisions:
        if not is_own:
            history.is_cut = True
            if not owns_next:
                return
        if not selection.is_in_time(revision):
            counts["filtered_revisions"] += is_own
            continue
        if owns_next:
            yield base, revision
        if revision.text is not None:
            if not is_own:
                return
            base, owns_next = revision, True
