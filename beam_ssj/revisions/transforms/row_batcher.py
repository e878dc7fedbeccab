"""Batches of a bounded size, from rows that can each hold megabytes of text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from beam_ssj.wiring.batches import Rows, arrow_schema
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.packed import PackedFn, at_bundle_end

_BATCH_CHARACTERS = 4 << 20
_ROW_OVERHEAD = 300


def batch_of(rows: list[Any], row_type: Any) -> Rows:
    """Makes a batch of rows that are exactly of this NamedTuple, by transposing them."""
    return Rows(pa.table(list(zip(*rows, strict=True)), schema=arrow_schema(row_type)))


def in_lists(rows: Iterable[Any]) -> Iterator[list[Any]]:
    batcher = _Batcher()
    yield from batcher.add(rows)
    if batcher.held:
        yield batcher.held


class _Batcher:
    def __init__(self) -> None:
        self.held: list[Any] = []
        self._size = 0

    def add(self, rows: Iterable[Any]) -> Iterator[list[Any]]:
        for row in rows:
            self.held.append(row)
            self._size += _ROW_OVERHEAD + sum([len(cell) for cell in row if type(cell) is str])
            if self._size >= _BATCH_CHARACTERS:
                full, self.held, self._size = self.held, [], 0
                yield full


class BatchingFn(PackedFn):
    """A step that gathers the rows of many small elements into batches, and what they count."""

    def __init__(self, row_type: Any) -> None:
        self.row_type = row_type

    def start_bundle(self) -> None:
        self._batcher = _Batcher()
        self.counts: Counter[str] = Counter()

    def batches(self, rows: Iterable[Any]) -> Iterator[Rows]:
        return map(self._batch, self._batcher.add(rows))

    def finish_bundle(self) -> Any:
        if self._batcher.held:
            yield at_bundle_end(self._batch(self._batcher.held))
        for name, amount in self.counts.items():
            count(name, amount)

    def _batch(self, rows: list[Any]) -> Rows:
        count("rows", len(rows))
        return batch_of(rows, self.row_type)
