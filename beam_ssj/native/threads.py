"""A process's one thread pool, for work that releases the GIL."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from beam_ssj.native.machine import processor_quota

THREADS_VARIABLE = "BEAM_SSJ_THREADS"

T = TypeVar("T")


def core_count() -> int:
    shown = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(filter(None, (shown, processor_quota())), default=1)


_share_of_cores: int | None = None


def limit_threads(count: int) -> None:
    """Sets this process's share of the cores, where several processes work side by side."""
    global _share_of_cores
    _share_of_cores = count


def thread_count() -> int:
    return _share_of_cores or int(os.environ.get(THREADS_VARIABLE) or core_count())


_this_thread = threading.local()


@functools.cache
def _pool(_process_id: int, threads: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so it gets a pool of its own."""
    return ThreadPoolExecutor(threads, "beam_ssj", setattr, (_this_thread, "in_pool", True))


def started(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Submits a call to the pool, or makes it directly if there is no other thread to use.

    A thread of the pool makes it directly too, to avoid a deadlock.
    """
    if thread_count() > 1 and not getattr(_this_thread, "in_pool", False):
        return _pool(os.getpid(), thread_count()).submit(function, *arguments)
    made: Future[T] = Future()
    made.set_result(function(*arguments))
    return made


class Backlog(Generic[T]):
    """Runs calls on the pool, few enough at once to bound memory. Results keep their order."""

    def __init__(self) -> None:
        self._running: deque[Future[T]] = deque()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """Starts one call, and yields the earliest results that are done or must be waited for."""
        self._running.append(started(function, *arguments))
        while self._running and (
            len(self._running) > 2 * thread_count() or self._running[0].done()
        ):
            yield self._running.popleft().result()

    def drain(self) -> Iterator[T]:
        while self._running:
            yield self._running.popleft().result()


def threaded_map(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    backlog: Backlog[T] = Backlog()
    for item in items:
        yield from backlog.submit(function, item)
    yield from backlog.drain()


def read_ahead(items: Iterator[T], depth: int = 1, waits: bool = False) -> Generator[T, None, None]:
    """Makes up to `depth` items in advance, on another thread. No item may be None.

    With one core that only pays if making an item `waits`, as for a download.
    """
    if thread_count() == 1 and not waits:
        return (item for item in items)
    reader = ThreadPoolExecutor(1, thread_name_prefix="beam_ssj_reader")
    coming = deque(reader.submit(next, items, None) for _ in range(depth))

    def handed_on() -> Generator[T, None, None]:
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(reader.submit(next, items, None))
                yield item
        finally:
            reader.shutdown(cancel_futures=True)

    return handed_on()
