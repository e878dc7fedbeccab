"""Reports the records that a reader cannot use."""

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.rows import BadRecord
from beam_ssj.steps.counters import count
from beam_ssj.steps.shuffle import merged

BAD_RECORDS = "bad_records"  # the counter, and the tag of a reader's output


def report(record: SkippedRecord, skip: bool) -> TaggedOutput:
    """Fails on the record or, if it may be skipped, counts it and gives it as a side output."""
    if not skip:
        raise InputError(str(record))
    count(BAD_RECORDS)
    return TaggedOutput(BAD_RECORDS, record)


def dead_letters(*skipped: beam.PCollection) -> beam.PCollection:
    """Makes a transform's `errors` from the SkippedRecord rows of its steps."""
    public = beam.Map(lambda record: BadRecord(record.file, record.position, record.cause))
    return merged(skipped, "AllErrors") | "Errors" >> public.with_output_types(BadRecord)
