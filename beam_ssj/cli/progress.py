"""A line on the terminal that shows a long run to be alive."""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from beam_ssj.wiring.counters import running_totals

_QUIET_SECONDS = 1.5
_REFRESH_SECONDS = 0.25
CLEAR_LINE = "\r\033[K"


@contextmanager
def show_progress(job: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(job, finished), daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def _paint(job: str, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(_QUIET_SECONDS):
        return
    while not finished.wait(_REFRESH_SECONDS):
        counts = [f"{name} {value:,}" for name, value in running_totals.copy().items() if value]
        line = "  ".join([f"{job}: {time.monotonic() - started:.0f} s", *counts])
        # The cursor goes back to the start, so that any other output overwrites the line.
        sys.stderr.write(f"{CLEAR_LINE}{line[: shutil.get_terminal_size().columns - 1]}\r")
        sys.stderr.flush()
    sys.stderr.write(CLEAR_LINE)
