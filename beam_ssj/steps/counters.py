"""Counting with Beam metrics, from a bundle's own thread or from the pool."""

import threading
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import SupportsInt

from apache_beam.metrics import Metrics

from beam_ssj.native.arrays import Array

NAMESPACE = "beam_ssj"
INPUT_NAMESPACE = "beam_ssj_input"

_this_thread = threading.local()


@contextmanager
def deferred_counts() -> Iterator[list[Callable[[], None]]]:
    """Collects what is counted meanwhile. Only a bundle's own thread can reach Beam's metrics."""
    outer, _this_thread.deferred = getattr(_this_thread, "deferred", None), []
    try:
        yield _this_thread.deferred
    finally:
        _this_thread.deferred = outer


def _record(update: Callable[[], None]) -> None:
    if (deferred := getattr(_this_thread, "deferred", None)) is None:
        update()
    else:
        deferred.append(update)


def count(name: str, amount: SupportsInt = 1, namespace: str = NAMESPACE) -> None:
    total = int(amount)
    _record(lambda: Metrics.counter(namespace, name).inc(total))


def announce_input(size: SupportsInt) -> None:
    """Says how many bytes a reader is about to read. A local run starts workers for many."""
    count("bytes", size, INPUT_NAMESPACE)


def counted(batch: Sized, name: str) -> Iterator[Sized]:
    """Hands a batch on, and adds its rows to a counter."""
    count(name, len(batch))
    yield batch


def observe(name: str, value: int) -> None:
    _record(lambda: Metrics.distribution(NAMESPACE, name).update(int(value)))


def observe_all(name: str, values: Array) -> None:
    def update() -> None:
        distribution = Metrics.distribution(NAMESPACE, name)
        for value in values.tolist():
            distribution.update(value)

    _record(update)
