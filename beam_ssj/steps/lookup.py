"""Looking documents up again, after other steps have decided about them.

A document from a file waits as a reference, under the key of its source split, and requests come to
that key: see `fetch`. Any other waits whole, in the partition of its id: see `meet_by_id`. Neither
address depends on how a runner has batched them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, repeated_id
from beam_ssj.native.arrays import Array, filtered, flags, groups
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.documents import DocumentBatch, SourceSplit
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Input, by_column, cogroup, stable_key

Group = dict[str, list[Any]]  # what waited, as "held", and each kind of request under its name

# Users' own rows can be numbered in batches that stand for source splits. A record position then
# has the source key above these bits.
ROW_BITS = 32
_CHANGED = "the input changed while the job was reading it"


def source_key_of(source_split: SourceSplit) -> int:
    return stable_key(source_split.name)


def source_key_of_batch(documents: DocumentBatch) -> int:
    if documents.source_split:
        return source_key_of(documents.source_split)
    return int(documents.table["record_position"][0].as_py() >> ROW_BITS)


def addresses(documents: DocumentBatch) -> pa.Table:
    """Gives the columns of a request for each document."""
    key = source_key_of(documents.source_split) if documents.source_split else 0
    return pa.table({"id": documents.table["id"], "source_key": np.full(len(documents), key)})


def references(documents: DocumentBatch) -> Iterator[tuple[int, DocumentBatch]]:
    """Keys documents to wait for `fetch`. The texts of those from a file stay there."""
    can_unload = documents.source_split and "text" in documents.table.column_names
    yield source_key_of_batch(documents), documents.unloaded() if can_unload else documents


def by_source(requests: pa.Table, column: str = "source_key") -> Iterator[tuple[int, Rows]]:
    """Keys requests for `fetch` by a column of source keys, which is then left out."""
    keys, numbers = np.unique(requests[column].to_numpy(), return_inverse=True)
    rest = requests.drop_columns(column)
    return ((int(keys[number]), Rows(rest.take(rows))) for number, rows in groups(numbers))


def fetch(label: str, held: Input, **requests: Input) -> beam.PCollection:
    """Brings keyed requests to what waits under their keys, and gives a `Group` for each key."""
    return cogroup(label, _require_held, held=held, **requests)


def _require_held(group: Group) -> None:
    if not group["held"]:
        raise InputError(_CHANGED)


def documents_of(group: Group) -> DocumentBatch:
    """Gives the `references` that waited in a group as one batch, in input order."""
    table = pa.concat_tables(batch.table for batch in group["held"])
    return DocumentBatch(table.sort_by("record_position"), group["held"][0].source_split)


def rows_at(documents: DocumentBatch, record_positions: Array) -> Array:
    """Finds records in a batch that is in input order. To miss one would change the result."""
    known = documents.table["record_position"].to_numpy()
    rows = np.searchsorted(known, record_positions)
    if not np.array_equal(known.take(rows, mode="clip"), record_positions):
        raise InputError(_CHANGED)
    return rows


def meet_by_id(
    label: str, large: Mapping[str, beam.PCollection], **small: beam.PCollection
) -> beam.PCollection:
    """Cogroups packed rows by their column "id", in as many partitions as the large inputs need."""
    partitions = partitions_for(label, *large.values())
    cut = {name: by_column(each, "id", partitions) for name, each in {**large, **small}.items()}
    return cogroup(f"{label}ById", **cut)


def require_known(asked: pa.ChunkedArray, known: pa.ChunkedArray, advice: str = "") -> None:
    if len(asked) and len(missing := asked.filter(pc.invert(pc.is_in(asked, known)))):
        raise InputError(f"no document has the id {missing[0].as_py()!r:.200}{advice}")


class DocumentLookup:
    """Fetches documents by id. It takes packed DocumentBatches, all from files or all not."""

    def __init__(self, batches: beam.PCollection, are_from_files: bool) -> None:
        self.batches, self.are_from_files = batches, are_from_files

    def narrowed(self, narrow: Callable[[Rows], Iterable[Rows]], label: str) -> "DocumentLookup":
        return DocumentLookup(self.batches | label >> map_batches(narrow), self.are_from_files)

    def without(self, requests: beam.PCollection, label: str, *columns: str) -> beam.PCollection:
        """Gives the documents but those at these `addresses`. Whole ones keep `columns`."""
        return self._meet(requests, label, columns) | label >> map_batches(_chosen, False)

    def only(self, requests: beam.PCollection, label: str) -> beam.PCollection:
        """Gives the documents whose ids are in a column "id", which may repeat them."""
        if self.are_from_files:
            known = self.batches | f"{label}Addresses" >> map_batches(_addresses)
            met = meet_by_id(label, {"held": known}, asked=requests)
            requests = met | f"{label}Locate" >> map_batches(_chosen, True)
        return self._meet(requests, label, ["text"]) | label >> map_batches(_chosen, True)

    def texts(self, requests: beam.PCollection, label: str) -> beam.PCollection:
        """Gives packed rows of id and text, for the ids in a column "id"."""
        return self.only(requests, label) | f"{label}Load" >> map_batches(_texts, threads=True)

    def _meet(self, requests: beam.PCollection, label: str, columns: Any) -> beam.PCollection:
        if self.are_from_files:
            return fetch(
                f"{label}BySource",
                self.batches | f"{label}References" >> map_batches(references, keyed=True),
                asked=requests | f"{label}Requests" >> map_batches(_addressed, keyed=True),
            )
        narrow = map_batches(lambda batch: [Rows(batch.table.select(["id", *columns]))])
        held = self.batches | f"{label}Columns" >> narrow
        return meet_by_id(label, {"held": held}, asked=requests)


def _addresses(documents: DocumentBatch) -> Iterator[Rows]:
    yield Rows(addresses(documents))


def _addressed(requests: Rows) -> Iterator[tuple[int, Rows]]:
    return by_source(requests.table.select(["id", "source_key"]))


def _ids(batches: list[Rows]) -> pa.ChunkedArray:
    chunks = [chunk for batch in batches for chunk in batch.table["id"].chunks]
    return pa.chunked_array(chunks, pa.large_string())


def _chosen(group: Group, keeps_asked: bool) -> Iterator[DocumentBatch]:
    """Keeps the documents that were asked for, or the others. Each request must find one."""
    held, asked = _ids(group["held"]), _ids(group["asked"])
    requests = pc.index_in(held, asked)  # Of equal requests, this names only the first.
    answers = np.bincount(requests.drop_null().to_numpy(), minlength=len(asked))
    require_known(asked.filter(answers == 0), held)
    if answers.max(initial=0) > 1:
        raise repeated_id(asked[int(np.argmax(answers))].as_py())
    if len(held):
        table = pa.concat_tables(batch.table for batch in group["held"])
        table = filtered(table, flags(requests.is_valid()) == keeps_asked)
        if len(table):
            yield DocumentBatch(table, getattr(group["held"][0], "source_split", None))


def _texts(documents: DocumentBatch) -> Iterator[Rows]:
    return (Rows(batch.table.select(["id", "text"])) for batch in documents.loaded())
