"""RevisionDiff: wiki histories and web recaptures, as changes instead of copies."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import Any, NamedTuple, get_args, get_type_hints

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.read.bad_records import Skipped, report
from beam_ssj.io.read.paths import require_paths
from beam_ssj.io.read.splitting import SPLIT_SIZE
from beam_ssj.revisions import diffs
from beam_ssj.revisions.formats.histories import History
from beam_ssj.revisions.links import link_changes
from beam_ssj.revisions.rows import (
    Diff,
    LinkChange,
    Revision,
    RevisionHeader,
    RevisionPair,
    Step,
    TextForm,
    header_of,
)
from beam_ssj.revisions.selection import PERIODS, Rule, Selection, Significance, checked_time
from beam_ssj.revisions.transforms.history_tasks import FORMATS, Task, plan_tasks, read_histories
from beam_ssj.revisions.transforms.row_batcher import BatchingFn, in_lists
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Keyed, Packed, with_side_outputs
from beam_ssj.wiring.shuffle import for_each_group, merged, stable_key
from beam_ssj.wiring.transform import Transform

Extractor = Callable[[Revision | None, Revision], Iterable[Any]]


def _headers(steps: Iterable[Step]) -> Iterator[RevisionHeader]:
    return (RevisionHeader._make(header_of(revision)) for _, revision in steps)


def _texts(steps: Iterable[Step]) -> Iterator[Revision]:
    return (revision for _, revision in steps)


def _pairs(steps: Iterable[Step]) -> Iterator[RevisionPair]:
    for base, revision in steps:
        previous = (base.revision_id, base.text) if base else (None, None)
        yield RevisionPair._make((*header_of(revision), *previous, revision.text))


_ROWS: dict[str, tuple[type, Callable[[Iterable[Step]], Iterator[Any]]]] = {
    "diffs": (Diff, diffs.drafts),
    "headers": (RevisionHeader, _headers),
    "texts": (Revision, _texts),
    "pairs": (RevisionPair, _pairs),
    "links": (LinkChange, link_changes),
}


class _Settings(NamedTuple):
    emit: str
    with_deleted_text: bool
    selection: Selection
    extract: Extractor | None
    skip: bool


class RevisionDiff(Transform):
    """From the paths of MediaWiki dumps and WARC files to a row for each revision.

        pipeline | beam.Create(["history.xml.bz2"]) | RevisionDiff(namespaces=[0])

    Args:
        emit: "diffs" gives `Diff` rows, "headers" `RevisionHeader`, "texts" `Revision`, "pairs"
            `RevisionPair`, and "links" a `LinkChange` for each link that comes or goes.
        format: "wiki" or "warc"; by default each file's extension decides.
        with_deleted_text: also store in each diff what it removed.
        namespaces: the numbers of the namespaces to read.
        skip_redirects: leave out the pages that the dump marks as redirects.
        since, until: the first and last time to keep, in ISO 8601; UTC unless they say.
        every: keep the last revision of each "hour", "day", "week" or "month".
        significant: True, a `Significance`, or a function of the held `Revision` and the new
            one. If it is false the new one replaces the held one, which is otherwise emitted.
        extract: a function of the previous `Revision` that has a text, or None, and the current
            one. It runs in the reader, and what it yields is the output, in place of `emit`.
        skip_bad_records: count what is damaged, and go on. `WriteTable(errors=...)` lists it.
        split_size: the bytes of XML that one task reads; of bz2, an eighth as many.
    """

    def __init__(
        self,
        emit: str = "diffs",
        *,
        format: str | None = None,
        with_deleted_text: bool = False,
        namespaces: Iterable[int] | None = None,
        skip_redirects: bool = False,
        since: str | date | None = None,
        until: str | date | None = None,
        every: str | None = None,
        significant: bool | Rule = False,
        extract: Extractor | None = None,
        skip_bad_records: bool = False,
        split_size: int = SPLIT_SIZE,
    ) -> None:
        super().__init__()
        require_choice("emit", emit, tuple(_ROWS))
        require_choice("format", format, FORMATS)
        require_choice("every", every, tuple(PERIODS))
        require_positive("split_size", split_size)
        if extract and emit != "diffs":
            raise InputError("give emit or extract, not both")
        if with_deleted_text and (extract or emit != "diffs"):
            raise InputError("with_deleted_text is only for diffs")
        first, last = checked_time("since", since), checked_time("until", until)
        if first and last and first > last:
            raise InputError(f"since ({first}) is after until ({last})")
        rule = significant if callable(significant) else Significance() if significant else None
        selection = Selection(_numbers(namespaces), skip_redirects, first, last, every, rule)
        self._settings = _Settings(emit, with_deleted_text, selection, extract, skip_bad_records)
        self._format, self._split_size = format, split_size

    def expand(self, paths: beam.PCollection) -> beam.PCollection:
        require_paths(paths, "RevisionDiff")
        settings = self._settings
        tasks, bad_captures = plan_tasks(paths, self._format, self._split_size, settings.skip)
        made, cut, marks, bad_revisions = with_side_outputs(
            tasks,
            "Read",
            beam.ParDo(_ReadFn(settings)),
            made=_yielded_type(settings.extract) if settings.extract else Packed,
            cut=Keyed,
            marks=Keyed,
            bad_records=SkippedRecord,
        )
        if not settings.extract:
            if settings.emit == "diffs":
                made = merged([made, _settle_cut_pages(cut, marks)], "AllDiffs")
            made = made | "Unpack" >> beam.ParDo(Unpack(_ROWS[settings.emit][0]))
        skipped = [Skipped(bad_captures), Skipped(bad_revisions)] if settings.skip else []
        return annotate(made, *skipped)


def _numbers(namespaces: Any) -> frozenset[int] | None:
    if namespaces is None:
        return None
    numbers = frozenset(namespaces) if isinstance(namespaces, Iterable) else frozenset()
    if not numbers or not all(isinstance(number, int) for number in numbers):
        raise InputError(f"namespaces must be a list of numbers such as [0], not {namespaces!r}")
    return numbers


def _yielded_type(extract: Extractor) -> Any:
    """`Row`, for a function that is declared to return `Iterable[Row]`."""
    with suppress(NameError, TypeError, KeyError, IndexError):
        declared = get_args(get_type_hints(extract)["return"])[0]
        return beam.typehints.typehints.normalize(declared)
    return beam.typehints.Any


def _text_form(settings: _Settings) -> TextForm:
    if settings.emit == "headers":
        return "optional"
    is_ours_alone = not settings.extract and not settings.selection.rule
    return "utf8" if settings.emit == "diffs" and is_ours_alone else "text"


class _ReadFn(BatchingFn):
    def __init__(self, settings: _Settings) -> None:
        super().__init__(_ROWS[settings.emit][0])
        self._settings = settings

    def process(self, group: tuple[int, Iterable[Task]]) -> Any:
        emit, _, selection, extract, skip = self._settings
        faults: list[TaggedOutput] = []
        for start, history in read_histories(
            group[1],
            selection,
            _text_form(self._settings),
            lambda record: faults.append(report(record, skip)),
            self.counts,
        ):
            if extract:
                for step in history.steps:
                    yield from extract(*step) or ()
            elif emit == "diffs":
                yield from self._diffs(start, history)
            else:
                yield from self.batches(_ROWS[emit][1](history.steps))
        yield from faults

    def _diffs(self, start: int, history: History) -> Iterator[Any]:
        drafts: Iterable[Diff] = diffs.drafts(history.steps, self._settings.with_deleted_text)
        if history.page_key:
            drafts = list(diffs.lightened(drafts))  # no more than one range's
        if not history.is_cut:
            yield from self.batches(_counted(diffs.settled(drafts), self.counts))
            return
        for number, piece in enumerate(in_lists(drafts)):
            name = history.page_key, start, number
            yield TaggedOutput("cut", (stable_key(*name), (name, Rows.from_rows(piece, Diff))))
            marks = list(map(diffs.mark_of, piece))
            yield TaggedOutput("marks", (stable_key(history.page_key), (name, marks)))


def _counted(rows: Iterable[Diff], counts: Counter[str]) -> Iterator[Diff]:
    for row in rows:
        counts["reverts"] += row.restores_id is not None
        yield row


_PieceName = tuple[str, int, int]  # the page, the range's start, and a number within the range


def _settle_cut_pages(pieces: beam.PCollection, marks: beam.PCollection) -> beam.PCollection:
    """Only a page's marks meet on one worker. The places then go to each piece of drafts."""
    places = for_each_group(marks, "Place", _place, keyed=True)
    return for_each_group(merged([pieces, places], "PiecesAndPlaces"), "Settle", _settle)


def _place(pieces: Iterable[tuple[_PieceName, list[diffs.Mark]]]) -> Iterator[Any]:
    by_page = defaultdict(list)
    for name, marks in sorted(pieces, key=lambda piece: piece[0]):
        by_page[name[0]].append((name, marks))
    for page in by_page.values():
        places = diffs.places(mark for _, marks in page for mark in marks)
        for name, marks in page:
            yield stable_key(*name), (name, list(islice(places, len(marks))))


def _settle(halves: Iterable[tuple[_PieceName, Any]]) -> Iterator[Rows]:
    named = list(halves)
    places = {name: half for name, half in named if not isinstance(half, Rows)}
    for name, half in named:
        if isinstance(half, Rows):
            rows = list(map(diffs.settle, half.rows(Diff), places[name]))
            count("rows", len(rows))
            count("reverts", sum(row.restores_id is not None for row in rows))
            yield Rows.from_rows(rows, Diff)
