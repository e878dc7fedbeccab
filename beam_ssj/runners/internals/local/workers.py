"""The launcher's side of a local run's worker processes.

Beam's own are started anew, each for seconds, and are served on every network interface. They get
one fixed share of each stage, and are waited for without end if they die.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from apache_beam.internal import cloudpickle_pickler
from apache_beam.portability.api import beam_fn_api_pb2

from beam_ssj.native.preloading import preload_numba
from beam_ssj.runners.forks import Fork
from beam_ssj.runners.internals.checks import require_attributes
from beam_ssj.runners.internals.local.steps import Inputs, Outputs, Report
from beam_ssj.runners.internals.local.worker import FAILED, PROGRESS, SIDE_INPUT, Worker
from beam_ssj.runners.sharing import Sharing
from beam_ssj.runners.store import Store
from beam_ssj.runners.task_log import TaskTimes

require_attributes(cloudpickle_pickler, "_pickle_lock")


def library_locks() -> list[Any]:
    """Gives the locks that a worker needs, and that the user's other threads may hold for long."""
    from numba.core.compiler_lock import global_compiler_lock  # Numba is slow to import.

    require_attributes(global_compiler_lock, "_lock")
    return [cloudpickle_pickler._pickle_lock, global_compiler_lock._lock]


class Workers:
    """Forks each worker when a stage first needs it."""

    def __init__(self, run: Any, store: Store) -> None:
        self._run, self._store = run, store
        self._forks: list[Fork] = []
        self.reports: dict[int, Report] = {}  # the latest of each worker in the running stage

    def run_tasks(
        self, stage: str, sharing: Sharing, tasks: Iterable[Inputs], times: list[TaskTimes]
    ) -> Iterator[Outputs]:
        """Gives each task to the next worker that is idle. The outputs keep the tasks' order."""
        self._start(sharing.workers)
        stage_start, waiting = time.monotonic(), enumerate(tasks)
        running: dict[int, tuple[int, int, float]] = {}
        early: dict[int, Outputs] = {}
        handed_on = 0

        def feed(worker: int) -> None:
            if task := next(waiting, None):
                running[worker] = task[0], len(task[1]), time.monotonic()
                self._forks[worker].send("run_task", stage, sharing.threads, task[1])

        for worker in range(sharing.workers):
            feed(worker)
        while running:
            worker, (outputs, processor) = self._next_answer(running)
            number, elements, start = running.pop(worker)
            feed(worker)
            self.reports[worker] = Report(0, self.reports.get(worker, Report(0, [])).metrics)
            elapsed = time.monotonic() - start
            times.append(TaskTimes(worker, elements, start - stage_start, elapsed, processor))
            early[number] = outputs
            while handed_on in early:
                yield early.pop(handed_on)
                handed_on += 1

    def end_stage(self) -> list[bytes]:
        """Has the workers drop the stage's steps, and gives their metrics."""
        for worker in self.reports:
            self._forks[worker].send("end_stage")
        metrics = [info for worker in self.reports for info in self._next_answer([worker])[1]]
        self.reports = {}
        return metrics

    def free(self, collections: Sequence[int]) -> None:
        for fork in self._forks:
            fork.send("free", collections)

    def close(self) -> None:
        for fork in self._forks:
            fork.kill()
        for fork in self._forks:
            fork.wait()

    def _start(self, count: int) -> None:
        if not self._forks:
            preload_numba()
            self._store.share()
        while len(self._forks) < count:
            self._forks.append(Fork(self._serve, self._forks, library_locks()))

    def _serve(self, connection: Connection) -> None:
        self._store.enter_fork(len(self._forks))
        Worker(self._run, self._store, connection).serve()

    def _next_answer(self, workers: Iterable[int]) -> tuple[int, Any]:
        """Serves these workers until one of them is done."""
        by_connection: dict[Any, int] = {self._forks[each].connection: each for each in workers}
        while True:
            for worker in map(by_connection.__getitem__, wait(by_connection)):
                kind, content = self._forks[worker].receive()
                if kind == SIDE_INPUT:
                    key = beam_fn_api_pb2.StateKey.FromString(content)
                    self._forks[worker].send(self._run.state_servicer.get_raw(key)[0])
                elif kind == PROGRESS:
                    self.reports[worker] = content
                elif kind == FAILED:
                    raise content
                else:
                    return worker, content
