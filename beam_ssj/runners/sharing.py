"""How a local run shares a stage's input among its worker processes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

MOST_WORKERS = 256
LARGE_RUN_BYTES = 16 << 20  # A run that reads or shuffles less is done before workers would pay.

_RUNNING_SHARE = 0.6  # of the memory budget, for the tasks in flight
_WORKER_BYTES = 96 << 20  # This is a worker's own, beside what it shares with the launcher.
# A task needs about this many bytes for each stored byte of its element, and of its side inputs.
_PER_ELEMENT_BYTE, _PER_SIDE_BYTE = 6, 3
_TASKS_PER_WORKER = 2  # of the first round


class Sharing(NamedTuple):
    workers: int  # One means the launcher itself.
    threads: int  # of each


def affordable_workers(budget: int, task_bytes: float = 0) -> int:
    return max(1, int(_RUNNING_SHARE * budget // (_WORKER_BYTES + task_bytes)))


def share_stage(
    workers: int, cores: int, budget: int, elements: int, main_bytes: int, side_bytes: int
) -> Sharing:
    """Uses as many workers as the input can feed and the budget allows. Threads fill the rest."""
    need = _PER_ELEMENT_BYTE * main_bytes / max(1, elements) + _PER_SIDE_BYTE * side_bytes
    used = max(1, min(workers, elements, affordable_workers(budget, need)))
    # A few elements are seldom of one size, so spare threads take the cores that fall idle.
    busy = min(used, elements / _TASKS_PER_WORKER) if used > 1 else 1
    return Sharing(used, min(cores, math.ceil(cores / busy)))


def task_ranges(elements: int, workers: int) -> Iterator[range]:
    """Cuts the input into ever smaller tasks, so that the workers end at about the same time.

    The cuts do not depend on timing, so the parts of an output folder are the same in each run.
    """
    start = 0
    while start < elements:
        size = max(1, (elements - start) // (_TASKS_PER_WORKER * workers))
        yield range(start, start + size)
        start += size
