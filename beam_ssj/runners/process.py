"""Settings for a process that is ours alone. A library user's process is never touched."""

import atexit
import gc
import importlib
import logging
import os
import signal
import sys
import threading

from beam_ssj.runners.heap import tune_heap

_UNUSED_CONNECTORS = ("bson", "apache_beam.io.gcp.bigquery")
# Each stage ends by waiting for the next tick of Beam's sampler, by default up to 200 ms away.
SAMPLING_MILLISECONDS = 4


def tune_process(budget: int, needed_bytes: int = 0) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as after Ctrl-C
    # Beam's threads raise when an engine hangs up. The run's own failure is what we report.
    threading.excepthook = lambda raised: logging.error("in a thread", exc_info=raised.exc_value)
    # Importing Beam and Numba makes a million objects that live to the end. Collecting among
    # them, as they load and again at exit, is a quarter of a small job's time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # A thread that returns from a kernel waits this long for one that runs Python.
    sys.setswitchinterval(0.0002)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused, and its idle threads spin
    tune_heap(budget, needed_bytes)


def import_beam_lightly() -> None:
    """Beam loads its optional connectors whenever it can, which is a tenth of a small job."""
    logging.getLogger("apache_beam.io.mongodbio").disabled = True  # it would miss its client
    hidden = [name for name in _UNUSED_CONNECTORS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("apache_beam")
    finally:
        for name in hidden:
            del sys.modules[name]
    sampler = importlib.import_module("apache_beam.runners.worker.statesampler").StateSampler
    sampler.__init__.__defaults__ = (SAMPLING_MILLISECONDS,)
