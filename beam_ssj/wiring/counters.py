"""Counting with Beam metrics."""

from collections.abc import Iterator, Sized
from typing import Any, NamedTuple, SupportsInt

from apache_beam.metrics import Metrics

from beam_ssj.native.arrays import Array

NAMESPACE = "beam_ssj"


class Count(NamedTuple):
    """A count made on a pool thread, where Beam's metrics cannot be reached."""

    name: str
    amount: Any

    def record(self) -> None:
        count(*self)


class Observations(Count):
    """Likewise, an array of values for a distribution."""

    def record(self) -> None:
        observe_all(*self)


def count(name: str, amount: SupportsInt = 1) -> None:
    Metrics.counter(NAMESPACE, name).inc(int(amount))


def counted(batch: Sized, name: str) -> Iterator[Sized]:
    """A step that hands a batch on, and adds its rows to a counter."""
    count(name, len(batch))
    yield batch


def observe(name: str, value: int) -> None:
    Metrics.distribution(NAMESPACE, name).update(int(value))


def observe_all(name: str, values: Array) -> None:
    distribution = Metrics.distribution(NAMESPACE, name)
    for value in values.tolist():
        distribution.update(value)
