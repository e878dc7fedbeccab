"""A worker process of a local run. It is a fork of the launcher, so it knows every stage.

The launcher sends the name of a method with its arguments. While a task runs, the worker may ask
for a side input, and reports its progress.
"""

import pickle
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import pyarrow as pa

from beam_ssj.native.threads import limit_threads
from beam_ssj.runners.internals.local.steps import Inputs, Steps
from beam_ssj.runners.store import Store

DONE, FAILED, PROGRESS, SIDE_INPUT = "done", "failed", "progress", "side input"

_REPORT_SECONDS = 0.5


def free_memory(store: Store, collections: Sequence[int]) -> None:
    store.free(collections)
    for pool in pa.default_memory_pool(), pa.system_memory_pool():  # NumPy uses the second.
        pool.release_unused()


class Worker:
    def __init__(self, run: Any, store: Store, connection: Connection) -> None:
        self._run, self._store, self._connection = run, store, connection
        self._steps: Steps | None = None
        self._is_in_task = False
        self._lock = threading.Lock()

    def serve(self) -> None:
        threading.Thread(target=self._report_progress, daemon=True).start()
        while True:
            method, *arguments = self._connection.recv()
            try:
                getattr(self, method)(*arguments)
            except Exception as error:
                self._answer(FAILED, _sendable(error))

    def run_task(self, stage: str, threads: int, inputs: Inputs) -> None:
        started = time.process_time()
        limit_threads(threads)
        if not self._steps:
            context = self._run.bundle_manager_for(self._run.stages[stage])
            self._steps = Steps(context.process_bundle_descriptor, self)
        self._is_in_task = True
        outputs = self._steps.run(inputs)
        self._answer(DONE, (outputs, time.process_time() - started))

    def end_stage(self) -> None:
        steps, self._steps = self._steps, None
        assert steps
        metrics = steps.report().metrics
        steps.close()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # A worker is killed at the end of the run.
        self._answer(DONE, metrics)

    def free(self, collections: Sequence[int]) -> None:
        free_memory(self._store, collections)

    def get_raw(self, key: Any, _continuation: bytes | None = None) -> tuple[bytes, None]:
        """Fetches a side input for Beam. It holds handles, where its values are packed."""
        with self._lock:
            self._connection.send((SIDE_INPUT, key.SerializeToString()))
            return self._connection.recv()[0], None

    def _answer(self, kind: str, content: Any) -> None:
        with self._lock:
            self._is_in_task = False
            self._connection.send((kind, content))

    def _report_progress(self) -> None:
        while True:
            time.sleep(_REPORT_SECONDS)
            # A step may add a counter meanwhile, and the launcher may have ended.
            with self._lock, suppress(RuntimeError, ConnectionError):
                if self._is_in_task and self._steps:
                    self._connection.send((PROGRESS, self._steps.report()))


def _sendable(error: Exception) -> Exception:
    """Keeps the error's class if it can be pickled. Its traceback becomes a note."""
    described = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(described)
    copy.__cause__ = None
    copy.add_note(f"In a worker process:\n{described}")
    return copy
