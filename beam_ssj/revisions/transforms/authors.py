"""Authors: who first wrote each word of a page."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import chain
from typing import Any

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.read.bad_records import report
from beam_ssj.io.read.splitting import SPLIT_SIZE
from beam_ssj.native.batching import Batcher
from beam_ssj.revisions.authorship.attribution import Attribution
from beam_ssj.revisions.authorship.budget import TooLong
from beam_ssj.revisions.authorship.effects import RADIUS, effects, row_type
from beam_ssj.revisions.authorship.matches import Patterns, checked_patterns
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.formats.histories import History
from beam_ssj.revisions.rows import AuthoredToken, ContributorShare, RevisionEffect
from beam_ssj.revisions.selection import Selection, checked_namespaces, checked_time
from beam_ssj.revisions.transforms.history_tasks import (
    HistoryFn,
    HistoryTransform,
    Reading,
    read_rows,
)
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.transform import at_bundle_end

_BATCH_BYTES = 4 << 20  # of the texts of the pages that are tracked together
ROW_TYPES = {"token": AuthoredToken, "revision": RevisionEffect, "contributor": ContributorShare}


class Authors(HistoryTransform):
    """From the paths of MediaWiki dumps and WARC files to the first author of each token.

        pipeline | beam.Create(["history.xml.bz2"]) | Authors(by="contributor")

    Text that is moved, or deleted and put back, keeps its author (Flöck and Acosta, WWW 2014).

    Args:
        by: "token" gives an `AuthoredToken` for each token of a page's latest text, "revision" a
            `RevisionEffect`, and "contributor" a `ContributorShare`.
        at: leave out the revisions after this time, in ISO 8601; UTC unless it says.
        radius: for "revision", the most revisions that one revert can undo. By default 15.
        count: for "revision", regular expressions by name, such as {"refs": "<ref"}. Each adds
            the fields NAME_added and NAME_removed, which count its matches.
        format, namespaces, skip_redirects, skip_bad_records, split_size: as for `RevisionDiff`.
        with_errors: go on after damage, and give `authors` and `errors`.
    """

    output_name = "authors"

    def __init__(
        self,
        by: str = "token",
        *,
        at: str | date | None = None,
        radius: int | None = None,
        count: Mapping[str, str | re.Pattern[str]] | None = None,
        format: str | None = None,
        namespaces: Iterable[int] | None = None,
        skip_redirects: bool = False,
        skip_bad_records: bool = False,
        with_errors: bool = False,
        split_size: int = SPLIT_SIZE,
    ) -> None:
        require_choice("by", by, tuple(ROW_TYPES))
        require_positive("radius", radius)
        if (radius or count) and by != "revision":
            name = "radius" if radius else "count"
            raise InputError(f"{name} is only for the rows by revision, not by {by}")
        numbers, until = checked_namespaces(namespaces), checked_time("at", at)
        selection = Selection(numbers, skip_redirects, until=until, keeps_pages_whole=True)
        super().__init__(format, selection, skip_bad_records, with_errors, split_size)
        self._settings = by, radius or RADIUS, checked_patterns(count or {})

    def read(self, paths: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
        return read_rows(paths, _AuthorsFn(self.reading, *self._settings))


class _AuthorsFn(HistoryFn):
    def __init__(self, reading: Reading, by: str, radius: int, patterns: Patterns) -> None:
        super().__init__(reading, row_type(tuple(patterns)) if patterns else ROW_TYPES[by])
        self._by, self._radius, self._patterns = by, radius, patterns if by == "revision" else None

    def start_bundle(self) -> None:
        super().start_bundle()
        self._small_pages = Batcher[PageHistory](_BATCH_BYTES)

    def outputs(self, history: History) -> Iterator[Any]:
        revisions = (revision for _, revision in history.steps)
        if (first := next(revisions, None)) is None:
            return
        try:
            page = PageHistory(chain([first], revisions), first.title, self._patterns)
            # Only a large page can pass the limit, and it must not take others with it.
            if page.size >= _BATCH_BYTES:
                yield from self._rows(Attribution([page], page.budget))
            elif pages := self._small_pages.add(page, page.size):
                yield from self._rows(Attribution(pages))
        except TooLong as error:
            file, position = history.place
            yield report(SkippedRecord(file, "byte", position, str(error)), self.reading.skip)

    def finish_bundle(self) -> Any:
        if pages := self._small_pages.flush():
            yield from map(at_bundle_end, self._rows(Attribution(pages)))
        yield from super().finish_bundle()

    def _rows(self, found: Attribution) -> Iterator[Rows]:
        if self._by == "token":
            for table in found.tokens():
                self.counts["rows"] += len(table)
                yield Rows(table)
        elif self._by == "revision":
            for page, counts in found.counts():
                yield from self.batches(effects(page, counts, self._radius))
        else:
            yield from self.batches(found.shares())
