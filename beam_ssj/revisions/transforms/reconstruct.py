"""Reconstruct: from diffs back to texts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.read.bad_records import report
from beam_ssj.revisions.rebuild import Fault, Neighbours, in_order, missing_between, rebuild
from beam_ssj.revisions.rows import Diff, Revision
from beam_ssj.revisions.selection import checked_time
from beam_ssj.revisions.transforms.row_batcher import BatchingFn
from beam_ssj.steps.batches import Rows, to_batches, to_rows
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.shuffle import stable_key
from beam_ssj.steps.transform import Transform, with_side_outputs


class Reconstruct(Transform):
    """From `Diff` rows in any order to `Revision` rows, each text checked against its checksum.

        pipeline | ReadDiffs("diffs.parquet") | Reconstruct(at="2020-01-01")

    Args:
        at: give only the revision of each page that was current at this time.
        skip_bad_records: count the revisions that cannot be rebuilt, and go on.
    """

    def __init__(self, at: str | date | None = None, *, skip_bad_records: bool = False) -> None:
        super().__init__()
        self._at, self._skip = checked_time("at", at), skip_bad_records

    def expand(self, diffs: beam.PCollection) -> beam.PCollection:
        require_global_window(diffs, "Reconstruct")
        batches = to_batches(diffs, "Diffs", Diff, adapt=_as_diff)
        chains = batches | "ByChain" >> map_batches(_by_chain, keyed=True) | beam.GroupByKey()
        texts, summaries, bad_diffs = with_side_outputs(
            chains,
            "Rebuild",
            beam.ParDo(_RebuildFn(self._at, self._skip)),
            texts=Packed,
            summaries=Keyed,
            bad_records=SkippedRecord,
        )
        current, missing_diffs = with_side_outputs(
            summaries | "ByPage" >> beam.GroupByKey(),
            "CheckPages",
            beam.ParDo(_CheckPagesFn(self._skip)),
            current=Packed,
            bad_records=SkippedRecord,
        )
        revisions = (current if self._at else texts) | "Unpack" >> to_rows(Revision)
        skipped = [bad_diffs, missing_diffs] if self._skip else []
        return attach(revisions, Upstream(skipped=skipped, checks=[] if self._at else [current]))


def _as_diff(row: Any) -> Diff:
    try:
        return Diff._make(getattr(row, name) for name in Diff._fields)
    except AttributeError:
        raise InputError(
            f"Reconstruct takes the Diff rows of RevisionDiff or ReadDiffs, not {row!r:.80}"
        ) from None


def _chains(rows: Iterable[Diff]) -> dict[tuple[str, str], list[Diff]]:
    chains = defaultdict(list)
    for row in rows:
        chains[row.page_id, row.chain].append(row)
    return chains


def _by_chain(batch: Rows) -> Iterator[tuple[int, list[Diff]]]:
    return ((stable_key(*name), rows) for name, rows in _chains(batch.rows(Diff)).items())


def _reported(fault: Fault, skip: bool) -> TaggedOutput:
    return report(
        SkippedRecord(f"the page {fault.title!r}", "diff", fault.number, fault.cause), skip
    )


class _Summary(NamedTuple):
    """What a chain tells the others of its page."""

    page: tuple[str, str]
    ends: tuple[Neighbours, Neighbours]
    is_sound: bool
    current: tuple[int, Revision] | None  # its last revision up to the time wanted


def _recency(numbered: tuple[int, Revision]) -> tuple[str, int, str]:
    return numbered[1].timestamp, numbered[0], numbered[1].revision_id


class _RebuildFn(BatchingFn):
    def __init__(self, at: str | None, skip: bool) -> None:
        super().__init__(Revision)
        self._at, self._skip = at, skip

    def process(self, group: tuple[int, Iterable[list[Diff]]]) -> Any:
        for rows in _chains(row for part in group[1] for row in part).values():
            chain, is_sound, current = in_order(rows), True, None
            self.counts.update(diffs=len(rows), repeated_diffs=len(rows) - len(chain))
            for result in rebuild(chain):
                if isinstance(result, Fault):
                    is_sound = False
                    yield _reported(result, self._skip)
                elif not self._at:
                    yield from self.batches([result[1]])
                elif result[1].timestamp <= self._at:
                    current = max(current or result, result, key=_recency)
            first, last = chain[0], chain[-1]
            if self._at or first.number or last.next_id:
                page, ends = (
                    (first.page_id, first.title),
                    (Neighbours.of(first), Neighbours.of(last)),
                )
                summary = _Summary(page, ends, is_sound, current)
                yield TaggedOutput("summaries", (stable_key(*page), summary))


class _CheckPagesFn(BatchingFn):
    def __init__(self, skip: bool) -> None:
        super().__init__(Revision)
        self._skip = skip

    def process(self, group: tuple[int, Iterable[_Summary]]) -> Any:
        ends, unsound = defaultdict(list), set()
        current: dict[tuple[str, str], tuple[int, Revision]] = {}
        for summary in group[1]:
            ends[summary.page].append(summary.ends)
            if not summary.is_sound:
                unsound.add(summary.page)
            if found := summary.current:
                current[summary.page] = max(current.get(summary.page, found), found, key=_recency)
        for page, chains in ends.items():
            faults = list(missing_between(chains))
            yield from (_reported(fault, self._skip) for fault in faults)
            # A revision that was lost may be the one that was current.
            if page in current and not faults and page not in unsound:
                yield from self.batches([current[page][1]])
