"""Decisions with a stored index: its duplicates go first, and the rest is decided as usual."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import TaggedOutput

from beam_ssj.dedup.boilerplate import NO_BOILERPLATE, Boilerplate
from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.sample import Draw, Sampler
from beam_ssj.dedup.transforms.boilerplate import boilerplate_of
from beam_ssj.dedup.transforms.deciding import IS_INDEXED, WAS_SAVED, Policy, decide, rank_keys
from beam_ssj.dedup.transforms.decisions import matches_elsewhere
from beam_ssj.index.transforms.pinned import Pinned, count_documents, shares, version_at_start
from beam_ssj.index.transforms.screening import known_numbers, screened
from beam_ssj.join.components import Edges
from beam_ssj.join.measures import Similarity
from beam_ssj.join.nodes import nodes_of
from beam_ssj.join.transforms.comparison import Comparison
from beam_ssj.join.transforms.exact_join import are_mostly_lone
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.native.arrays import Array, flags
from beam_ssj.rows import Document
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.metadata import attach
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import merged
from beam_ssj.steps.transform import with_side_outputs
from beam_ssj.text.transforms import packed_tokens, split_documents


def decide_against_index(
    documents: beam.PCollection,
    index: Pinned,
    updates: bool,
    comparison: Comparison,
    join: SimilarityJoin,
    policy: Policy,
) -> beam.PCollection:
    """Takes packed DocumentBatches, and gives packed decisions."""

    def sets_of(batches: beam.PCollection, label: str) -> Sides:
        rows = batches | f"Unpack{label}" >> to_rows(Document, DocumentBatch)
        return {label: split_documents(rows, label, comparison.tokens, counted=False)}

    version = version_at_start(documents.pipeline, index)
    known, boilerplate = known_numbers(documents, version, updates), None
    if not comparison.count_boilerplate:
        indexed = run_once(documents.pipeline, "DrawIndexed", drawn_from_index, version, known)
        batch = packed_tokens(sets_of(documents, "Batch"))
        boilerplate = boilerplate_of(batch, join.similarity, more=[indexed])
    arguments = version, known, join.similarity, boilerplate or NO_BOILERPLATE, policy.preference
    settled, unmatched, members, saved = with_side_outputs(
        documents | "Share" >> map_batches(shares),
        "Search",
        map_batches(_searched, *arguments, threads=True),
        **dict.fromkeys(("settled", "unmatched", "members", "saved"), Packed),
    )
    (sets,) = sets_of(unmatched, "Unmatched").values()
    tokens, are_lone = packed_tokens({"": sets}), are_mostly_lone({"": sets})
    decisions = decide(tokens, are_lone, join, policy, boilerplate, [saved], False, members=members)
    return attach(merged([settled, decisions], "AllDecisions"), index.source)


def drawn_from_index(index: Pinned, known: Array) -> Iterator[Draw]:
    snapshot = index.snapshot
    numbers, sizes = snapshot.overview(known)
    yield Sampler().draw(
        snapshot.ids(numbers), sizes, lambda rows: (snapshot.sets(numbers[rows]), None)
    )


def _searched(
    documents: DocumentBatch,
    index: Pinned,
    known: Array,
    similarity: Similarity,
    boilerplate: Boilerplate,
    preference: Preference,
) -> Iterator[Any]:
    rule = Rule(similarity, boilerplate.hashes)
    for batch in documents.loaded():
        parts = []
        for sets in index.sets(batch):
            count_documents(sets)
            parts.append(screened(sets, index.snapshot, rule, known))
        if parts:
            yield from _sorted_out(batch, pa.concat_tables(parts), preference)


def _sorted_out(batch: DocumentBatch, found: pa.Table, preference: Preference) -> Iterator[Any]:
    (keys,) = (rows.table for rows in rank_keys(batch, preference))
    found = found.take(pc.index_in(keys["id"], found["id"]))
    similarities = found["similarity"].to_numpy()
    yield matches_elsewhere(keys, found["right"], similarities)
    stays = flags(found["right"].is_null())
    is_saved = flags(found["has_match"]) & stays
    keys = keys.append_column(IS_INDEXED, found["is_indexed"]).append_column(WAS_SAVED, [is_saved])
    if stays.any():
        yield TaggedOutput("unmatched", replace(batch, table=batch.table.filter(stays)))
        yield TaggedOutput("members", Rows(keys.filter(stays)))
    if is_saved.any():
        # An edge to itself takes a document to the step that counts it, if it still stays then.
        nodes = nodes_of(keys["id"].filter(is_saved))
        yield TaggedOutput("saved", Edges(nodes, nodes))
