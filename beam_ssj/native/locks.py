"""Locks that a process's threads share, and that a fork must not find held.

A fork has only the thread that made it. A lock that another thread held would stay held for ever.
"""

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_RETRY_SECONDS = 0.002

_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_adding = threading.RLock()


def process_lock() -> "threading.RLock":
    """Makes a lock for something that outlives a run, such as a cache."""
    with _adding:
        _locks.add(lock := threading.RLock())
    return lock


@contextmanager
def holding_process_locks(*others: Any) -> Iterator[None]:
    """Takes all the locks at once or none, since other threads take them in any order."""
    while True:
        with ExitStack() as held:
            held.enter_context(_adding)
            for lock in (*_locks, *others):
                if not lock.acquire(blocking=False):
                    break
                held.callback(lock.release)
            else:
                yield
                return
        time.sleep(_RETRY_SECONDS)
