"""Cluster: the connected components of duplicates, or of any pairs."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.deciding import Policy, decide_here, decide_sets
from beam_ssj.dedup.transforms.decisions import clustered
from beam_ssj.dedup.transforms.findings import Caption, gather_findings
from beam_ssj.dedup.transforms.windows import boilerplate_here
from beam_ssj.errors import InputError
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.components import cluster_members, cluster_members_here
from beam_ssj.join.transforms.exact_join import described_tokens
from beam_ssj.join.transforms.pairwise_join import PairwiseJoin
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.join.transforms.windows import tokens_by_window
from beam_ssj.rows import ClusterMember, Document, OrderedSet, SimilarPair, TokenSet
from beam_ssj.steps.batches import Rows, to_batches, to_rows, to_single_rows, user_type_of
from beam_ssj.steps.inputs import Sides, as_pair, require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.steps.windows import by_window, needs_windows, require_whole_windows
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import packed_tokens

_NOT_PAIRS = Document, TokenSet, OrderedSet


class Cluster(Transform):
    """Gives a `ClusterMember(id, cluster, size)` for each document that has a duplicate.

        documents | Tokenize("symbols", ngram=5) | Cluster(SimilarityJoin(0.8))
        pairs | Cluster()

    A cluster is all that a chain of duplicates connects, and is named by its smallest id. A pair
    is a `SimilarPair` or any tuple that begins with two ids. In fixed and session windows, each
    window is clustered by itself.

    Args:
        join: makes `Cluster` take that join's input, and not pairs. Sets that are known to be
            connected are then not compared, so n near-copies cost n. A join with findings makes
            the result `{"members": ..., "findings": ...}`.
        count_boilerplate: as for `Deduplicate`. Pairs and blocks no longer show what many sets
            share, so they are taken as they are.
    """

    def __init__(
        self, join: SimilarityJoin | PairwiseJoin | None = None, *, count_boilerplate: bool = False
    ) -> None:
        super().__init__()
        if not isinstance(join, SimilarityJoin | PairwiseJoin | None):
            raise InputError(f"Cluster takes a SimilarityJoin or a PairwiseJoin, not {join!r:.80}")
        self._join, self._count_boilerplate = join, count_boilerplate

    def expand(self, given: beam.PCollection) -> beam.PCollection | Outputs:
        join = self._join
        if isinstance(given, beam.PCollection) and needs_windows(given):
            return self._in_windows(given) | "UnpackMembers" >> to_single_rows(ClusterMember)
        require_global_window(given, "Cluster")
        if isinstance(join, PairwiseJoin) and (blocks := join.given_blocks({"": given})):
            return _unpacked(cluster_members(blocks.matches(spanning=True).matches))
        if join:
            return self._of_sets({"": given}, join)
        _require_pairs(given)
        return _unpacked(cluster_members(to_batches(given, "Pairs", SimilarPair, adapt=as_pair)))

    def _in_windows(self, given: beam.PCollection) -> beam.PCollection:
        join = self._join
        with_findings = isinstance(join, SimilarityJoin) and join.with_findings
        require_whole_windows({"": given}, "Cluster", with_findings)
        if join is None:
            _require_pairs(given)
            keyed = given | "CheckPairs" >> beam.Map(_keyed_pair)
            return by_window({"": keyed}) | "Cluster" >> map_batches(_members_of_pairs)
        if isinstance(join, SimilarityJoin):
            join.require_for_windows(is_lent=True)
        decide = map_batches(_members_of_sets, join.similarity, self._count_boilerplate)
        return tokens_by_window({"": given}) | "Cluster" >> decide

    def _of_sets(
        self, sets: Sides, join: SimilarityJoin | PairwiseJoin
    ) -> beam.PCollection | Outputs:
        with_findings = isinstance(join, SimilarityJoin) and join.with_findings
        policy = Policy(Preference("first"), chains=True, with_similarities=with_findings)
        tokens = packed_tokens(sets)
        keys = tokens[""] | "RankKeys" >> map_batches(_rank_keys)
        decisions, boilerplate = decide_sets(
            sets, tokens, join, policy, self._count_boilerplate, with_findings, members=keys
        )
        members = _unpacked(decisions | "Members" >> map_batches(_members))
        if not with_findings:
            return members
        rule = ("boilerplate", "counts" if self._count_boilerplate else "does not count")
        settings = [*join.described(), *described_tokens(sets), rule]
        caption = Caption(False, False, join.similarity, settings)
        findings = gather_findings(decisions, keys, boilerplate, caption)
        return Outputs(members=members, findings=findings)


def _require_pairs(given: beam.PCollection) -> None:
    if user_type_of(given) in _NOT_PAIRS:
        raise InputError("Cluster takes pairs, not documents or sets: apply a join first")


def _keyed_pair(row: Any) -> Any:
    return "", tuple(as_pair(row))


def _members_of_pairs(window: dict[str, list[Any]]) -> Iterator[Rows]:
    pairs = [SimilarPair(*pair) for pair in window[""]]
    return cluster_members_here(Rows.from_rows(pairs, SimilarPair))


def _members_of_sets(
    window: list[Tokens], similarity: Similarity, count_boilerplate: bool
) -> Iterator[Rows]:
    policy = Policy(Preference("first"), chains=True, with_similarities=False)
    boilerplate = None if count_boilerplate else boilerplate_here(window, similarity)
    (keys,) = _rank_keys(window[0])
    for decisions in decide_here([window], similarity, policy, boilerplate, members=keys):
        yield from _members(decisions)


def _rank_keys(tokens: Tokens) -> Iterator[Rows]:
    """Gives all sets the same record position, so that the smallest id comes first."""
    zeros, files = np.zeros(len(tokens), np.int64), pa.nulls(len(tokens), pa.large_string())
    columns = {"id": tokens.ids, "record_position": zeros, "source_key": zeros, "file": files}
    yield Rows(pa.table(columns))


def _members(decisions: Rows) -> Iterator[Rows]:
    for rows in clustered(decisions):
        ids, firsts, sizes = rows.table.select(["id", "duplicate_of", "cluster_size"]).columns
        yield Rows(pa.table([ids, pc.coalesce(firsts, ids), sizes], ClusterMember._fields))


def _unpacked(members: beam.PCollection) -> beam.PCollection:
    return members | "UnpackMembers" >> to_rows(ClusterMember)
