"""Choosing part of a corpus by the hash of each id, so that every step agrees on the choice."""

from collections.abc import Iterator
from dataclasses import replace

import apache_beam as beam
import mmh3
import numpy as np

from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches

_RESOLUTION = 1 << 30


class Sample:
    """A fraction of the packed documents or, if `size` is above 1, about that many of them."""

    def __init__(self, documents: beam.PCollection, size: float | None) -> None:
        self._size = size
        self._total: SideInput | int = 1
        if size and size > 1:
            self._total = SideInput(
                documents | "CountToSample" >> map_batches(lambda rows: [len(rows)]), sum
            )

    def of(self, batches: beam.PCollection, label: str, *id_columns: str) -> beam.PCollection:
        """Keeps the packed rows whose ids are all in the sample."""
        if self._size is None:
            return batches
        return batches | label >> map_batches(_sampled, id_columns, self._size, self._total)


def _sampled(rows: Rows, id_columns: tuple[str, ...], size: float, total: int) -> Iterator[Rows]:
    draws = np.array(
        [list(map(mmh3.hash, rows.table[name].to_pylist())) for name in id_columns], np.int64
    )
    chosen = (draws % _RESOLUTION < _RESOLUTION * size / max(1, total)).all(axis=0)
    yield replace(rows, table=rows.table.filter(chosen))
