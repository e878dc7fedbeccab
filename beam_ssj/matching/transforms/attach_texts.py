"""Putting the texts of both documents beside each pair."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow.compute as pc

from beam_ssj.native.arrays import offsets_of, pieces
from beam_ssj.rows import READY_TOKEN, SimilarPair
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.shuffle import (
    flat_map,
    for_each_group,
    merged,
    partition_count,
    partition_rows,
    whole_table,
)

_TEXT_BYTES_AT_ONCE = 16 << 20


class PairWithText(NamedTuple):
    left: str
    right: str
    similarity: float
    overlap: int
    left_size: int
    right_size: int
    left_text: str
    right_text: str


def attach_texts(
    pairs: beam.PCollection, left: beam.PCollection, right: beam.PCollection
) -> beam.PCollection:
    """Add left_text and right_text to packed rows with left and right, from packed documents."""
    partitions = partition_count(pairs.pipeline)
    for side, documents in ("left", left), ("right", right):
        name = side.title()
        keyed = [
            pairs | f"PairsBy{name}" >> flat_map(partition_rows, side, partitions, keyed=True),
            documents | f"{name}ById" >> flat_map(partition_rows, "id", partitions, keyed=True),
        ]
        pairs = for_each_group(merged(keyed, f"PairsAnd{name}"), f"Attach{name}", _attach, side)
    return pairs


def pairs_with_text(
    pairs: beam.PCollection, left: beam.PCollection, right: beam.PCollection
) -> beam.PCollection:
    """From SimilarPair rows and packed documents to PairWithText rows."""
    attached = attach_texts(packed_batches(pairs, "Pairs", SimilarPair), left, right)
    readable = attached | "Readable" >> flat_map(_readable)
    return readable | "UnpackWithText" >> beam.ParDo(Unpack(PairWithText))


def _readable(pairs: Rows) -> Iterator[Rows]:
    """Ready tokens get spaces between them."""
    table = pairs.table
    for name in "left_text", "right_text":
        texts = table[name]
        spaced = pc.utf8_slice_codeunits(pc.replace_substring(texts, READY_TOKEN, " "), 1)
        shown = pc.if_else(pc.starts_with(texts, READY_TOKEN), spaced, texts)
        table = table.drop_columns(name).append_column(name, shown)
    yield Rows(table)


def _attach(group: Iterable[Rows], side: str) -> Iterator[Any]:
    batches = list(group)
    asking = [batch for batch in batches if side in batch.table.column_names]
    if not asking:
        return
    pairs = whole_table(asking)
    documents = whole_table(batch for batch in batches if side not in batch.table.column_names)
    rows = pc.index_in(pairs[side], documents["id"])
    # A text is repeated for each of its pairs, so the output can be far larger than the group.
    lengths = pc.binary_length(documents["text"]).take(rows).to_numpy()
    for start, stop in pieces(offsets_of(lengths), _TEXT_BYTES_AT_ONCE):
        texts = documents["text"].take(rows[start:stop])
        yield Rows(pairs[start:stop].append_column(f"{side}_text", texts))
