"""Rows with timestamps, for the tests of event time, groups and windows."""

import apache_beam as beam
from apache_beam.transforms.window import TimestampedValue


def timed(pipeline, rows, label="Rows"):
    """Gives the dicts, each at its "time"."""
    created = pipeline | label >> beam.Create(rows)
    return created | f"{label} in time" >> beam.Map(lambda row: TimestampedValue(row, row["time"]))


def with_time(row, time=beam.DoFn.TimestampParam):
    return row, float(time)


def with_time_and_window(row, time=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam):
    return row, float(time), float(window.start)
