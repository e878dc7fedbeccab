"""Settings for the command's own process. A library user's process is never touched."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from typing import Any

_RESEND_SECONDS = 0.01

# Set by Ctrl-C or SIGTERM. A library may turn the interruption into an error of its own.
interrupted = threading.Event()


def configure_process() -> None:
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a shell may ignore it
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _resend_interruption
    # Beam's threads raise when an engine hangs up. The run's own failure is what we report.
    threading.excepthook = lambda raised: logging.error("in a thread", exc_info=raised.exc_value)
    # Importing Beam and Numba makes a million objects that live to the end. Searching them for
    # garbage, as they load and again at exit, is a quarter of a small job's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A thread that returns from a kernel waits this long for one that runs Python.
    sys.setswitchinterval(0.0002)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # it is unused, and its idle threads spin
    # With a heap of its own, Arrow keeps memory that NumPy needs, and a run passes its budget.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _interrupt(_number: int, _frame: Any) -> None:
    """Raises as Ctrl-C does, so that a terminated run cleans up too."""
    interrupted.set()
    raise KeyboardInterrupt


def _resend_interruption(dropped: Any) -> None:
    """Python drops what a finalizer or a callback from C raises, and Numba's compiler has many."""
    if not isinstance(dropped.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(dropped)
        return
    # A signal that was sent at once would be dropped too, inside this hook.
    threading.Timer(_RESEND_SECONDS, _signal_main_thread).start()


def _signal_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # this also wakes a thread that waits for a lock
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    else:
        signal.raise_signal(signal.SIGTERM)
