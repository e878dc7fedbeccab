"""Merging a stream of parts in memory proportional to the result, however long the stream."""

from collections.abc import Callable, Iterable, Sized
from typing import TypeVar

T = TypeVar("T")


def fold(
    parts: Iterable[T], merge: Callable[[list[T]], T], rows: Callable[[T], Sized], least: int
) -> T:
    """Merges whenever more rows wait than `least` and twice the result, which takes linear time."""
    held: list[T] = []
    waiting = 0
    for part in parts:
        held.append(part)
        waiting += len(rows(part))
        if waiting > max(least, 2 * len(rows(held[0]))):
            held, waiting = [merge(held)], 0
    return merge(held)
