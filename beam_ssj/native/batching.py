"""Holding items until they make a batch of a given size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Batcher(Generic[T]):
    """A batch is full once its items' sizes add up to `size`, so it can be one item larger."""

    def __init__(self, size: float) -> None:
        self._size, self._filled = size, 0.0
        self._held: list[T] = []

    def add(self, item: T, size: float) -> list[T]:
        """Gives the batch if this item fills it, and otherwise an empty list."""
        self._held.append(item)
        self._filled += size
        return self.flush() if self._filled >= self._size else []

    def flush(self) -> list[T]:
        held, self._held, self._filled = self._held, [], 0.0
        return held


def batched(items: Iterable[T], size: float, size_of: Callable[[T], float]) -> Iterator[list[T]]:
    batcher = Batcher[T](size)
    for item in items:
        if batch := batcher.add(item, size_of(item)):
            yield batch
    if batch := batcher.flush():
        yield batch
