"""Numbers users' own rows in input order, as a reader's documents are numbered already."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import repeated_id
from beam_ssj.ids import id_key
from beam_ssj.native.arrays import groups
from beam_ssj.native.hashing import hash_strings
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.shelves import shelf_of
from beam_ssj.wiring.shuffle import flat_map, for_each_group, whole_table

SHELF_BYTES = 16 << 20  # of text, on average
_BYTES_PER_ROW, _ROW_BITS = 256, 32


def in_input_order(batches: beam.PCollection) -> beam.PCollection:
    """Sorts by place, then id, into a batch for each shelf, and numbers the places anew.

    A row's id and size alone decide whether it opens a shelf, so every attempt agrees.
    """
    range_starts = Once(batches | "RangeStarts" >> flat_map(_range_starts), sorted)
    by_range = (
        batches
        | "Own" >> flat_map(lambda batch: [batch])
        | "ByRange" >> flat_map(_by_range, range_starts, keyed=True)
    )
    return for_each_group(by_range, "Number", _numbered)


def shelf_number(batch: DocumentBatch) -> int:
    """Gives the key by which the batch's documents are looked up again."""
    return shelf_of(batch.origin) if batch.origin else batch.table["place"][0].as_py() >> _ROW_BITS


def _keys(table: pa.Table) -> list[Any]:
    places = table["place"].fill_null(0).to_pylist()
    return list(zip(places, map(id_key, table["id"].to_pylist()), strict=True))


def _range_starts(batch: Rows) -> list[Any]:
    sizes = pc.binary_length(batch.table["text"]).to_numpy() + _BYTES_PER_ROW
    return _keys(batch.table.filter(hash_strings(batch.table["id"]) % SHELF_BYTES < sizes))


def _by_range(batch: Rows, range_starts: list[Any]) -> Iterator[tuple[int, Any]]:
    shelves = np.array([bisect_right(range_starts, key) for key in _keys(batch.table)])
    for shelf, rows in groups(shelves):
        yield shelf, (shelf, Rows(batch.table.take(rows)))


def _numbered(pieces: Iterable[tuple[int, Rows]]) -> Iterator[DocumentBatch]:
    (shelf, *_), batches = zip(*pieces, strict=True)
    table = whole_table(batches)
    keys = _keys(table)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    for row, following in pairwise(order):
        if keys[row] == keys[following]:
            raise repeated_id(table["id"][row].as_py())
    places = pa.array((shelf << _ROW_BITS) + np.arange(len(order)))
    yield DocumentBatch(table.take(order).drop_columns("place").append_column("place", places))
