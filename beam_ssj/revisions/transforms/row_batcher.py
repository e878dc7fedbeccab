"""Batches of a bounded size, from rows that can each hold megabytes of text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from beam_ssj.native.batching import Batcher, batched
from beam_ssj.steps.batches import Rows, arrow_schema
from beam_ssj.steps.counters import count
from beam_ssj.steps.transform import PackedStep, at_bundle_end

_BATCH_CHARACTERS = 4 << 20
_ROW_OVERHEAD = 300


def batch_of(rows: list[Any], row_type: Any) -> Rows:
    """Makes a batch of rows that are exactly of this NamedTuple, by transposing them."""
    return Rows(pa.table(list(zip(*rows, strict=True)), schema=arrow_schema(row_type)))


def in_lists(rows: Iterable[Any]) -> Iterator[list[Any]]:
    return batched(rows, _BATCH_CHARACTERS, _size_of)


def _size_of(row: Any) -> int:
    return _ROW_OVERHEAD + sum([len(cell) for cell in row if type(cell) is str])


class BatchingFn(PackedStep):
    """A step that gathers the rows of many small elements into batches, and what they count."""

    def __init__(self, row_type: Any) -> None:
        self.row_type = row_type

    def start_bundle(self) -> None:
        self._batcher = Batcher[Any](_BATCH_CHARACTERS)
        self.counts: Counter[str] = Counter()

    def batches(self, rows: Iterable[Any]) -> Iterator[Rows]:
        for row in rows:
            if full := self._batcher.add(row, _size_of(row)):
                yield self._batch(full)

    def finish_bundle(self) -> Any:
        if rest := self._batcher.flush():
            yield at_bundle_end(self._batch(rest))
        for name, amount in self.counts.items():
            count(name, amount)

    def _batch(self, rows: list[Any]) -> Rows:
        count("rows", len(rows))
        return batch_of(rows, self.row_type)
