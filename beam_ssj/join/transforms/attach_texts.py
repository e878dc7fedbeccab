"""AttachTexts: the texts of both documents beside each pair."""

from collections.abc import Iterator, Mapping, Sequence

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import Field
from beam_ssj.fields.marked_text import viewed
from beam_ssj.ids import require_distinct
from beam_ssj.native.arrays import offsets_of, pieces, single_chunk
from beam_ssj.rows import PairWithText, SimilarPair
from beam_ssj.steps.batches import Rows, to_batches, to_rows, whole_table
from beam_ssj.steps.inputs import as_pair, with_documents
from beam_ssj.steps.lookup import DocumentLookup
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.own_rows import RowFields, lookup_of
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, cogroup
from beam_ssj.steps.transform import Transform

_TEXT_BYTES_AT_ONCE = 16 << 20


class AttachTexts(Transform):
    """Turns each `SimilarPair` into a `PairWithText`. From files it rereads only those texts.

        {"pairs": pairs, "left": documents} | AttachTexts()

    Give "right" too for the pairs of two collections. It is an error if a pair names an id that
    several documents have.

    Args:
        id, text: as for `Tokenize`.
    """

    def __init__(self, *, id: Field | None = None, text: Field | None = None) -> None:
        super().__init__()
        self._fields = RowFields(id, text)

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.PCollection:
        pairs, sides = with_documents(given, "pairs", "AttachTexts")
        lookups = [lookup_of(side, name, self._fields) for name, side in sides.items()]
        attached = attach_texts(to_batches(pairs, "Pairs", SimilarPair, adapt=as_pair), *lookups)
        return attached | "Readable" >> map_batches(_readable) | "Unpack" >> to_rows(PairWithText)


def attach_texts(
    pairs: beam.PCollection, left: DocumentLookup, right: DocumentLookup | None = None
) -> beam.PCollection:
    """Adds left_text and right_text to packed rows with left and right."""

    def fetch(lookup: DocumentLookup, label: str, *columns: str) -> beam.PCollection:
        return lookup.texts(pairs | f"{label}Ids" >> map_batches(_distinct_ids, columns), label)

    if right is None:
        texts = dict.fromkeys(("right", "left"), fetch(left, "Texts", "left", "right"))
    else:
        texts = {
            "right": fetch(right, "RightTexts", "right"),
            "left": fetch(left, "LeftTexts", "left"),
        }
    # The right side goes first: many pairs may share one right id, and they are still small then.
    for side, fetched in texts.items():
        pairs = attach_columns(pairs, side, fetched, f"{side}_")
    return pairs


def attach_columns(
    pairs: beam.PCollection, side: str, documents: beam.PCollection, prefix: str = ""
) -> beam.PCollection:
    """Looks up one side's ids in `documents`, and adds the other columns of those packed rows."""
    partitions = partitions_for(f"-{side}-texts", pairs, documents)
    groups = cogroup(
        f"With-{side}",
        pairs=by_column(pairs, side, partitions),
        texts=by_column(documents, "id", partitions),
    )
    return groups | f"Attach-{side}" >> map_batches(_attach, side, prefix)


def _distinct_ids(pairs: Rows, columns: Sequence[str]) -> Iterator[Rows]:
    chunks = [chunk for name in columns for chunk in pairs.table[name].chunks]
    yield Rows(pa.table({"id": pc.unique(pa.chunked_array(chunks, pa.large_string()))}))


def _readable(pairs: Rows) -> Iterator[Rows]:
    """Shows lists and chats as plain text."""
    table = pairs.table
    for name in "left_text", "right_text":
        shown = viewed(single_chunk(table[name]), "text")
        table = table.drop_columns(name).append_column(name, shown)
    yield Rows(table)


def _attach(group: dict[str, list[Rows]], side: str, prefix: str) -> Iterator[Rows]:
    if not group["pairs"] or not len(pairs := whole_table(group["pairs"])):
        return
    documents = whole_table(group["texts"])
    require_distinct(documents["id"])
    rows = pc.index_in(pairs[side], documents["id"])
    # A text is repeated for each of its pairs, so the output can be far larger than the group.
    texts = documents.drop_columns("id")
    lengths = np.sum([pc.binary_length(each).take(rows).to_numpy() for each in texts.columns], 0)
    for start, stop in pieces(offsets_of(lengths), _TEXT_BYTES_AT_ONCE):
        table = pairs[start:stop]
        for name in texts.column_names:
            table = table.append_column(prefix + name, texts[name].take(rows[start:stop]))
        yield Rows(table)
