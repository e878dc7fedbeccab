"""Keeps only the best pairs: some for each left document, or one for each document."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from beam_ssj.join.components import Edges
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.nodes import nodes_of
from beam_ssj.join.selection import best_for_each_left, one_to_one
from beam_ssj.join.transforms.components import whole_clusters, with_nodes
from beam_ssj.join.transforms.pairwise_join import Matched
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count, counted
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, map_groups
from beam_ssj.steps.transform import with_side_outputs


def best_pairs(matched: Matched, top_k: int | None, exclusive: bool) -> beam.PCollection:
    """Gives the best pairs as packed SimilarPair rows, without expanding groups of copies."""
    if not top_k:
        step = map_batches(_across, matched.similarity)
        pairs, left, right = with_side_outputs(
            matched.matches, "Across", step, pairs=Packed, left=Packed, right=Packed
        )
        return selected_pairs(each_used_once(pairs, left=left, right=right), exclusive=False)
    best = matched.matches | "Narrow" >> map_batches(
        _narrow, top_k, matched.similarity, matched.two_sided
    )
    by_left = by_column(best, "left", partitions_for("Best", best))
    return selected_pairs(map_groups(by_left, "TopK", _top, top_k), exclusive)


def selected_pairs(batches: beam.PCollection, exclusive: bool) -> beam.PCollection:
    """Counts packed SimilarPair rows. If `exclusive`, it first keeps one for each document."""
    chosen = each_used_once(batches) if exclusive else batches
    return chosen | "CountSelected" >> map_batches(counted, "selected_pairs")


def each_used_once(batches: beam.PCollection, **copies: beam.PCollection) -> beam.PCollection:
    """Chooses one-to-one pairs, for all connected components in parallel."""
    edges = batches | "EdgesAcross" >> map_batches(_edges_across)
    pairs = batches | "LeftNodes" >> map_batches(_with_left_nodes)
    return whole_clusters(edges, pairs=pairs, **copies) | "OneToOne" >> map_batches(_one_to_one)


def _across(found: Matches, similarity: Similarity) -> Iterator[Any]:
    count("pairs", found.pair_counts().sum())
    pairs, left, right = found.across(similarity)
    yield Rows(pairs)
    yield TaggedOutput("left", with_nodes(left, nodes_of(left["of"])))
    yield TaggedOutput("right", with_nodes(right, nodes_of(right["of"], is_right=True)))


def _narrow(found: Matches, top_k: int, similarity: Similarity, two_sided: bool) -> Iterator[Rows]:
    count("pairs", found.pair_counts().sum())
    for pairs in found.first_pairs(top_k, similarity, two_sided):
        yield Rows(best_for_each_left(pairs, top_k))


def _top(batches: Iterable[Rows], top_k: int) -> Iterator[Rows]:
    yield Rows(best_for_each_left(whole_table(batches), top_k))


def _edges_across(pairs: Rows) -> Iterator[Edges]:
    yield Edges(nodes_of(pairs.table["left"]), nodes_of(pairs.table["right"], is_right=True))


def _with_left_nodes(pairs: Rows) -> Iterator[Rows]:
    yield with_nodes(pairs.table, nodes_of(pairs.table["left"]))


def _one_to_one(clusters: dict[str, pa.Table]) -> Iterator[Rows]:
    copies = {side: table for side, table in clusters.items() if side != "pairs"}
    yield Rows(one_to_one(clusters["pairs"].drop_columns(["node", "root"]), **copies))
