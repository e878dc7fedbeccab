"""Choosing part of a corpus by the hash of each id, so that every step agrees on the choice."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import AsIter

from beam_ssj.rows import Document
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.shuffle import flat_map, string_partitions

_RESOLUTION = 1 << 30


class Sample:
    """A fraction of the documents or, if `size` is above 1, about that many of them."""

    def __init__(self, documents: beam.PCollection, size: float) -> None:
        batches = packed_batches(documents, "ToSample", Document)
        self._size = size
        self._counts = []
        if size > 1:
            self._counts.append(
                AsIter(batches | "CountToSample" >> flat_map(lambda rows: [len(rows)]))
            )
        sampled = self.of(batches, "SampleDocuments", "id")
        self.documents = sampled | "UnpackSample" >> beam.ParDo(Unpack(Document))

    def of(self, batches: beam.PCollection, label: str, *id_columns: str) -> beam.PCollection:
        """The packed rows whose ids are all in the sample."""
        return batches | label >> flat_map(_sampled, id_columns, self._size, *self._counts)


def _sampled(
    rows: Rows, id_columns: tuple[str, ...], size: float, counts: Iterable[int] = (1,)
) -> Iterator[Rows]:
    limit = _RESOLUTION * size / max(1, sum(counts))
    chosen = [string_partitions(rows.table[column], _RESOLUTION) < limit for column in id_columns]
    yield Rows(rows.table.filter(np.all(chosen, axis=0)))
