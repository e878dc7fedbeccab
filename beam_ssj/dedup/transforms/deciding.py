"""The steps from token sets to decisions: a join finds components, and each is decided alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.boilerplate import NO_BOILERPLATE, Boilerplate
from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.matched_sets import MatchedSets
from beam_ssj.dedup.members import Members
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.survivors import Survivors, choose_survivors, first_members
from beam_ssj.dedup.transforms.boilerplate import boilerplate_of
from beam_ssj.dedup.transforms.decisions import decisions_on, matches_elsewhere
from beam_ssj.errors import repeated_id
from beam_ssj.ids import id_ranks
from beam_ssj.join.components import Edges
from beam_ssj.join.measures import Similarity
from beam_ssj.join.nodes import NodeNumbering, node_column, nodes_in, nodes_of
from beam_ssj.join.one_task import one_task
from beam_ssj.join.transforms.blocking import Purpose, Tiling
from beam_ssj.join.transforms.comparison import count_short_documents
from beam_ssj.join.transforms.components import (
    Part,
    by_component,
    count_clusters,
    parts_here,
    with_nodes,
)
from beam_ssj.join.transforms.exact_join import are_mostly_lone
from beam_ssj.join.transforms.pairwise_join import PairwiseJoin
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.native.arrays import Array, flags
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.lookup import addresses
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.packed import Lazy
from beam_ssj.steps.shuffle import map_groups, merged
from beam_ssj.text.tokens import Tokens

# The columns that a document's rank keys gain when it has been looked up in an index.
IS_INDEXED, WAS_SAVED = "is_indexed", "was_saved"
# Among more near-copies in a reference, finding each document's best takes quadratic time.
_CROWDED_REFERENCE = 1000
_SHARE_OF_TASK = 4  # A sweep needs more bytes for a token than a join's task does.
_LEAST_TOKENS = 1 << 21


class Policy(NamedTuple):
    preference: Preference
    chains: bool
    with_similarities: bool  # whether anything reads those of the decisions
    is_two_sided: bool = False


def rank_keys(
    documents: DocumentBatch, preference: Preference, with_files: bool = False
) -> Iterator[Rows]:
    """Gives what `preference` ranks the documents by, their addresses and, for a report, files."""
    for batch in documents.loaded() if preference.needs_length else [documents]:
        source_keys = addresses(batch)["source_key"]
        keys = preference.keys(batch.table).append_column("source_key", source_keys)
        yield Rows(keys.append_column("file", batch.files()) if with_files else keys)


def reference_ids(documents: DocumentBatch) -> Iterator[Rows]:
    yield Rows(documents.table.select(["id"]))


def _as_nodes(documents: Rows, name: str) -> list[Rows]:
    return [with_nodes(documents.table, nodes_of(documents.table["id"], name == "reference"))]


def decide_sets(
    sets: Sides,
    tokens: Sides,
    join: SimilarityJoin | PairwiseJoin,
    policy: Policy,
    count_boilerplate: bool,
    with_texts: bool,
    **documents: beam.PCollection,
) -> tuple[beam.PCollection, SideInput | None]:
    """Finds the boilerplate of token sets, also given as packed Tokens, and then decides."""
    are_lone, boilerplate = are_mostly_lone(sets), None
    quick = isinstance(join, SimilarityJoin) and join.hashes_quickly(are_lone)
    if not count_boilerplate:
        boilerplate = boilerplate_of(tokens, join.similarity, with_texts, quick)
    return decide(tokens, are_lone, join, policy, boilerplate, (), quick, **documents), boilerplate


def decide(
    tokens: Sides,
    are_lone: bool,
    join: SimilarityJoin | PairwiseJoin,
    policy: Policy,
    boilerplate: SideInput | None,
    edges: Sequence[beam.PCollection],
    quick: bool,
    **documents: beam.PCollection,
) -> beam.PCollection:
    """Gives packed decisions, from `rank_keys` as "members" and any `reference_ids`.

    A document without a match gets none, unless it has one of the further packed `edges`. `quick`
    says which hash of tokens the boilerplate has.
    """
    # Only an index has `edges`, and its documents all stay.
    policy, purpose = _planned(policy, "reference" in documents, boilerplate is None and not edges)
    for name, side in tokens.items():
        side | f"CountShort{name}" >> map_batches(_count_short)
    graph = join.blocks(tokens, are_lone, purpose._replace(quick=quick)).graph(purpose)
    all_edges = merged([graph.edges, *edges], "AllEdges")
    rows = {
        name: each | f"Nodes of {name}" >> map_batches(_as_nodes, name)
        for name, each in documents.items()
    }
    components = by_component(all_edges, copies=graph.copies, sets=graph.sets, **rows)
    most_tokens = max(Tiling().task_tokens(components.pipeline) // _SHARE_OF_TASK, _LEAST_TOKENS)
    settings = join.similarity, boilerplate or NO_BOILERPLATE, policy, purpose, most_tokens
    return map_groups(components, "Decide", _decided, *settings)


def decide_here(
    tokens: Sequence[Sequence[Tokens]],
    similarity: Similarity,
    policy: Policy,
    boilerplate: Boilerplate | None,
    **documents: Rows,
) -> Iterator[Rows]:
    """Does what `decide` does, for the batches of one side or two that one worker holds."""
    policy, purpose = _planned(policy, len(tokens) == 2, boilerplate is None)
    if not (task := one_task(tokens, similarity, spanning=True)):
        return
    edges = []
    rows = defaultdict(list, {name: _as_nodes(each, name) for name, each in documents.items()})
    for name, part in task.graph(policy.is_two_sided, purpose.coarse).outputs(purpose.with_sets):
        if isinstance(part, Edges):
            edges.append(part)
        else:
            rows[name].append(Rows(part))
    count("comparisons", task.comparisons)
    if edges:
        settings = similarity, boilerplate or NO_BOILERPLATE, policy, purpose, _LEAST_TOKENS
        yield from _decided(parts_here(edges, rows), *settings)


def _planned(
    policy: Policy, has_reference: bool, only_matches_count: bool
) -> tuple[Policy, Purpose]:
    if has_reference:
        policy = policy._replace(chains=False, is_two_sided=True)
    is_settled = policy.chains and only_matches_count  # The components then give the survivors.
    return policy, Purpose(policy.with_similarities or not is_settled, coarse=not is_settled)


def _count_short(tokens: Tokens) -> list[object]:
    if tokens.width > 1:
        count_short_documents(np.diff(tokens.offsets))
    return []


class _Components(NamedTuple):
    """What is held of some whole components. The documents come first, and then any reference."""

    documents: pa.Table
    ids: pa.ChunkedArray
    members: Members
    numbering: NodeNumbering
    set_sizes: Array

    @classmethod
    def of(cls, tables: dict[str, pa.Table], policy: Policy) -> "_Components":
        documents, reference = tables["members"], tables.get("reference")
        both = [documents] if reference is None else [documents, reference]
        for each in both:
            _require_unique(each["id"])
        ids, nodes, roots = (
            pa.chunked_array([chunk for each in both for chunk in each[name].chunks])
            for name in ("id", "node", "root")
        )
        components = NodeNumbering(nodes_in(roots)).codes
        numbering = NodeNumbering(nodes_in(nodes))
        set_of, sizes = _sets_and_sizes(numbering, tables)
        members = _members(documents, reference, components, set_of, policy)
        return cls(documents.drop_columns(["node", "root"]), ids, members, numbering, sizes)


def _decided(
    lazy_parts: Iterable[Lazy[Part]],
    similarity: Similarity,
    boilerplate: Boilerplate,
    policy: Policy,
    purpose: Purpose,
    most_tokens: int,
) -> Iterator[Rows]:
    """Takes some whole components. Their sets stay with the runner, and are read as needed."""

    def parts() -> Iterator[Part]:
        return (part.get() for part in lazy_parts)

    if "members" not in (tables := _without_tokens(parts())):
        return
    documents, ids, members, numbering, sizes = _Components.of(tables, policy)
    del tables  # A large component needs the room.
    sets = MatchedSets(
        lambda: (rows.table for name, rows in parts() if name == "sets"),
        numbering,
        sizes,
        most_tokens,
    )
    rule = Rule(similarity, boilerplate.hashes)
    survivors = _survivors(members, sets, rule, policy, purpose)
    rows, similarities, are_saved = (column[: len(documents)] for column in survivors)
    kept_ids = ids.take(pa.array(rows, mask=rows == np.arange(len(rows))))
    if WAS_SAVED in documents.column_names:
        are_saved |= flags(documents[WAS_SAVED]) & flags(kept_ids.is_null())
    if are_saved.any():
        count("saved_from_boilerplate", np.count_nonzero(are_saved))
    if policy.is_two_sided:
        yield matches_elsewhere(documents, kept_ids, similarities, are_saved)
    else:
        count_clusters(rows)
        yield decisions_on(documents, kept_ids, similarities, np.bincount(rows)[rows], are_saved)


def _without_tokens(parts: Iterable[Part]) -> dict[str, pa.Table]:
    by_name = defaultdict(list)
    for name, rows in parts:
        table = rows.table
        if name == "sets":
            sizes = pc.binary_length(table["tokens"]).to_numpy() // 8
            table = pa.table({"set": node_column(nodes_in(table["node"]).copy()), "size": sizes})
        by_name[name].append(table)
    return {name: pa.concat_tables(each).combine_chunks() for name, each in by_name.items()}


def _require_unique(ids: pa.ChunkedArray) -> None:
    """Collections that were read apart may share ids, and the wrong document would then go."""
    values, counts = pc.value_counts(ids).flatten()
    if len(values) < len(ids):
        raise repeated_id(values[int(np.argmax(counts))].as_py())


def _sets_and_sizes(numbering: NodeNumbering, tables: dict[str, pa.Table]) -> tuple[Array, Array]:
    """Gives the document whose set each one has, and by that document the size of the set."""
    set_of, sizes = np.arange(len(numbering.codes)), np.zeros(len(numbering.codes), np.int64)
    for name in {"sets", "copies"} & set(tables):
        named = numbering.find(nodes_in(tables[name]["set"]))
        sizes[named] = tables[name]["size"].to_numpy()
        if name == "copies":
            set_of[numbering.find(nodes_in(tables[name]["node"]))] = named
    return set_of, sizes


def _members(
    documents: pa.Table, reference: pa.Table | None, roots: Array, set_of: Array, policy: Policy
) -> Members:
    """A reference comes before all documents, in the order of its ids."""
    ranks = policy.preference.ranks(documents, roots[: len(documents)])
    no = np.zeros(len(roots), bool)
    if not policy.is_two_sided:
        is_indexed = flags(documents[IS_INDEXED]) if IS_INDEXED in documents.column_names else no
        return Members(roots, set_of, ranks, is_indexed, ~no, no)
    in_reference = np.arange(len(roots)) >= len(documents)
    if reference is not None:
        ranks = np.append(ranks + len(reference), np.argsort(np.argsort(id_ranks(reference["id"]))))
    is_distinct = in_reference & (set_of == np.arange(len(roots)))
    is_crowded = np.bincount(roots, is_distinct)[roots] > _CROWDED_REFERENCE
    return Members(roots, set_of, ranks, in_reference, in_reference, is_crowded)


def _survivors(
    members: Members, sets: MatchedSets, rule: Rule, policy: Policy, purpose: Purpose
) -> Survivors:
    if purpose.coarse:
        survivors = choose_survivors(members, sets, rule, policy.chains)
    else:
        rows = first_members(members, members.roots)
        similarities = np.full(len(rows), np.nan)
        if purpose.with_sets:
            similarities = sets.compare(members.sets, members.sets[rows], rule)[0]
        survivors = Survivors(rows, similarities, np.zeros(len(rows), bool))
    if policy.chains and policy.with_similarities:
        is_below = survivors.similarities < float(rule.similarity.threshold) * (1 - 1e-12)
        is_removed = survivors.rows != np.arange(len(is_below))
        count("removed_by_chains", np.count_nonzero(is_below & is_removed))
    return survivors
