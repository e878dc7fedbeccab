"""Documents that wait while others decide about them, and the requests that find them there.

A document from a file waits as a reference, with all of its reading task. Any other waits whole,
in the partition of its id. Neither address depends on how a runner has batched them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, repeated_id
from beam_ssj.native.arrays import Array, filtered, flags, groups
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.documents import DocumentBatch, Origin
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shuffle import cogrouped, flat_map, stable_key
from beam_ssj.wiring.threaded import in_threads


def shelf_of(origin: Origin) -> int:
    return stable_key(origin.name)


def addresses(documents: DocumentBatch) -> pa.Table:
    """The columns of a request for each document."""
    shelf = shelf_of(documents.origin) if documents.origin else 0
    return pa.table({"id": documents.table["id"], "shelf": np.full(len(documents), shelf)})


def by_shelf(shelves: Array) -> Iterator[tuple[int, Array]]:
    names, numbers = np.unique(shelves, return_inverse=True)
    return ((int(names[number]), rows) for number, rows in groups(numbers))


class Shelves:
    """Takes packed DocumentBatches, which all have an origin or all have none."""

    def __init__(self, batches: beam.PCollection, have_origins: bool) -> None:
        self.batches, self.have_origins = batches, have_origins

    def narrowed(self, essentials: Callable[[Rows], Iterable[Rows]], label: str) -> "Shelves":
        return Shelves(self.batches | label >> flat_map(essentials), self.have_origins)

    def without(self, requests: beam.PCollection, label: str, *columns: str) -> beam.PCollection:
        """The documents but those at these `addresses`. Those that wait whole keep `columns`."""
        return self._visit(requests, label, columns) | label >> flat_map(_chosen, False)

    def only(self, requests: beam.PCollection, label: str) -> beam.PCollection:
        """The documents whose ids are in a column "id", which may repeat them."""
        if self.have_origins:
            known = self.batches | f"{label}Addresses" >> flat_map(_addresses)
            partitions = partitions_for(f"{label}Addresses", known)
            meeting = cogrouped(
                f"{label}ById",
                held=known | f"{label}Known" >> by_text("id", partitions),
                asked=requests | f"{label}Wanted" >> by_text("id", partitions),
            )
            requests = meeting | f"{label}Locate" >> flat_map(_chosen, True)
        return self._visit(requests, label, ["text"]) | label >> flat_map(_chosen, True)

    def texts(self, requests: beam.PCollection, label: str) -> beam.PCollection:
        """Packed rows of id and text, for the ids in a column "id"."""
        return self.only(requests, label) | f"{label}Load" >> in_threads(_texts)

    def _visit(self, requests: beam.PCollection, label: str, columns: Any) -> beam.PCollection:
        if self.have_origins:
            held = self.batches | f"{label}Shelve" >> flat_map(_references, keyed=True)
            address = flat_map(_addressed, keyed=True)
        else:
            narrow = flat_map(lambda batch: [Rows(batch.table.select(["id", *columns]))])
            whole = self.batches | f"{label}Columns" >> narrow
            partitions = partitions_for(label, whole)
            held = whole | f"{label}Shelve" >> by_text("id", partitions)
            address = by_text("id", partitions)
        return cogrouped(f"{label}Shelves", held=held, asked=requests | f"{label}Ask" >> address)


def _addresses(documents: DocumentBatch) -> Iterator[Rows]:
    yield Rows(addresses(documents))


def _references(documents: DocumentBatch) -> Iterator[tuple[int, DocumentBatch]]:
    assert documents.origin is not None
    is_loaded = "text" in documents.table.column_names
    yield shelf_of(documents.origin), documents.unloaded() if is_loaded else documents


def _addressed(requests: Rows) -> Iterator[tuple[int, Rows]]:
    ids = requests.table.select(["id"])
    for shelf, rows in by_shelf(requests.table["shelf"].to_numpy()):
        yield shelf, Rows(ids.take(rows))


def _ids(batches: list[Rows]) -> pa.ChunkedArray:
    chunks = [chunk for batch in batches for chunk in batch.table["id"].chunks]
    return pa.chunked_array(chunks, pa.large_string())


def _chosen(group: dict[str, list[Any]], keeps_asked: bool) -> Iterator[DocumentBatch]:
    """Every request must be answered: one that got lost would change the result in silence."""
    held, asked = _ids(group["held"]), _ids(group["asked"])
    requests = pc.index_in(held, asked)
    is_asked, is_answered = requests.is_valid(), np.zeros(len(asked), bool)
    is_answered[requests.drop_null().to_numpy()] = True
    others = asked.filter(~is_answered)  # of equal requests, only the first was named
    if len(others) and len(missing := others.filter(pc.invert(pc.is_in(others, held)))):
        raise InputError(f"no document has the id {missing[0].as_py()!r:.200}")
    if (copies := np.bincount(requests.drop_null().to_numpy())).max(initial=0) > 1:
        raise repeated_id(asked[int(np.argmax(copies))].as_py())
    if len(held):
        table = pa.concat_tables(batch.table for batch in group["held"])
        table = filtered(table, flags(is_asked) == keeps_asked)
        if len(table):
            yield DocumentBatch(table, getattr(group["held"][0], "origin", None))


def _texts(documents: DocumentBatch) -> Iterator[Rows]:
    return (Rows(batch.table.select(["id", "text"])) for batch in documents.loaded())
