"""Totals by key, combined on each worker before the shuffle."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.web.tally import Tally
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.packed import Keyed, PackedFn, at_bundle_end
from beam_ssj.wiring.shuffle import for_each_group, partition_count, partition_rows
from beam_ssj.wiring.transform import Transform

HELD_BYTES = 64 << 20
_SHUFFLED_ROWS = 1 << 18  # at a time: engines refuse large elements

Step = Callable[[pa.Table], pa.Table]


class Totals(Transform):
    """From packed `Rows` to rows of `row_type`.

    Args:
        row_type: of the result.
        prepare: from a batch to its key columns and, last, the column to reduce.
        function: "sum" or "max".
        together: the key column whose equal values `finish` must see at once.
        finish: from final totals to the columns of `row_type`.
    """

    def __init__(
        self,
        row_type: type,
        *,
        prepare: Step,
        function: str = "sum",
        together: str,
        finish: Step = lambda totals: totals,
    ) -> None:
        super().__init__()
        self._row_type, self._function, self._together = row_type, function, together
        self._prepare, self._finish = prepare, finish

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        partitions = partition_count(batches.pipeline)
        combine = _CombineFn(self._prepare, self._function, self._together, partitions)
        parts = batches | "Combine" >> beam.ParDo(combine).with_output_types(Keyed)
        totals = for_each_group(parts, "Total", _total, self._function, self._finish)
        return totals | "Unpack" >> beam.ParDo(Unpack(self._row_type))


class _CombineFn(PackedFn):
    def __init__(self, prepare: Step, function: str, together: str, partitions: int) -> None:
        self._prepare, self._function = prepare, function
        self._together, self._partitions = together, partitions

    def start_bundle(self) -> None:
        self._tally = Tally(self._function)

    def process(self, rows: Rows) -> Any:
        if len(table := self._prepare(rows.table)):
            self._tally.add(table)
        if self._tally.reduced_bytes >= HELD_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Any:
        if self._tally:
            yield from map(at_bundle_end, self._flush())

    def _flush(self) -> Iterator[tuple[int, Rows]]:
        table = self._tally.total()
        self.start_bundle()
        count("shuffled_rows", len(table))
        for start in range(0, len(table), _SHUFFLED_ROWS):
            rows = Rows(table.slice(start, _SHUFFLED_ROWS))
            yield from partition_rows(rows, self._together, self._partitions)


def _total(parts: Iterable[Rows], function: str, finish: Step) -> Iterator[Rows]:
    tally = Tally(function)
    for part in parts:
        tally.add(part.table)
    totals = finish(tally.total())
    count("rows", len(totals))
    for start in range(0, len(totals), _SHUFFLED_ROWS):
        yield Rows(totals.slice(start, _SHUFFLED_ROWS))
