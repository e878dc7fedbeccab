"""How far a run has come: a line that is redrawn on a screen, and now and then one in a log."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from beam_ssj.runners.internals.local.running_stage import RunningStage

_QUIET_SECONDS = 1.5
_REFRESH_SECONDS = 0.5
_LOG_SECONDS = 30
_CLEAR_LINE = "\r\033[K"


@contextmanager
def show_progress(job: str, runner: object) -> Iterator[None]:
    """Shows progress during the block. Only our local runner reports more than the time."""
    finished, started = threading.Event(), time.monotonic()

    def line() -> str:
        parts = [f"{job}: {_duration(time.monotonic() - started)}"]
        if stage := getattr(runner, "running", None):
            with suppress(RuntimeError):  # a step has added a counter meanwhile
                parts += _described(stage)
        return ", ".join(parts)

    is_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    show = _redraw if is_notebook or sys.stderr.isatty() else _log
    painter = threading.Thread(target=show, args=(line, finished), daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def _described(stage: RunningStage) -> list[str]:
    """Describes the running stage alone, since the later ones depend on what it finds."""
    (taken, total, counters), seconds = stage.progress(), time.monotonic() - stage.started
    parts = [f"stage {stage.number} of {stage.stage_count}"]
    if 0 < taken < total:  # the last few are still being worked on when all are taken
        parts += f"{taken / total:.0%} done", f"{_duration(seconds * (total / taken - 1))} left"
    for unit, amount in [*counters.items(), ("batches", taken)]:
        if amount:
            parts.append(f"{amount / seconds:,.{int(amount < 10 * seconds)}f} {unit}/s")
            break
    return [*parts, stage.name] if stage.name else parts


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _log(line: Callable[[], str], finished: threading.Event) -> None:
    while not finished.wait(float(os.environ.get("BEAM_SSJ_PROGRESS_SECONDS") or _LOG_SECONDS)):
        print(line(), file=sys.stderr, flush=True)


def _redraw(line: Callable[[], str], finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    width = shutil.get_terminal_size().columns - 1
    # A notebook knows no control code that clears a line.
    clear = _CLEAR_LINE if sys.stderr.isatty() else f"\r{' ' * width}\r"
    while not finished.wait(_REFRESH_SECONDS):
        # The cursor goes back to the start, so that any other output overwrites the line.
        sys.stderr.write(f"{clear}{line()[:width]}\r")
        sys.stderr.flush()
    sys.stderr.write(clear)
