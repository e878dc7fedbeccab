"""Deduplicate: a corpus without its near-duplicates."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.transforms.removals import batch_name, find_removals, removed_documents
from beam_ssj.errors import require_choice
from beam_ssj.join.measures import Threshold
from beam_ssj.join.transforms.pairwise_join import PairwiseJoin
from beam_ssj.lsh.banding import DEFAULT_RECALL
from beam_ssj.lsh.transforms.lsh_block import LshBlock
from beam_ssj.matching.transforms.similarity_join import SimilarityJoin
from beam_ssj.native.arrays import groups
from beam_ssj.rows import Document
from beam_ssj.text.transforms import Tokenize
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.inputs import Collections, as_document, collections_of, sides_of
from beam_ssj.wiring.shuffle import flat_map, for_each_group, merged, whole_table
from beam_ssj.wiring.transform import Transform

METHODS = ("prefix", "pairwise", "lsh")


class Deduplicate(Transform):
    """Keeps one `Document` of each cluster of similar ones, and all that resemble no other.

        documents | Deduplicate(0.8, ngram=5)

    On `{"left": corpus, "right": reference}` it keeps what resembles nothing in the reference.

    Args:
        threshold, measure: as for `PairwiseJoin`.
        method: "prefix", "pairwise" or "lsh", which aims for `recall`.
        tokenizer, ngram, stopwords: as for `Tokenize`.
        keep: "first" or "longest". First is in input order for documents straight from
            `ReadDocuments`, and otherwise by id.
        with_removed: give `{"kept": ..., "removed": ...}`, the latter as `RemovedDocument` rows.
    """

    def __init__(
        self,
        threshold: Threshold = 0.8,
        measure: str = "jaccard",
        *,
        method: str = "prefix",
        recall: float = DEFAULT_RECALL,
        tokenizer: str = "words",
        ngram: int = 1,
        stopwords: Iterable[str] | str | os.PathLike[str] | None = None,
        keep: str = "first",
        with_removed: bool = False,
    ) -> None:
        super().__init__()
        require_choice("method", method, METHODS)
        require_choice("keep", keep, ("first", "longest"))
        self._tokenize = Tokenize(tokenizer, ngram=ngram, stopwords=stopwords)
        self._join = (SimilarityJoin if method == "prefix" else PairwiseJoin)(threshold, measure)
        self._block = LshBlock(threshold=threshold, recall=recall) if method == "lsh" else None
        self._keep, self._with_removed = keep, with_removed

    def expand(self, documents: Collections) -> Collections:
        sides = sides_of(documents, "Deduplicate")
        batches = [
            packed_batches(side, name, Document, adapt=as_document) for name, side in sides.items()
        ]
        sets = collections_of(sides) | self._tokenize
        matched = self._join._matches(sets | self._block if self._block else sets)
        removals = find_removals(batches[0], matched, self._keep)
        kept = subtract(batches[0], removals, lambda rows: rows, _kept_documents)
        kept = kept | "UnpackKept" >> beam.ParDo(Unpack(Document))
        if not self._with_removed:
            return kept
        removed = removed_documents(removals, batches, self._tokenize._settings, matched.similarity)
        return {"kept": kept, "removed": removed}


def subtract(
    documents: beam.PCollection,
    removals: beam.PCollection,
    hold: Callable[[Rows], Rows],
    finish: Callable[[list[Rows]], Iterable[Any]],
) -> beam.PCollection:
    """Let what `hold` keeps of each batch wait for its removals, and `finish` the rest."""
    waiting = flat_map(lambda rows: [(batch_name(rows), hold(rows))], keyed=True)
    keyed = [documents | "Wait" >> waiting, removals | "ByBatch" >> flat_map(_by_batch, keyed=True)]
    return for_each_group(merged(keyed, "BatchesAndRemovals"), "Subtract", _subtract, finish)


def _by_batch(removals: Rows) -> Iterator[Any]:
    names, numbers = np.unique(removals.table["batch"].to_numpy(), return_inverse=True)
    for number, rows in groups(numbers):
        yield int(names[number]), Rows(removals.table.select(["left", "place"]).take(rows))


def _subtract(group: Iterable[Rows], finish: Callable[[list[Rows]], Iterable[Any]]) -> Any:
    values = list(group)
    kept = [value for value in values if "left" not in value.table.column_names]
    if removals := [value for value in values if "left" in value.table.column_names]:
        gone = whole_table(removals)
        count("removed", len(gone))
        kept = [Rows(_without(batch, gone), batch.origin) for batch in kept]
    count("kept", sum(map(len, kept)))
    return finish(kept)


def _without(batch: Rows, gone: pa.Table) -> pa.Table:
    ours, theirs = ("place", "place") if batch.origin else ("id", "left")
    return batch.table.filter(pc.invert(pc.is_in(batch.table[ours], gone[theirs])))


def _kept_documents(kept: list[Rows]) -> list[Rows]:
    return [Rows(batch.table) for batch in kept]
