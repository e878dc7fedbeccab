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
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.lookup import ROW_BITS
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.shuffle import map_groups

SPLIT_BYTES = 16 << 20  # of text, on average
_BYTES_PER_ROW = 256


def in_input_order(batches: beam.PCollection) -> beam.PCollection:
    """Sorts rows by record position, then id, into batches, and gives them new record positions.

    Each batch stands for a source split. A row's id and size alone decide whether it begins one, so
    every attempt agrees.
    """
    range_starts = SideInput(batches | "RangeStarts" >> map_batches(_range_starts), sorted)
    by_range = (
        batches
        | "Own" >> map_batches(lambda batch: [batch])
        | "ByRange" >> map_batches(_by_range, range_starts, keyed=True)
    )
    return map_groups(by_range, "Number", _numbered)


def _keys(table: pa.Table) -> list[Any]:
    record_positions = table["record_position"].fill_null(0).to_pylist()
    return list(zip(record_positions, map(id_key, table["id"].to_pylist()), strict=True))


def _range_starts(batch: Rows) -> list[Any]:
    sizes = pc.binary_length(batch.table["text"]).to_numpy() + _BYTES_PER_ROW
    return _keys(batch.table.filter(hash_strings(batch.table["id"]) % SPLIT_BYTES < sizes))


def _by_range(batch: Rows, range_starts: list[Any]) -> Iterator[tuple[int, Any]]:
    source_keys = np.array([bisect_right(range_starts, key) for key in _keys(batch.table)])
    for source_key, rows in groups(source_keys):
        yield source_key, (source_key, Rows(batch.table.take(rows)))


def _numbered(pieces: Iterable[tuple[int, Rows]]) -> Iterator[DocumentBatch]:
    (source_key, *_), batches = zip(*pieces, strict=True)
    yield numbered(whole_table(batches), source_key)


def numbered(table: pa.Table, source_key: int = 0) -> DocumentBatch:
    """Sorts all the documents that have one source key, and gives them their record positions."""
    keys = _keys(table)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    for row, following in pairwise(order):
        if keys[row] == keys[following]:
            raise repeated_id(table["id"][row].as_py())
    record_positions = pa.array((source_key << ROW_BITS) + np.arange(len(order)))
    return DocumentBatch(
        table.take(order)
        .drop_columns("record_position")
        .append_column("record_position", record_positions)
    )
