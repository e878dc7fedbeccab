"""From paths to tasks that can be read apart: ranges of dumps, and all captures of a URL."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.io.formats.bodies import UnreadableRecord
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc import read_archive
from beam_ssj.io.read.bad_records import report
from beam_ssj.io.read.paths import spread_files
from beam_ssj.io.storage.files import File, extension_of
from beam_ssj.revisions.formats.captures import CAPTURE_TYPES, Capture, capture_of, revisions_of
from beam_ssj.revisions.formats.dump_ranges import (
    DumpRange,
    Landmarks,
    dump_ranges,
    landmarks_before,
    survey,
)
from beam_ssj.revisions.formats.histories import History, dump_histories, whole_history
from beam_ssj.revisions.rows import TextForm
from beam_ssj.revisions.selection import Selection
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.packed import Keyed, PackedFn, with_side_outputs
from beam_ssj.wiring.shuffle import (
    flat_map,
    for_each_group,
    merged,
    shard_count,
    spread,
    stable_key,
)

FORMATS = ("wiki", "warc")
_ARCHIVE_EXTENSIONS = (".warc", ".arc", ".wet")

Task = DumpRange | Landmarks | Capture


def plan_tasks(
    paths: beam.PCollection, format: str | None, split_size: int, skip: bool
) -> tuple[beam.PCollection, beam.PCollection]:
    """Groups of tasks, and the bad records met on the way."""
    cut = flat_map(_parts, format, split_size, shard_count(paths.pipeline), keyed=True)
    tasks, landmarks, bad_records = with_side_outputs(
        spread(spread_files(paths) | "Cut" >> cut, "Spread"),
        "Survey",
        beam.ParDo(_SurveyFn(skip)),
        tasks=Keyed,
        landmarks=Keyed,
        bad_records=SkippedRecord,
    )
    passed_on = for_each_group(landmarks, "PassOnPages", _pass_on, keyed=True)
    return merged([tasks, passed_on], "Tasks") | "GroupTasks" >> beam.GroupByKey(), bad_records


def _parts(
    file: File, format: str | None, split_size: int, shards: int
) -> Iterator[tuple[int, File | DumpRange]]:
    if format == "warc" or (not format and extension_of(file.path) in _ARCHIVE_EXTENSIONS):
        yield stable_key(file.path), file
    else:
        for part in dump_ranges(file, split_size, shards):
            yield stable_key(file.path, part.start), part


class _SurveyFn(PackedFn):
    def __init__(self, skip: bool) -> None:
        self._skip = skip

    def process(self, part: File | DumpRange) -> Any:
        if isinstance(part, DumpRange):
            surveyed, landmarks = survey(part)
            yield stable_key(part.file.path, part.start), surveyed
            yield TaggedOutput("landmarks", (stable_key(part.file.path), landmarks))
            return
        for found in _captures(part):
            if isinstance(found, SkippedRecord):
                yield report(found, self._skip)
            else:
                yield stable_key(found.url), found


def _captures(file: File) -> Iterator[Capture | SkippedRecord]:
    for found in read_archive(file):
        if isinstance(found, SkippedRecord):
            yield found
        elif found.record.rec_type not in CAPTURE_TYPES:
            count("other_records")
        else:
            try:
                if found.problem:
                    raise UnreadableRecord(found.problem)
                yield capture_of(found.record, is_arc=not found.raw.startswith(b"WARC/"))
            except UnreadableRecord as error:
                yield SkippedRecord(file.name, "byte", found.offset, str(error))


def _pass_on(surveyed: Iterable[Landmarks]) -> Iterator[tuple[int, Landmarks]]:
    return ((stable_key(each.path, each.start), each) for each in landmarks_before(surveyed))


def read_histories(
    tasks: Iterable[Task],
    selection: Selection,
    form: TextForm,
    on_fault: Callable[[SkippedRecord], object],
    counts: Counter[str],
) -> Iterator[tuple[int, History]]:
    """The histories of one group, each after the start of the range that it is from."""
    by_url: dict[str, set[Capture]] = defaultdict(set)
    parts, before = [], {}
    for task in tasks:
        if isinstance(task, Capture):
            counts["repeated_captures"] += task in by_url[task.url]
            by_url[task.url].add(task)
        elif isinstance(task, Landmarks):
            before[task.path, task.start] = task.sections
        else:
            parts.append(task)
    for part in parts:
        placed = part._replace(before=before[part.file.path, part.start])
        for history in dump_histories(placed, selection, form, on_fault, counts):
            yield part.start, history
    for captures in by_url.values():
        counts["pages"] += 1
        if selection.wants_page(None, False):
            counts["revisions"] += len(captures)
            readings = revisions_of(captures), revisions_of(captures)
            yield 0, whole_history(*readings, selection, counts)
        else:
            counts["filtered_pages"] += 1
