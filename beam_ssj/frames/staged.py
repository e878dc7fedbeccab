"""A table as a temporary Arrow file, which workers map into memory and read as documents."""

from collections.abc import Iterator
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.native.arrays import Array, offsets_of, pieces, single_chunk
from beam_ssj.rows import Document
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.counters import announce_input
from beam_ssj.steps.documents import DocumentBatch, DocumentSource
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.shuffle import spread
from beam_ssj.steps.transform import Transform

_BATCH_BYTES, _BYTES_PER_ROW, _BATCHES_PER_TASK = 4 << 20, 64, 8


class _Batches(NamedTuple):
    """Some of the file's batches, which one task reads."""

    path: str
    numbers: range
    is_cheap_to_reread: bool = True

    @property
    def name(self) -> str:
        return str(self.numbers)

    def tables(self) -> Iterator[pa.Table]:
        file = pa.ipc.open_file(pa.memory_map(self.path))
        return (pa.table(file.get_batch(number)) for number in self.numbers)

    def documents(
        self, record_positions: Array, digests: Array
    ) -> Iterator[tuple[pa.Array, pa.Array]]:
        for table in self.tables():
            rows = np.flatnonzero(np.isin(table["record_position"].to_numpy(), record_positions))
            if len(rows):
                yield single_chunk(table["id"].take(rows)), single_chunk(table["text"].take(rows))

    def located(self, record_positions: Array) -> dict[str, pa.Array]:
        return {"file": pa.nulls(len(record_positions))}


class ReadStaged(Transform):
    """Writes what `Table.documents` gives to a file, and reads its rows as documents."""

    def __init__(self, path: str, table: pa.Table) -> None:
        super().__init__()
        # No digest is checked: the file is ours alone.
        table = table.append_column("digest", [np.zeros(len(table), np.uint32)])
        sizes = offsets_of(pc.binary_length(table["text"]).to_numpy() + _BYTES_PER_ROW)
        cuts = list(pieces(sizes, _BATCH_BYTES))
        with pa.ipc.new_file(path, table.schema) as file:
            for start, stop in cuts:
                file.write_table(table[start:stop].combine_chunks())
        self._path, self._count = path, len(cuts)
        further = (name for name in table.column_names if name.startswith(FIELD_PREFIX))
        fields = tuple(name.removeprefix(FIELD_PREFIX) for name in further)
        self._source = DocumentSource(fields, has_unique_ids=True)  # `Table` has checked them.

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        tasks = spread(
            run_once(begin.pipeline, "Plan", _tasks, self._path, self._count, keyed=True), "Spread"
        )
        batches = tasks | "Map" >> map_batches(_read)
        return attach(batches | "Unpack" >> to_rows(Document, DocumentBatch), self._source)


def _tasks(path: str, count: int) -> Iterator[tuple[int, _Batches]]:
    announce_input(count * _BATCH_BYTES)
    for first in range(0, count, _BATCHES_PER_TASK):
        yield (
            first // _BATCHES_PER_TASK,
            _Batches(path, range(count)[first : first + _BATCHES_PER_TASK]),
        )


def _read(source_split: _Batches) -> Iterator[DocumentBatch]:
    return (DocumentBatch(table, source_split) for table in source_split.tables())
