"""RevisionDiff: wiki histories and web recaptures, as changes instead of copies."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any, get_args, get_type_hints

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice
from beam_ssj.io.read.splitting import SPLIT_SIZE
from beam_ssj.revisions import diffs
from beam_ssj.revisions.formats.histories import History
from beam_ssj.revisions.links.changes import link_changes
from beam_ssj.revisions.rows import (
    Diff,
    LinkChange,
    Revision,
    RevisionHeader,
    RevisionPair,
    Step,
    header_of,
)
from beam_ssj.revisions.selection import (
    PERIODS,
    Rule,
    Selection,
    Significance,
    checked_namespaces,
    checked_time,
)
from beam_ssj.revisions.transforms.history_tasks import (
    HistoryFn,
    HistoryTransform,
    Reading,
    read_histories,
    read_rows,
)
from beam_ssj.revisions.transforms.split_pages import settle_split_pages, to_shuffle
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.shuffle import merged
from beam_ssj.steps.transform import at_bundle_end

Extractor = Callable[[Revision | None, Revision], Iterable[Any]]


def _headers(history: History) -> Iterator[RevisionHeader]:
    return (RevisionHeader._make(header_of(revision)) for _, revision in history.steps)


def _texts(history: History) -> Iterator[Revision]:
    return (revision.decoded() for _, revision in history.steps)


def _decoded(steps: Iterable[Step]) -> Iterator[tuple[Revision | None, Revision]]:
    """Decodes each text once, though it is also the base of the next step."""
    last: tuple[object, Revision | None] = None, None
    for base, revision in steps:
        decoded = revision.decoded()
        yield last[1] if base is last[0] else base and base.decoded(), decoded
        last = revision, decoded


def _pairs(history: History) -> Iterator[RevisionPair]:
    for base, revision in _decoded(history.steps):
        previous = (base.revision_id, base.text) if base else (None, None)
        yield RevisionPair._make((*revision[:-1], *previous, revision.text))


def _links(history: History) -> Iterator[LinkChange]:
    return link_changes(history.steps, history.site)


_PLAIN_ROWS: dict[str, tuple[type, Callable[[History], Iterator[Any]]]] = {
    "headers": (RevisionHeader, _headers),
    "texts": (Revision, _texts),
    "pairs": (RevisionPair, _pairs),
    "links": (LinkChange, _links),
}


class RevisionDiff(HistoryTransform):
    """From the paths of MediaWiki dumps and WARC files to a row for each revision.

        pipeline | beam.Create(["history.xml.bz2"]) | RevisionDiff(namespaces=[0])

    Args:
        emit: "diffs" gives `Diff` rows, "headers" `RevisionHeader`, "texts" `Revision`, "pairs"
            `RevisionPair`, and "links" a `LinkChange` for each link that comes or goes.
        format: "wiki" or "warc"; by default each file's extension decides.
        with_deleted_text: also store in each diff what it removed.
        namespaces: the numbers of the namespaces to read.
        skip_redirects: leave out the pages that the dump summaries as redirects.
        since, until: the first and last time to keep, in ISO 8601; UTC unless they say.
        every: keep the last revision of each "hour", "day", "week" or "month".
        significant: True, a `Significance`, or a function of the held `Revision` and the new
            one. If it is false the new one repositions the held one, which is otherwise emitted.
        extract: a function of the previous `Revision` that has a text, or None, and the current
            one. It runs in the reader, and what it yields is the output, in place of `emit`.
        skip_bad_records: count what is damaged, and go on. `WriteTable(errors=...)` lists it.
        with_errors: go on likewise, and give `revisions` and `errors`, which has a `BadRecord`
            for each damage.
        split_size: the bytes of XML that one task reads; of bz2, an eighth as many.
    """

    output_name = "revisions"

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
        with_errors: bool = False,
        split_size: int = SPLIT_SIZE,
    ) -> None:
        require_choice("emit", emit, ("diffs", *_PLAIN_ROWS))
        require_choice("every", every, tuple(PERIODS))
        if extract and emit != "diffs":
            raise InputError("give emit or extract, not both")
        if with_deleted_text and (extract or emit != "diffs"):
            raise InputError("with_deleted_text is only for diffs")
        first, last = checked_time("since", since), checked_time("until", until)
        if first and last and first > last:
            raise InputError(f"since ({first}) is after until ({last})")
        rule = significant if callable(significant) else Significance() if significant else None
        numbers = checked_namespaces(namespaces)
        selection = Selection(
            numbers, skip_redirects, first, last, every, rule, allows_stubs=emit == "headers"
        )
        super().__init__(format, selection, skip_bad_records, with_errors, split_size)
        self._emit, self._extract, self._with_deleted_text = emit, extract, with_deleted_text

    def read(self, paths: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
        step: HistoryFn
        if self._extract:
            step = _ExtractFn(self.reading, self._extract)
            (rows,), bad = read_histories(paths, step, rows=_yielded_type(self._extract))
            return rows, bad
        if self._emit != "diffs":
            return read_rows(paths, _RowsFn(self.reading, *_PLAIN_ROWS[self._emit]))
        step = _DiffsFn(self.reading, self._with_deleted_text)
        (whole, *cut), bad = read_histories(paths, step, rows=Packed, drafts=Keyed, summaries=Keyed)
        batches = merged([whole, settle_split_pages(*cut)], "AllDiffs")
        return batches | "Unpack" >> to_rows(Diff), bad


def _yielded_type(extract: Extractor) -> Any:
    """Returns `Row` for a function that is declared to return `Iterable[Row]`."""
    with suppress(NameError, TypeError, KeyError, IndexError):
        declared = get_args(get_type_hints(extract)["return"])[0]
        return beam.typehints.typehints.normalize(declared)
    return beam.typehints.Any


class _ExtractFn(HistoryFn):
    def __init__(self, reading: Reading, extract: Extractor) -> None:
        super().__init__(reading, None)
        self._extract = extract

    def outputs(self, history: History) -> Iterator[Any]:
        for step in _decoded(history.steps):
            yield from self._extract(*step) or ()


class _RowsFn(HistoryFn):
    def __init__(
        self, reading: Reading, row_type: type, rows_of: Callable[[History], Iterator[Any]]
    ) -> None:
        super().__init__(reading, row_type)
        self._rows_of = rows_of

    def outputs(self, history: History) -> Iterator[Any]:
        return self.batches(self._rows_of(history))


class _DiffsFn(HistoryFn):
    def __init__(self, reading: Reading, with_deleted_text: bool) -> None:
        super().__init__(reading, Diff)
        self._with_deleted_text = with_deleted_text

    def start_bundle(self) -> None:
        super().start_bundle()
        self._last_share: Iterable[Any] = ()  # of a split page; finished while the next is read

    def outputs(self, history: History) -> Iterable[Any]:
        draft = diffs.begun_drafts if history.page_key else diffs.drafts  # at most one range's
        drafts = draft(history.steps, self._with_deleted_text)
        if not history.is_split:
            return self.batches(_counted(diffs.settled(drafts), self.counts))
        share = to_shuffle(history.page_key, history.start, diffs.without_reverted_texts(drafts))
        finished, self._last_share = self._last_share, share
        return finished

    def finish_bundle(self) -> Any:
        yield from map(at_bundle_end, self._last_share)
        yield from super().finish_bundle()


def _counted(rows: Iterable[Diff], counts: Counter[str]) -> Iterator[Diff]:
    for row in rows:
        counts["reverts"] += row.restores_id is not None
        yield row
