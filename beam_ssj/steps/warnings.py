"""Lines for a job's summary that are found on workers.

Each travels as the name of a counter, since Dataflow hands back no metric that holds text. The
count is never read, so a retry changes nothing.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from beam_ssj.steps.counters import count

WARNINGS_NAMESPACE = "beam_ssj_remarks"
_MOST_LINES, _MOST_ITEMS = 200, 10


class WarningLine(NamedTuple):
    """The arguments of `warn`, for code that runs outside a step."""

    text: str
    item: str = ""


def warn(text: str, item: str = "") -> None:
    """Has the summary say `text` once, with all the items given for it. Call it in a step."""
    count(json.dumps([text, item]), namespace=WARNINGS_NAMESPACE)
    # A program that uses the library prints no summary.
    logging.getLogger(__name__).warning("%s", f"{text}: {item}" if item else text)


def warning_lines(recorded: Iterable[str]) -> list[str]:
    lines = list(_lines(sorted(map(json.loads, set(recorded)))))
    hidden = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {hidden:,} more warnings"] if hidden > 1 else lines


def _lines(warnings: list[list[str]]) -> Iterator[str]:
    for text, alike in groupby(warnings, lambda each: each[0]):
        items = [item for _, item in alike if item]
        more = f" and {len(items) - _MOST_ITEMS:,} more" if len(items) > _MOST_ITEMS else ""
        line = f"{text}: {', '.join(items[:_MOST_ITEMS])}{more}" if items else text
        # A file's name must not steer the terminal.
        yield "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)
