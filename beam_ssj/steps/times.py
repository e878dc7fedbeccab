"""Event time as a column, so that a row has its own timestamp again after it was in a batch."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import MIN_TIMESTAMP, Timestamp

from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.shuffle import merged

TIME = "time"  # the column of the timestamps, in microseconds


def to_timed_rows(row_type: Any, rows_of: Callable[[Rows], Iterable[Any]] | None = None) -> Any:
    """Makes packed batches with the column TIME a collection of their rows, each at its time."""

    def timed(batch: Rows) -> Iterator[TimestampedValue]:
        rows = rows_of(batch) if rows_of else batch.rows(row_type)
        times = batch.table[TIME].to_numpy().tolist()
        timestamps = {time: Timestamp(micros=time) for time in set(times)}
        return map(TimestampedValue, rows, map(timestamps.get, times))

    return (
        beam.FlatMap(lambda batch: timed(batch)).with_input_types(Any).with_output_types(row_type)
    )


def before_all_times(batches: beam.PCollection, label: str) -> beam.PCollection:
    """Holds the watermark back until these batches of a bounded collection have become rows.

    After a shuffle it stands at the end of time, and later windows would drop each row as late.
    A step that waits for its side input holds it, and so does a batch with the least timestamp.
    """
    early = batches | f"{label}Early" >> map_batches(
        lambda batch: [TimestampedValue(batch, MIN_TIMESTAMP)]
    )
    done = SideInput(early | f"{label}Done" >> map_batches(lambda _: ()))
    hold = run_once(batches.pipeline, f"{label}Hold", lambda _: (), done)
    return merged([early, hold], f"{label}Held")
