"""MatchIndex: documents against a stored index."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.pvalue import AsSingleton

from beam_ssj.errors import require_positive
from beam_ssj.fields.access import Field
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import NONE, Snapshot, wanted_similarity
from beam_ssj.index.tables import Meter
from beam_ssj.index.transforms.pinned import (
    IndexPath,
    Pinned,
    count_documents,
    require_documents,
    shares,
    version_at_start,
)
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.selection import best_for_each_left
from beam_ssj.join.transforms.best_pairs import selected_pairs
from beam_ssj.join.transforms.pairwise_join import unpack_pairs
from beam_ssj.native.arrays import Array, offsets_of, ranges
from beam_ssj.rows import Document, SimilarPair
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.own_rows import RowFields, lookup_of
from beam_ssj.steps.transform import Transform


class MatchIndex(Transform):
    """Gives a `SimilarPair` for each document, on the left, and each indexed one that it matches.

        documents | MatchIndex("corpus.index")
        stream | MatchIndex("corpus.index", 0.9, top_k=1, id="url", text="body")

    Nothing is shuffled, so the collection may be unbounded and in any window: each document is
    answered as it comes. All are answered from the version that was the latest when the pipeline
    began to run. The tokenizer and the measure are the index's.

    Args:
        path: a folder that `WriteIndex` made, on any Beam filesystem.
        threshold: the index's own, which is the default, or a higher one.
        top_k: keep only the best pairs of each document.
        one_to_one: use each document once, best pairs first. For a bounded collection only.
        id, text: as for `Tokenize`.
    """

    def __init__(
        self,
        path: IndexPath,
        threshold: Threshold | None = None,
        *,
        top_k: int | None = None,
        one_to_one: bool = False,
        id: Field | None = None,
        text: Field | None = None,
    ) -> None:
        super().__init__()
        require_positive("top_k", top_k)
        self._index, self._fields = Pinned.latest(path), RowFields(id, text)
        self._top_k, self._one_to_one = top_k, one_to_one
        stored = self._index.manifest.settings.similarity
        self._similarity = wanted_similarity(self._index.folder, stored, threshold)

    def expand(self, documents: beam.PCollection) -> beam.PCollection:
        if self._one_to_one or not isinstance(documents, beam.PCollection):
            require_global_window(documents, "MatchIndex" + " with one_to_one" * self._one_to_one)
        require_documents(documents)
        index = version_at_start(documents.pipeline, self._index)
        arguments = self._similarity, self._top_k
        if not (documents.is_bounded and documents.windowing.is_default()):
            # Row by row: batches and threads would hold elements back, and forget their windows.
            each = beam.FlatMap(_match_row, self._fields, AsSingleton(index.collection), *arguments)
            return documents | "Search" >> each.with_output_types(SimilarPair)
        batches = lookup_of(documents, "Documents", self._fields).batches
        parts = batches | "Share" >> map_batches(shares)
        pairs = parts | "Search" >> map_batches(_match, index, *arguments, threads=True)
        if self._top_k or self._one_to_one:
            pairs = selected_pairs(pairs, self._one_to_one)
        return attach(unpack_pairs(pairs), self._index.source)


def _match_row(row: Any, fields: RowFields, *arguments: Any) -> Iterator[SimilarPair]:
    for pairs in _match(DocumentBatch.from_rows([fields.document(row)], Document), *arguments):
        yield from pairs.rows(SimilarPair)


def _match(
    documents: DocumentBatch, index: Pinned, similarity: Similarity, top_k: int | None
) -> Iterator[Rows]:
    for sets in index.sets(documents):
        count_documents(sets)
        yield from search(sets, index.snapshot, similarity, top_k)


def search(
    sets: SortedSets,
    snapshot: Snapshot,
    similarity: Similarity,
    top_k: int | None,
    hidden: Array = NONE,
) -> Iterator[Rows]:
    """Yields the SimilarPair rows of these sets."""
    # With top_k, equal sets are looked up once, or n copies against m would cost n times m.
    asked, copies = sets.distinct() if top_k else (sets, NONE)
    meter, sizes = Meter(), asked.lists.sizes
    best: list[pa.Table] = []
    for found in snapshot.matches(asked.lists, similarity, meter, hidden):
        statistics = found.overlaps, sizes[found.queries], found.sizes
        ids = asked.ids.take(found.queries), snapshot.ids(found.numbers, meter)
        pairs = pa.table(
            [*ids, similarity.scores(*statistics), *statistics], names=SimilarPair._fields
        )
        if top_k:
            count("pairs", np.bincount(copies)[found.queries].sum())
            pairs = pairs.append_column("query", [found.queries])
            best = [best_for_each_left(pa.concat_tables([*best, pairs]), top_k)]
        else:
            count("pairs", len(pairs))
            yield Rows(pairs)
    yield from (_for_each_copy(pairs, sets.ids, copies) for pairs in best)
    count("comparisons", meter.comparisons)
    count("index_bytes_read", meter.bytes)


def _for_each_copy(pairs: pa.Table, ids: pa.Array, copies: Array) -> Rows:
    queries, counts = pairs["query"].to_numpy(), np.bincount(copies)
    rows = copies.argsort()[ranges(offsets_of(counts)[queries], counts[queries])]
    repeated = pairs.drop_columns("query").take(np.arange(len(pairs)).repeat(counts[queries]))
    return Rows(repeated.set_column(0, "left", ids.take(rows)))
