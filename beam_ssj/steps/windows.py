"""Fixed and session windows: the rows of one group in one window meet on one worker.

The batch steps wait for side inputs about the whole corpus, and coalesce batches across elements,
so they serve only the global window. A transform calls the same plain functions here, in a row.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.transforms.trigger import AfterWatermark, DefaultTrigger
from apache_beam.transforms.window import FixedWindows, GlobalWindows, Sessions

from beam_ssj.errors import InputError
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.shuffle import merged

_Keyed = beam.typehints.KV[str, Any]


def needs_windows(given: Any) -> bool:
    """Tells whether any of the collections is a stream, or is not in the global window."""
    sides = given.values() if isinstance(given, Mapping) else [given]
    return any(
        isinstance(side, beam.PCollection)
        and not (side.is_bounded and isinstance(side.windowing.windowfn, GlobalWindows))
        for side in sides
    )


def require_whole_windows(sides: Sides, transform: str, with_findings: bool) -> None:
    """Refuses all but windows that are complete when they fire, and hold each row once."""
    if with_findings:
        raise InputError(f"{transform} has no findings in windows: a report needs the whole input")
    for side in sides.values():
        _require_whole(side.windowing, transform)
    first, *others = (side.windowing.windowfn for side in sides.values())
    if any(other != first for other in others):
        raise InputError(f"{transform} needs the same windows on the left and on the right")


def _require_whole(windowing: Any, transform: str) -> None:
    windows, trigger = windowing.windowfn, windowing.triggerfn
    if isinstance(windows, GlobalWindows):
        raise InputError(
            f"{transform} needs a bounded collection, or FixedWindows or Sessions on all its input"
        )
    if type(windows) not in (FixedWindows, Sessions):
        raise InputError(
            f"{transform} works in FixedWindows and Sessions, where each row has one window, "
            f"and not in {type(windows).__name__}: apply those afterwards"
        )
    is_plain = isinstance(trigger, AfterWatermark) and not (trigger.early or trigger.late)
    if not (is_plain or isinstance(trigger, DefaultTrigger)):
        raise InputError(
            f"{transform} needs a window's rows all at once, but the trigger {trigger!r} gives "
            "them in parts: use the default trigger"
        )
    if windowing.allowed_lateness > 0:
        raise InputError(
            f"{transform} cannot compare a late row with a window that has come out: "
            "leave allowed_lateness at 0"
        )


def by_window(keyed: Sides) -> beam.PCollection:
    """Takes (group, value). Gives a dict for each group of each window, with each side's values.

    A session is that of a group.
    """
    names = list(keyed)

    def by_side(group: tuple[str, Iterable[tuple[str, Any]]]) -> Iterator[dict[str, list[Any]]]:
        values: dict[str, list[Any]] = {name: [] for name in names}
        for name, value in group[1]:
            values[name].append(value)
        yield values

    named = [
        side | f"Side{name}" >> beam.Map(_with_side, name).with_output_types(_Keyed)
        for name, side in keyed.items()
    ]
    grouped = merged(named, "BothSides") | "GroupForWindow" >> beam.GroupByKey()
    return grouped | "BySide" >> map_batches(by_side)


def _with_side(element: Any, name: str) -> Any:
    return element[0], (name, element[1])
