"""Deciding which documents go, and how similar each is to the one that stays.

A verdict is a row of id, shelf, file, duplicate_of, similarity and cluster_size, for each document
that has a duplicate. `duplicate_of` is null for one that stays, `similarity` if it is unknown.
Within one collection, `node` and `other` name its set and its survivor's, as a join's links do.
"""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.survivors import Graph, by_chains, without_chains
from beam_ssj.errors import repeated_id
from beam_ssj.index.transforms.screening import are_indexed, prefer_indexed
from beam_ssj.join.components import Edges
from beam_ssj.join.measures import Similarity
from beam_ssj.join.selection import best_for_each_left
from beam_ssj.join.transforms.components import count_clusters, whole_clusters, with_nodes
from beam_ssj.join.transforms.overlaps import FIGURES, with_overlaps
from beam_ssj.join.transforms.pairwise_join import Matched
from beam_ssj.native.arrays import Array, flags
from beam_ssj.rows import Annotation
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shelves import addresses
from beam_ssj.wiring.shuffle import cogrouped, flat_map, merged, tables_of
from beam_ssj.wiring.threaded import in_threads

_CARRIED = ["id", "shelf", "file"]
_GROUPS = ["node", "other"]


def facts_of(documents: DocumentBatch, preference: Preference) -> Iterator[Rows]:
    for batch in documents.loaded() if preference.needs_length else [documents]:
        facts = preference.facts(batch.table).append_column("shelf", addresses(batch)["shelf"])
        yield with_nodes(facts.append_column("file", batch.files()))


def find_verdicts(
    facts: beam.PCollection, matched: Matched, preference: Preference, no_chains: bool
) -> beam.PCollection:
    similarity = matched.similarity
    if matched.two_sided:
        nearest = matched.matches | "Nearest" >> in_threads(
            lambda found: [Rows(found.nearest(similarity))]
        )
        partitions = partitions_for("Facts", facts, nearest)
        meeting = cogrouped(
            "FactsAndMatches",
            facts=facts | "FactsById" >> by_text("id", partitions),
            nearest=nearest | "NearestById" >> by_text("left", partitions),
        )
        return meeting | "Resembling" >> flat_map(_resembling)
    links = matched.matches | "Links" >> in_threads(lambda found: [Rows(found.links(similarity))])
    clusters = whole_clusters(links | "Edges" >> flat_map(_edges), members=facts, links=links)
    return clusters | "Survivors" >> flat_map(_judge, preference, no_chains)


def _edges(links: Rows) -> Iterator[Edges]:
    yield Edges(links.table["node"].to_numpy(), links.table["other"].to_numpy())


def _require_unique(ids: pa.ChunkedArray) -> None:
    """Collections that were read apart may share ids, and the wrong document would then go."""
    values, counts = pc.value_counts(ids).flatten()
    if len(values) < len(ids):
        repeated = values[int(np.argmax(counts))].as_py()
        raise repeated_id(repeated)


def _verdicts(
    facts: pa.Table, kept_ids: Any, similarities: Any, sizes: Array, *nodes: Array
) -> Rows:
    scores = pa.array(similarities, from_pandas=True)
    columns = [*facts.select(_CARRIED).columns, kept_ids, scores, sizes, *nodes]
    return Rows(pa.table(columns, names=[*_CARRIED, *Annotation._fields[1:], *_GROUPS]))


def _judge(
    clusters: dict[str, pa.Table], preference: Preference, no_chains: bool
) -> Iterator[Rows]:
    members = clusters["members"]
    _require_unique(members["id"])
    graph = Graph.of(members["node"].to_numpy(), clusters["links"])
    ranks = preference.ranks(members)
    if no_chains:
        survivors, similarities = without_chains(graph, ranks, are_indexed(members))
    else:
        survivors, similarities = by_chains(
            graph, members["root"].to_numpy(), ranks, are_indexed(members)
        )
    count_clusters(survivors)
    stays, sizes = survivors == np.arange(len(survivors)), np.bincount(survivors)[survivors]
    kept_ids = members["id"].take(pa.array(survivors, mask=stays))
    if not no_chains:
        kept_ids, similarities = prefer_indexed(members, kept_ids, similarities)
    scores, nodes = np.where(stays, np.nan, similarities), members["node"].to_numpy()[graph.groups]
    verdicts = _verdicts(members, kept_ids, scores, sizes, nodes, nodes[survivors])
    yield Rows(verdicts.table.filter(sizes > 1))


def _resembling(group: dict[str, list[Rows]]) -> Iterator[Rows]:
    if "nearest" in (tables := tables_of(group)):
        best, facts = best_for_each_left(tables["nearest"], 1), tables["facts"]
        _require_unique(facts["id"])
        losers = facts.take(pc.index_in(best["left"], facts["id"]))
        scores, unused = best["similarity"].to_numpy(), np.zeros(len(best), np.uint64)
        yield _verdicts(losers, best["right"], scores, np.full(len(best), 2), unused, unused)


def removals_of(verdicts: Rows) -> Iterator[Rows]:
    if len(gone := verdicts.table.filter(verdicts.table["duplicate_of"].is_valid())):
        yield Rows(gone)


def with_similarities(verdicts: beam.PCollection, matched: Matched) -> beam.PCollection:
    """Packed Annotation rows. In a chain the two may never have met, so they are compared now."""
    compared = with_overlaps(verdicts | "Unscored" >> flat_map(_by_knowledge, False), matched.sets)
    scored = compared | "Score" >> flat_map(_scored, matched.similarity)
    return merged([verdicts | "Scored" >> flat_map(_by_knowledge, True), scored], "AllScored")


def _by_knowledge(verdicts: Rows, known: bool) -> Iterator[Rows]:
    table = verdicts.table
    is_open = flags(table["similarity"].is_null()) & flags(table["duplicate_of"].is_valid())
    if len(chosen := table.filter(is_open != known)):
        yield Rows(chosen.select([*Annotation._fields, *([] if known else _GROUPS)]))


def _scored(pairs: Rows, similarity: Similarity) -> Iterator[Rows]:
    table = pairs.table
    figures = [table[name].to_numpy() for name in FIGURES]
    count("removed_by_chains", np.count_nonzero(~similarity.accepts(*figures)))
    columns = table["id"], table["duplicate_of"], similarity.scores(*figures), table["cluster_size"]
    yield Rows(pa.table(columns, Annotation._fields))
