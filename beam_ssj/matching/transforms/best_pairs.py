"""Keeping only the best pairs: some for each left document, or one for each document."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.join.components import Edges
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.selection import best_for_each_left, one_to_one
from beam_ssj.join.transforms.components import ForEachCluster, by_id, edges_of
from beam_ssj.join.transforms.pairwise_join import Matched, expand_matches
from beam_ssj.native.arrays import Array
from beam_ssj.rows import SimilarPair
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.shuffle import flat_map, for_each_group, partition_count, whole_table


def best_pairs(matched: Matched, top_k: int | None, exclusive: bool) -> beam.PCollection:
    """SimilarPair rows. With `top_k`, n identical sets cost n, not n squared."""
    if top_k:
        rule = top_k, matched.similarity, matched.two_sided
        narrow = flat_map(_narrow, *rule, partition_count(matched.matches.pipeline), keyed=True)
        batches = for_each_group(matched.matches | "Narrow" >> narrow, "TopK", _top, top_k)
    else:
        batches = packed_batches(expand_matches(matched), "AllPairs", SimilarPair)
    if exclusive:  # a choice affects only its own component, so those run in parallel
        given = {"edges": batches | "EdgesAcross" >> flat_map(_edges_across), "rows": batches}
        batches = given | "OneToOne" >> ForEachCluster("left", _one_to_one)
    selected = batches | "CountSelected" >> flat_map(_counted)
    return selected | "UnpackSelected" >> beam.ParDo(Unpack(SimilarPair))


def _narrow(
    found: Matches, top_k: int, similarity: Similarity, two_sided: bool, partitions: int
) -> Iterator[Any]:
    count("pairs", found.pair_counts().sum())
    for pairs in found.first_pairs(top_k, similarity, two_sided):
        yield from by_id(Rows(best_for_each_left(pairs, top_k)), "left", partitions)


def _top(batches: Iterable[Rows], top_k: int) -> Iterator[Rows]:
    yield Rows(best_for_each_left(whole_table(batches), top_k))


def _edges_across(pairs: Rows) -> Iterator[Edges]:
    lefts, rights = edges_of(pairs)
    yield Edges(lefts, ~rights)  # the same id on the two sides is two documents


def _one_to_one(pairs: pa.Table, _roots: Array) -> Iterator[Rows]:
    yield Rows(one_to_one(pairs))


def _counted(pairs: Rows) -> Iterator[Rows]:
    count("selected_pairs", len(pairs))
    yield pairs
