"""A row comes back with its own timestamp."""

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows
from timed_rows import timed

from beam_ssj import Decontaminate, Deduplicate, RemovePassages, Resolve

COPIED, OTHER = "one two three four five six", "seven eight nine ten eleven twelve"
ROWS = [
    {"id": "a", "text": COPIED, "time": 25.5},
    {"id": "b", "text": COPIED, "time": 3},
    {"id": "c", "text": OTHER, "time": -7},
    {"id": "d", "text": "a last one", "time": 21},
]
CASES = {
    "Deduplicate": (lambda rows: rows | Deduplicate(), "acd"),
    "RemovePassages": (lambda rows: rows | RemovePassages(min_words=4), "acd"),
    "Decontaminate": (
        lambda rows: (
            {"corpus": rows, "tests": rows.pipeline | beam.Create([("q", OTHER)])} | Decontaminate()
        ),
        "abd",
    ),
    "Resolve": (
        lambda rows: rows | Resolve(columns="text") | beam.Map(lambda m: m._asdict()),
        "abcd",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_later_windows_hold_each_row_at_its_own_time(pipeline, name):
    def keyed(row, time=beam.DoFn.TimestampParam):
        return row["id"], float(time)

    def placed(group, window=beam.DoFn.WindowParam):
        return group[0], *group[1], float(window.start)

    apply, kept = CASES[name]
    with pipeline:
        rows = apply(timed(pipeline, ROWS)) | beam.WindowInto(FixedWindows(10)) | beam.Map(keyed)
        wanted = [(r["id"], r["time"], r["time"] // 10 * 10) for r in ROWS if r["id"] in kept]
        assert_that(rows | beam.GroupByKey() | beam.Map(placed), equal_to(wanted))
