"""Reads the histories in some paths, for the transforms that make rows of them.

A task is a range of a dump, all captures of a URL, or all fragments of a fragmented page.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import require_choice, require_positive
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc_members import ArchiveRange
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.read.archive_ranges import bad_records_of, keyed_ranges, read_range
from beam_ssj.io.read.bad_records import dead_letters, report
from beam_ssj.io.read.paths import require_paths, spread_files
from beam_ssj.io.storage.files import File, extension_of
from beam_ssj.native.arrays import groups
from beam_ssj.revisions.formats.captures import Capture, captures_in, revisions_of
from beam_ssj.revisions.formats.dump_ranges import DumpRange, dump_ranges, is_stream
from beam_ssj.revisions.formats.histories import (
    History,
    dump_histories,
    gathered_histories,
    whole_history,
)
from beam_ssj.revisions.formats.scan import (
    Context,
    Fragmented,
    PageKeys,
    RangeScan,
    follow_file,
    fragmented_pages,
    scan,
    with_context,
)
from beam_ssj.revisions.formats.stream_ranges import stream_ranges
from beam_ssj.revisions.fragments import Fragment
from beam_ssj.revisions.selection import Selection
from beam_ssj.revisions.sites import Site
from beam_ssj.revisions.transforms.row_batcher import BatchingFn
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.options import Shards
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.shuffle import map_groups, merged, spread, stable_key
from beam_ssj.steps.transform import Outputs, PackedStep, Transform, with_side_outputs

FORMATS = ("wiki", "warc")
_ARCHIVE_EXTENSIONS = (".warc", ".arc", ".wet")

Task = DumpRange | Context | Fragmented | Capture | Fragment


class Reading(NamedTuple):
    format: str | None
    selection: Selection
    skip: bool
    split_size: int


class HistoryTransform(Transform):
    """The base of the transforms that turn paths of histories into rows, and list any damage."""

    output_name: str

    def __init__(
        self,
        format: str | None,
        selection: Selection,
        skip_bad_records: bool,
        with_errors: bool,
        split_size: int,
    ) -> None:
        super().__init__()
        require_choice("format", format, FORMATS)
        require_positive("split_size", split_size)
        self.reading = Reading(format, selection, skip_bad_records or with_errors, split_size)
        self._lists_skipped, self._with_errors = skip_bad_records, with_errors

    def read(self, paths: beam.PCollection) -> tuple[beam.PCollection, list[beam.PCollection]]:
        """Returns the rows, and the bad records of each stage."""
        raise NotImplementedError

    def expand(self, paths: beam.PCollection) -> beam.PCollection | Outputs:
        require_paths(paths, type(self).__name__)
        rows, bad = self.read(paths)
        if self._lists_skipped:
            attach(rows, Upstream(skipped=bad))
        if self._with_errors:
            return Outputs(**{self.output_name: rows}, errors=dead_letters(*bad))
        return rows


class HistoryFn(BatchingFn):
    """Reads groups of tasks, and gives the `outputs` of each history in them."""

    def __init__(self, reading: Reading, row_type: Any) -> None:
        super().__init__(row_type)
        self.reading = reading

    def outputs(self, history: History) -> Iterable[Any]:
        raise NotImplementedError

    def process(self, group: tuple[int, Iterable[Task]]) -> Any:
        faults: list[TaggedOutput] = []
        for found in self._histories(group[1], faults):
            if isinstance(found, Fragment):
                yield TaggedOutput("fragments", (stable_key(*found.name), found))
            else:
                yield from self.outputs(found)
        yield from faults

    def _histories(
        self, tasks: Iterable[Task], faults: list[TaggedOutput]
    ) -> Iterator[History | Fragment]:
        _, selection, skip, _ = self.reading
        by_type: dict[type, list[Any]] = defaultdict(list)
        for task in tasks:
            by_type[type(task)].append(task)
        for part in with_context(by_type[DumpRange], by_type[Context], by_type[Fragmented]):
            yield from dump_histories(
                part, selection, lambda bad: faults.append(report(bad, skip)), self.counts
            )
        yield from gathered_histories(by_type[Fragment], selection, self.counts)
        yield from _capture_histories(by_type[Capture], selection, self.counts)


def read_histories(
    paths: beam.PCollection, step: HistoryFn, **types: Any
) -> tuple[list[beam.PCollection], list[beam.PCollection]]:
    """Returns the step's outputs, of these names and types, and the bad records of each stage."""
    tasks, bad_captures = _plan(paths, step.reading)
    types |= {"bad_records": SkippedRecord, "fragments": Keyed}
    *first, fragments = with_side_outputs(tasks, "Read", beam.ParDo(step), **types)
    pages = fragments | "GatherFragments" >> beam.GroupByKey()
    *second, _ = with_side_outputs(pages, "ReadGathered", beam.ParDo(copy.copy(step)), **types)
    outputs = [
        merged(both, f"All{name.title()}")
        for name, *both in zip(types, first[:-1], second, strict=False)
    ]
    return outputs, [bad_captures, first[-1], second[-1]]


