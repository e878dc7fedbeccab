"""Looking documents up again, after other steps have decided about them.

A document from a file waits as a reference, under the key of its source split. Any other waits
whole, in the partition of its id. Neither address depends on how a runner has batched them.
"""

from collections.abc import Callable, Iterable, Iterator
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
from beam_ssj.steps.shuffle import by_column, cogroup, stable_key


def source_key_of(source_split: SourceSplit) -> int:
    return stable_key(source_split.name)


def addresses(documents: DocumentBatch) -> pa.Table:
    """Gives the columns of a request for each document."""
    key = source_key_of(documents.source_split) if documents.source_split else 0
    return pa.table({"id": documents.table["id"], "source_key": np.full(len(documents), key)})


def by_source_key(keys: Array) -> Iterator[tuple[int, Array]]:
    """Gives each distinct key with the rows that have it."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    return ((int(distinct[number]), rows) for number, rows in groups(numbers))


class DocumentLookup:
    """Takes packed DocumentBatches, which are all from files or all not."""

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
            requests = _by_id(known, requests, label) | f"{label}Locate" >> map_batches(
                _chosen, True
            )
        return self._meet(requests, label, ["text"]) | label >> map_batches(_chosen, True)

    def texts(self, requests: beam.PCollection, label: str) -> beam.PCollection:
        """Gives packed rows of id and text, for the ids in a column "id"."""
        return self.only(requests, label) | f"{label}Load" >> map_batches(_texts, threads=True)

    def _meet(self, requests: beam.PCollection, label: str, columns: Any) -> beam.PCollection:
        if self.are_from_files:
            return cogroup(
                f"{label}BySource",
                held=self.batches | f"{label}References" >> map_batches(references, keyed=True),
                asked=requests | f"{label}Requests" >> map_batches(_addressed, keyed=True),
            )
        narrow = map_batches(lambda batch: [Rows(batch.table.select(["id", *columns]))])
        return _by_id(self.batches | f"{label}Columns" >> narrow, requests, label)


def _by_id(held: beam.PCollection, requests: beam.PCollection, label: str) -> beam.PCollection:
    partitions = partitions_for(label, held)
    return cogroup(
        f"{label}ById",
        held=by_column(held, "id", partitions),
        asked=by_column(requests, "id", partitions),
    )


def _addresses(documents: DocumentBatch) -> Iterator[Rows]:
    yield Rows(addresses(documents))


def references(documents: DocumentBatch) -> Iterator[tuple[int, DocumentBatch]]:
    """Keys documents from a file by their source split, and leaves their texts there."""
    assert documents.source_split is not None
    is_loaded = "text" in documents.table.column_names
    yield source_key_of(documents.source_split), documents.unloaded() if is_loaded else documents


def _addressed(requests: Rows) -> Iterator[tuple[int, Rows]]:
    ids = requests.table.select(["id"])
    for key, rows in by_source_key(requests.table["source_key"].to_numpy()):
        yield key, Rows(ids.take(rows))


def _ids(batches: list[Rows]) -> pa.ChunkedArray:
    chunks = [chunk for batch in batches for chunk in batch.table["id"].chunks]
    return pa.chunked_array(chunks, pa.large_string())


def _chosen(group: dict[str, list[Any]], keeps_asked: bool) -> Iterator[DocumentBatch]:
    """Keeps the documents that were asked for, or the others. Each request must find one."""
    held, asked = _ids(group["held"]), _ids(group["asked"])
    requests = pc.index_in(held, asked)  # Of equal requests, this names only the first.
    answers = np.bincount(requests.drop_null().to_numpy(), minlength=len(asked))
    others = asked.filter(answers == 0)
    if len(others) and len(missing := others.filter(pc.invert(pc.is_in(others, held)))):
        raise InputError(f"no document has the id {missing[0].as_py()!r:.200}")
    if answers.max(initial=0) > 1:
        raise repeated_id(asked[int(np.argmax(answers))].as_py())
    if len(held):
        table = pa.concat_tables(batch.table for batch in group["held"])
        table = filtered(table, flags(requests.is_valid()) == keeps_asked)
        if len(table):
            yield DocumentBatch(table, getattr(group["held"][0], "source_split", None))


def _texts(documents: DocumentBatch) -> Iterator[Rows]:
    return (Rows(batch.table.select(["id", "text"])) for batch in documents.loaded())
