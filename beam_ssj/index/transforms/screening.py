"""What Deduplicate asks of an index: which documents match it, and which are in it already.

A document that is in it already takes no part on the index's side, so a job that added its
documents sees, when it is run again, the index that it saw the first time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import outside
from beam_ssj.index.transforms.match_index import search
from beam_ssj.index.transforms.pinned import Pinned, document_counts, shares, version_at_start
from beam_ssj.index.transforms.row_numbers import numbering_prefixes, prefixes_of
from beam_ssj.index.transforms.updating import ascending, update_index
from beam_ssj.io.read.bad_records import Check
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.pairwise_join import Matched
from beam_ssj.native.arrays import Array, flags, single_chunk
from beam_ssj.rows import SimilarPair
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import Count, count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.own_rows import RowFields, shelved
from beam_ssj.wiring.shuffle import flat_map, once, whole_table
from beam_ssj.wiring.threaded import in_threads

Describe = Callable[[DocumentBatch], Iterable[Rows]]

_IS_INDEXED = "is_indexed"


class Screening:
    """Of packed DocumentBatches. `matched` has the best match of each that is not in the index."""

    def __init__(
        self, documents: beam.PCollection, index: Pinned, similarity: Similarity, updates: bool
    ) -> None:
        version = version_at_start(documents.pipeline, index)
        self._documents, self._asking = documents, (version, similarity)
        same_ids = Once(documents | "FindSameIds" >> in_threads(_same_ids, version, updates))
        numbering = numbering_prefixes(documents, updates)
        known = once(documents.pipeline, "FindKnown", _known, same_ids, numbering)
        self._known = Once(known, ascending)
        parts = documents | "Share" >> flat_map(shares)
        pairs = parts | "Search" >> in_threads(_best_matches, *self._asking, self._known)
        matches = annotate(pairs | "AsMatches" >> flat_map(_as_matches), index.source)
        self.matched = Matched(
            matches, pairs | "NoEffort" >> flat_map(lambda _: ()), similarity, True
        )

    def marked(self, describe: Describe) -> beam.PCollection:
        """The packed rows that `describe` makes of the documents, for the two functions below."""
        return self._documents | "Mark" >> in_threads(_marked, describe, *self._asking, self._known)


def are_indexed(rows: pa.Table) -> Array:
    is_marked = _IS_INDEXED in rows.column_names
    return flags(rows[_IS_INDEXED]) if is_marked else np.zeros(len(rows), bool)


def prefer_indexed(rows: pa.Table, ids: pa.ChunkedArray, similarities: Array) -> tuple[Any, Array]:
    """These, except where a row matches an indexed one of its own batch: then the best of those."""
    if _IS_INDEXED not in rows.column_names:
        return ids, similarities
    scores = pc.coalesce(rows["indexed similarity"], pa.array(similarities))
    return pc.coalesce(rows["indexed id"], ids), scores.to_numpy()


def add_kept(documents: beam.PCollection, index: Pinned, checks: Sequence[Check]) -> Check:
    """A note that has outputs wait for the commit, which itself waits for `checks`."""
    batches = annotate(shelved(documents, "Kept", RowFields()).batches, *checks)
    return Check(batches | "Update" >> beam.ptransform_fn(_update)(index))


def _update(batches: beam.PCollection, index: Pinned) -> beam.PCollection:
    return update_index(batches.pipeline, index, batches, counted=False)


def _as_matches(pairs: Rows) -> Iterator[Matches]:
    left, right, _, overlaps, *sizes = map(single_chunk, pairs.table.columns)
    groups = np.arange(2 * len(pairs) + 1)
    ids, sides = pa.concat_arrays([left, right]), groups[:-1].reshape(2, -1)
    yield Matches(ids, groups, np.concatenate(sizes), sides[0], sides[1], overlaps.to_numpy())


def _same_ids(documents: DocumentBatch, index: Pinned, updates: bool) -> Iterator[Rows]:
    """For each id that the index has too: its number there, and whether the tokens are equal."""
    snapshot = index.snapshot
    suspects = documents.table.filter(snapshot.numbers(documents.column("id")) >= 0)
    for sets in index.sets(DocumentBatch(suspects, documents.origin)) if len(suspects) else ():
        numbers = snapshot.numbers(sets.ids)
        are_same = snapshot.are_stored_as(sets, numbers)
        if updates:
            snapshot.refuse_changed(sets.ids.filter(~are_same))
        prefixes = prefixes_of(sets.ids).dictionary_encode()
        yield Rows(pa.table({"number": numbers, "is_same": are_same, "prefix": prefixes}))


def _known(same_ids: list[Rows], numbering: frozenset[str]) -> Iterator[Array]:
    """The numbers of the indexed documents that are in the batch too.

    A bare row number names no document. One behind a path does, unless some row of that file has
    changed: the file then holds another batch.
    """
    changed = {""}
    for rows in same_ids:
        changed.update(rows.table["prefix"].filter(~flags(rows.table["is_same"])).to_pylist())
    doubtful = pa.array(changed & numbering, pa.large_string())
    for rows in same_ids:
        is_known = flags(rows.table["is_same"]) & ~flags(pc.is_in(rows.table["prefix"], doubtful))
        count("already_indexed", int(is_known.sum()))
        yield rows.table["number"].to_numpy()[is_known]


def _best_matches(
    documents: DocumentBatch, index: Pinned, similarity: Similarity, known: Array
) -> Iterator[Rows | Count]:
    for sets in index.sets(documents):
        yield from document_counts(sets)
        yield from search(_unknown(sets, index, known), index.snapshot, similarity, 1, known)


def _marked(
    documents: DocumentBatch,
    describe: Describe,
    index: Pinned,
    similarity: Similarity,
    known: Array,
) -> Iterator[Rows]:
    found = [Rows.from_rows([], SimilarPair)]
    for sets in index.sets(documents) if len(known) else ():
        outputs = search(_unknown(sets, index, known), index.snapshot, similarity, 1)
        found += (each for each in outputs if isinstance(each, Rows))
    best = whole_table(found)
    for rows in describe(documents):
        ids = single_chunk(rows.table["id"])
        own = best.take(pc.index_in(ids, best["left"]))
        marks = rows.table.append_column(
            _IS_INDEXED, [~outside(index.snapshot.numbers(ids), known)]
        )
        marks = marks.append_column("indexed id", own["right"])
        yield Rows(marks.append_column("indexed similarity", own["similarity"]))


def _unknown(sets: SortedSets, index: Pinned, known: Array) -> SortedSets:
    return sets.take(np.flatnonzero(outside(index.snapshot.numbers(sets.ids), known)))