def read_rows(
    paths: beam.PCollection, step: HistoryFn
) -> tuple[beam.PCollection, list[beam.PCollection]]:
    """Calls `read_histories` for a step whose only output is batches of its rows."""
    (batches,), bad = read_histories(paths, step, rows=Packed)
    return batches | "Unpack" >> to_rows(step.row_type), bad


def _plan(paths: beam.PCollection, reading: Reading) -> tuple[beam.PCollection, beam.PCollection]:
    """Returns the groups of tasks, and the bad records met on the way."""
    shards = Shards.of(paths.pipeline)
    cut = map_batches(_parts, reading, shards, keyed=True)
    parts, scans, findings = with_side_outputs(
        spread(spread_files(paths) | "Cut" >> cut, "Spread"),
        "Scan",
        beam.ParDo(_ScanFn(reading)),
        parts=Keyed,
        scans=Keyed,
        findings=Keyed,
    )
    contexts, page_keys = with_side_outputs(
        scans | "GroupByFile" >> beam.GroupByKey(),
        "FollowFiles",
        beam.ParDo(_FollowFn(max(shards))),
        contexts=Keyed,
        page_keys=Keyed,
    )
    fragmented = map_groups(page_keys, "FindFragmented", _fragmented, keyed=True)
    tasks = merged([parts, contexts, fragmented], "Tasks")
    return tasks | "GroupTasks" >> beam.GroupByKey(), bad_records_of(findings)


def _parts(
    file: File, reading: Reading, shards: Shards
) -> Iterator[tuple[int, ArchiveRange | DumpRange]]:
    format, selection, _, split_size = reading
    if format == "warc" or (not format and extension_of(file.path) in _ARCHIVE_EXTENSIONS):
        yield from keyed_ranges(file)
    elif is_stream(file):
        yield from map(_keyed, stream_ranges(file, split_size, selection.allows_stubs))
    else:
        yield from map(_keyed, dump_ranges(file, split_size, shards))


def _keyed(part: DumpRange) -> tuple[int, DumpRange]:
    return stable_key(*part.name), part


class _ScanFn(PackedStep):
    """Scans each range of a dump, and reads the captures in each range of a web archive."""

    def __init__(self, reading: Reading) -> None:
        self._skip, self._allows_stubs = reading.skip, reading.selection.allows_stubs

    def process(self, part: ArchiveRange | DumpRange) -> Any:
        if isinstance(part, DumpRange):
            scanned, result = scan(part, self._allows_stubs)
            yield _keyed(scanned)
            yield TaggedOutput("scans", (stable_key(part.file.path), result))
        else:
            read = partial(_keyed_captures, part.file)
            yield from read_range(part, read, skip_damage=self._skip, skip_records=self._skip)


def _keyed_captures(file: File, records: Iterator[ArchiveRecord]) -> Iterator[Any]:
    for found in captures_in(file, records, lambda: count("other_records")):
        yield found if isinstance(found, SkippedRecord) else (stable_key(found.url), found)


class _FollowFn(PackedStep):
    """Goes through the scans of a file, to tell each range what precedes it."""

    def __init__(self, partitions: int) -> None:
        self._partitions = partitions

    def process(self, group: tuple[int, Iterable[RangeScan]]) -> Any:
        for context, (name, begun, continued) in follow_file(group[1]):
            yield stable_key(*name), context
            for partition, chosen in groups(begun % self._partitions):
                yield TaggedOutput(
                    "page_keys", (partition, PageKeys(name, begun[chosen], begun[:0]))
                )
            for partition in (continued % self._partitions).tolist():
                yield TaggedOutput("page_keys", (partition, PageKeys(name, begun[:0], continued)))


def _fragmented(page_keys: Iterable[PageKeys]) -> Iterator[tuple[int, Fragmented]]:
    return ((stable_key(*each.range), each) for each in fragmented_pages(page_keys))


def _capture_histories(
    captures: list[Capture], selection: Selection, counts: Counter[str]
) -> Iterator[History]:
    by_url: dict[str, set[Capture]] = defaultdict(set)
    for capture in captures:
        counts["repeated_captures"] += capture in by_url[capture.url]
        by_url[capture.url].add(capture)
    for url, distinct in by_url.items():
        counts["pages"] += 1
        if selection.wants_page(None, False):
            readings = revisions_of(distinct), revisions_of(distinct)
            yield whole_history(*readings, selection, counts, Site(), (url, 0))
        else:
            counts["filtered_pages"] += 1
