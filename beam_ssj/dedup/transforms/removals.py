"""Deciding which documents go, and how similar each is to the one that stays."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.ids import id_ranks
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.selection import best_for_each_left, leaders, value_ranks
from beam_ssj.join.transforms.components import ForEachCluster, by_id, count_clusters, edges_of
from beam_ssj.join.transforms.pairwise_join import Matched
from beam_ssj.matching.transforms.attach_texts import attach_texts
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.native.packing import pack_strings
from beam_ssj.rows import RemovedDocument
from beam_ssj.text.transforms import TokenizerSettings
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.packed import InThreads, Packed
from beam_ssj.wiring.shuffle import flat_map, for_each_group, merged, partition_count, whole_table


def checked_keep(keep: str) -> str:
    if keep not in ("first", "longest") and not (keep.startswith("max:") and keep[4:]):
        raise InputError(f"keep must be first, longest or max:FIELD, not {keep!r}")
    return keep


def batch_name(documents: Rows) -> int:
    """A key under which a batch, or all that one task read, waits for its removals."""
    ids = single_chunk(documents.table["id"])
    return int(mmh3.hash64(documents.origin.name if documents.origin else pack_strings(ids)[1])[0])


def find_removals(documents: beam.PCollection, matched: Matched, keep: str) -> beam.PCollection:
    """Packed rows of `left` (a document that goes), its `batch` and `place`, and `right`.

    That is the survivor of its cluster or, for a two-sided join, its best match.
    """
    facts = documents | "Facts" >> flat_map(_facts, keep)
    if not matched.two_sided:
        edges = matched.matches | "Links" >> flat_map(lambda found: [edges_of(found)])
        return {"edges": edges, "rows": facts} | "Survivors" >> ForEachCluster(
            "left", _losers, keep
        )
    partitions = partition_count(documents.pipeline)
    keyed = [
        facts | "FactsById" >> flat_map(by_id, "left", partitions, keyed=True),
        matched.matches
        | "Nearest" >> flat_map(_nearest, matched.similarity, partitions, keyed=True),
    ]
    return for_each_group(merged(keyed, "FactsAndMatches"), "Resembling", _resembling)


def _facts(documents: Rows, keep: str) -> Iterator[Rows]:
    table, same = documents.table, np.zeros(len(documents), np.int64)
    facts = {
        "left": table["id"],
        "batch": same + batch_name(documents),
        "place": table["place"] if documents.origin else same,
    }
    if keep != "first":
        facts["merit"] = pc.utf8_length(table["text"]) if keep == "longest" else table["extra"]
    yield Rows(pa.table(facts))


def _require_unique(ids: pa.ChunkedArray) -> None:
    """Collections that were read apart may share ids, and the wrong document would then go."""
    values, counts = pc.value_counts(ids).flatten()
    if len(values) < len(ids):
        repeated = values[int(np.argmax(counts))].as_py()
        raise InputError(f"two documents have the id {repeated!r:.200}")


def _losers(members: pa.Table, roots: Array, keep: str) -> Iterator[Rows]:
    _require_unique(members["left"])
    preferences = [members["place"].to_numpy(), id_ranks(members["left"])]
    if keep == "longest":
        preferences.insert(0, -members["merit"].to_numpy())
    elif keep != "first":
        preferences.insert(0, -value_ranks(members["merit"], members["left"], keep[4:]))
    survivors = leaders(roots, *preferences)
    count_clusters(roots)
    losers = members.select(["left", "batch", "place"])
    losers = losers.append_column("right", members["left"].take(survivors))
    yield Rows(losers.filter(survivors != np.arange(len(survivors))))


def _nearest(found: Matches, similarity: Similarity, partitions: int) -> Iterator[Any]:
    return by_id(Rows(found.nearest(similarity)), "left", partitions)


def _resembling(group: Iterable[Rows]) -> Iterator[Rows]:
    batches = list(group)
    if matches := [batch for batch in batches if "right" in batch.table.column_names]:
        best = best_for_each_left(whole_table(matches), 1)
        facts = whole_table(batch for batch in batches if "batch" in batch.table.column_names)
        _require_unique(facts["left"])
        losers = facts.select(["left", "batch", "place"]).take(
            pc.index_in(best["left"], facts["left"])
        )
        yield Rows(losers.append_column("right", best["right"]))


def removed_documents(
    removals: beam.PCollection,
    documents: list[beam.PCollection],
    tokenizer: TokenizerSettings,
    similarity: Similarity,
) -> beam.PCollection:
    """RemovedDocument rows. In a chain the two never matched, so they are compared anew."""
    with_texts = attach_texts(removals, documents[0], documents[-1])
    score = beam.ParDo(_ScoreFn(tokenizer, similarity)).with_output_types(Packed)
    return with_texts | "Score" >> score | "UnpackRemoved" >> beam.ParDo(Unpack(RemovedDocument))


class _ScoreFn(InThreads):
    def __init__(self, settings: TokenizerSettings, similarity: Similarity) -> None:
        self._settings, self._similarity = settings, similarity

    def setup(self) -> None:
        self._tokenizer = self._settings.load()

    def work(self, pairs: Rows) -> Iterator[Rows]:
        table = pairs.table
        texts = single_chunk(table["left_text"]), single_chunk(table["right_text"])
        scores = self._similarity.scores(*self._tokenizer.compare(*texts))
        yield Rows(pa.table([table["left"], table["right"], scores], RemovedDocument._fields))
