"""Reads web archives in ranges, and lists their bad records by offset in the decompressed file.

A range does not know how many bytes the earlier ones unpack to. So each sends its own size and its
bad records to one more step, which adds the sizes up file by file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.formats.warc import ArchiveReader, unpacked_size
from beam_ssj.io.formats.warc_members import ArchiveRange
from beam_ssj.io.formats.warc_ranges import aligned, rough_ranges
from beam_ssj.io.formats.warc_records import ArchiveRecord
from beam_ssj.io.read.bad_records import BAD_RECORDS
from beam_ssj.io.storage.files import File
from beam_ssj.steps.counters import count
from beam_ssj.steps.shuffle import map_groups, stable_key


class _Finding(NamedTuple):
    """A range's decompressed size, or a bad record whose position counts from the range's start."""

    part: ArchiveRange
    size: int = 0
    record: SkippedRecord | None = None
    is_damage: bool = False


def keyed_ranges(file: File) -> Iterator[tuple[int, ArchiveRange]]:
    return ((stable_key(file.path, part.start), part) for part in rough_ranges(file))


def read_range(
    rough: ArchiveRange,
    read: Callable[[Iterator[ArchiveRecord]], Iterable[Any]],
    *,
    skip_damage: bool,
    skip_records: bool,
) -> Iterator[Any]:
    """Yields what `read` makes of the range's records, for a step with the side output "findings".

    Any SkippedRecord among those goes to that output, and so does damage between the records.
    """
    if (part := aligned(rough)) is None:
        return
    reader, findings = ArchiveReader(part), list[_Finding]()

    def note(record: SkippedRecord, is_damage: bool) -> None:
        if not (skip_damage if is_damage else skip_records):
            # Unpacking the earlier ranges ends a long job sooner than waiting for their sizes.
            before = unpacked_size(ArchiveRange(part.file, 0, part.start)) if part.start else 0
            raise InputError(str(_moved(record, before)))
        findings.append(_Finding(part, 0, record, is_damage))

    def sound_records() -> Iterator[ArchiveRecord]:
        for found in reader:
            if isinstance(found, SkippedRecord):
                note(found, is_damage=True)
            else:
                yield found
        findings.append(_Finding(part, reader.size))

    def sent() -> Iterator[TaggedOutput]:
        while findings:
            yield TaggedOutput("findings", (stable_key(part.file.path), findings.pop()))

    for output in read(sound_records()):
        if isinstance(output, SkippedRecord):
            note(output, is_damage=False)
        else:
            yield output
        yield from sent()
    yield from sent()


def bad_records_of(findings: beam.PCollection, damaged_files: str = "") -> beam.PCollection:
    """Gives the SkippedRecord rows of `read_range`. `damaged_files` names a counter, if any."""
    records = map_groups(findings, "AddOffsets", _with_file_offsets, damaged_files)
    records.element_type = SkippedRecord
    return records


def _with_file_offsets(findings: Iterable[_Finding], damaged_files: str) -> Iterator[SkippedRecord]:
    by_file = defaultdict(list)
    for finding in findings:
        by_file[finding.part.file].append(finding)
    for own in by_file.values():
        if damaged_files:
            count(damaged_files, any(each.is_damage for each in own))
        own.sort(key=lambda each: (each.part.start, each.record is None))  # a range's size is last
        for each, before in zip(own, accumulate(each.size for each in own), strict=True):
            if each.record:
                count(BAD_RECORDS)
                yield _moved(each.record, before)


def _moved(record: SkippedRecord, distance: int) -> SkippedRecord:
    return record._replace(position=record.position + distance)
