"""What a stateful DoFn cannot do with the watermark, and a GroupByKey can.

A DoFn cannot see whether a row is late. Its timers also differ between runners: Prism fires one
when the watermark reaches it and Flink when it has passed, and on the direct runner a timer does
not hold the watermark back. A GroupByKey over very short windows is the same everywhere.
"""

from typing import Any

import apache_beam as beam
from apache_beam.coders.coders import IntervalWindowCoder
from apache_beam.transforms import window
from apache_beam.utils.timestamp import Timestamp

from beam_ssj.dedup.stream.stage import MILLISECOND


def by_millisecond(keyed: beam.PCollection, label: str, wait: int = 0) -> beam.PCollection:
    """Groups by key and millisecond, once the watermark has passed that and `wait` more.

    It drops what comes later than that. Until then it holds the watermark back.
    """
    earliest = window.TimestampCombiner.OUTPUT_AT_EARLIEST
    return (
        keyed
        | f"{label}Windows" >> beam.WindowInto(_Milliseconds(wait), timestamp_combiner=earliest)
        | f"{label}Group" >> beam.GroupByKey()
        | f"{label}Global" >> beam.WindowInto(window.GlobalWindows())
    )


def watermark_of(keyed: beam.PCollection, label: str, element_type: Any) -> beam.PCollection:
    """Gives no elements, and a watermark that passes each of these a step later than their own.

    Flattened with the output of a step that has timers, it keeps that output from being late.
    """
    keys = keyed | f"{label}Keys" >> beam.MapTuple(lambda key, _: (key, b"")).with_output_types(
        keyed.element_type
    )
    nothing = beam.FlatMap(lambda _: ()).with_output_types(element_type)
    return by_millisecond(keys, label) | f"{label}Nothing" >> nothing


class _Milliseconds(window.NonMergingWindowFn):
    """Gives an element one window, which starts with its millisecond."""

    def __init__(self, wait: int) -> None:
        self._micros = (1 + wait) * MILLISECOND

    def assign(self, context: Any) -> list[window.IntervalWindow]:
        start = context.timestamp.micros // MILLISECOND * MILLISECOND
        return [window.IntervalWindow(Timestamp(0, start), Timestamp(0, start + self._micros))]

    def get_window_coder(self) -> IntervalWindowCoder:
        return IntervalWindowCoder()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Milliseconds) and self._micros == other._micros

    def __hash__(self) -> int:
        return self._micros
