"""What a stateful DoFn cannot do with the watermark, and a GroupByKey can.

A DoFn cannot see whether a row is late. Its timers also differ between runners: Prism fires one
when the watermark reaches it and Flink when it has passed, and on the direct runner a timer does
not hold the watermark back. A GroupByKey over short windows is the same everywhere.
"""

from typing import Any

import apache_beam as beam
from apache_beam.transforms import window
from apache_beam.utils.timestamp import Duration

from beam_ssj.dedup.stream.stage import MILLISECOND, TICK


def by_tick(keyed: beam.PCollection, label: str, after_timers: bool = False) -> beam.PCollection:
    """Groups by key and tick once the watermark has passed the tick, and drops what comes later.

    Until then it holds the watermark at the earliest element. With `after_timers` it waits a
    millisecond more, for timers at the tick's end. An element of a tick's first millisecond is
    then in the tick before too, so each group is given with the start of its tick.
    """
    tick, longer = Duration(micros=TICK), Duration(micros=TICK + MILLISECOND)
    # Flink runs no window function of our own in a stream.
    windows = window.SlidingWindows(longer, tick) if after_timers else window.FixedWindows(tick)
    earliest = window.TimestampCombiner.OUTPUT_AT_EARLIEST
    return (
        keyed
        | f"{label}Windows" >> beam.WindowInto(windows, timestamp_combiner=earliest)
        | f"{label}Group" >> beam.GroupByKey()
        | f"{label}Ticks" >> beam.Map(_with_start).with_output_types(Any)
        | f"{label}Global" >> beam.WindowInto(window.GlobalWindows())
    )


def _with_start(group: Any, tick: Any = beam.DoFn.WindowParam) -> Any:
    return group[0], tick.start.micros, list(group[1])


def watermark_of(keyed: beam.PCollection, label: str, element_type: Any) -> beam.PCollection:
    """Gives no elements, and a watermark that passes each of these a step later than their own.

    Flattened with the output of a step that has timers, it keeps that output from being late.
    """
    keys = beam.MapTuple(lambda key, _: (key, b"")).with_output_types(keyed.element_type)
    nothing = beam.FlatMap(lambda _: ()).with_output_types(element_type)
    return by_tick(keyed | f"{label}Keys" >> keys, label) | f"{label}Nothing" >> nothing
