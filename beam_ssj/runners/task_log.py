"""A record of where a local run's time went, from which benchmarks/cores.py simulates others."""

import json
import time
from typing import Any, NamedTuple


class TaskTimes(NamedTuple):
    """All times are in seconds."""

    worker: int | None  # None is the launcher.
    elements: int | None  # They are only counted where a stage is shared.
    waited: float  # from the stage's start to the task's
    elapsed: float
    processor: float


class TaskLog:
    """Writes a line of JSON for each stage, with its tasks and the launcher's own time."""

    def __init__(self, path: str | None) -> None:
        self._path, self._accounted = path, 0.0
        self._lines: list[dict[str, Any]] = []

    def add_stage(self, name: str, tasks: list[TaskTimes]) -> None:
        """The launcher's time is all since the stage before, and so at first its start-up."""
        earlier, self._accounted = self._accounted, time.process_time()
        in_tasks = sum(task.processor for task in tasks if task.worker is None)
        launcher = self._accounted - earlier - in_tasks
        listed = [task._asdict() for task in tasks]
        self._lines.append({"stage": name, "launcher": launcher, "tasks": listed})

    def write(self) -> None:
        if self._path:
            with open(self._path, "w", encoding="utf-8") as file:
                file.writelines(json.dumps(line) + "\n" for line in self._lines)
