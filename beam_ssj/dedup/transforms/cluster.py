"""Cluster: the connected components of duplicates, or of any pairs."""

from collections.abc import Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.boilerplate import boilerplate_of
from beam_ssj.dedup.transforms.deciding import Policy, decide
from beam_ssj.dedup.transforms.decisions import clustered
from beam_ssj.dedup.transforms.findings import Caption, gather_findings
from beam_ssj.errors import InputError
from beam_ssj.join.graph import nodes_of
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.join.transforms.exact_join import are_mostly_lone, described_tokens
from beam_ssj.join.transforms.pairwise_join import PairwiseJoin
from beam_ssj.join.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import ClusterMember, Document, OrderedSet, SimilarPair, TokenSet
from beam_ssj.steps.batches import Rows, to_batches, to_rows, user_type_of
from beam_ssj.steps.inputs import Sides, as_pair, require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import packed_tokens

_NOT_PAIRS = Document, TokenSet, OrderedSet


class Cluster(Transform):
    """Gives a `ClusterMember(id, cluster, size)` for each document that has a duplicate.

        documents | Tokenize("symbols", ngram=5) | Cluster(SimilarityJoin(0.8))
        pairs | Cluster()

    A cluster is all that a chain of duplicates connects, and is named by its smallest id. A pair
    is a `SimilarPair` or any tuple that begins with two ids.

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
        require_global_window(given, "Cluster")
        join = self._join
        if isinstance(join, PairwiseJoin) and (blocks := join.given_blocks({"": given})):
            return _unpacked(cluster_members(blocks.matches(spanning=True).matches))
        if join:
            return self._of_sets({"": given}, join)
        if user_type_of(given) in _NOT_PAIRS:
            raise InputError("Cluster takes pairs, not documents or sets: apply a join first")
        return _unpacked(cluster_members(to_batches(given, "Pairs", SimilarPair, adapt=as_pair)))

    def _of_sets(
        self, sets: Sides, join: SimilarityJoin | PairwiseJoin
    ) -> beam.PCollection | Outputs:
        with_findings = isinstance(join, SimilarityJoin) and join.with_findings
        policy = Policy(Preference("first"), chains=True, with_similarities=with_findings)
        tokens = packed_tokens(sets)
        keys = tokens[""] | "RankKeys" >> map_batches(_rank_keys)
        boilerplate = None
        if not self._count_boilerplate:
            boilerplate = boilerplate_of(tokens, join.similarity, with_texts=with_findings)
        decisions = decide(tokens, are_mostly_lone(sets), join, policy, boilerplate, members=keys)
        members = _unpacked(decisions | "Members" >> map_batches(_members))
        if not with_findings:
            return members
        rule = ("boilerplate", "counts" if self._count_boilerplate else "does not count")
        settings = [*join.described(), *described_tokens(sets), rule]
        caption = Caption(False, False, join.similarity, settings)
        findings = gather_findings(decisions, keys, boilerplate, caption)
        return Outputs(members=members, findings=findings)


def _rank_keys(tokens: Tokens) -> Iterator[Rows]:
    """All have the same place, so the smallest id comes first."""
    zeros, files = np.zeros(len(tokens), np.int64), pa.nulls(len(tokens), pa.large_string())
    columns = {"id": tokens.ids, "record_position": zeros, "source_key": zeros, "file": files}
    yield Rows(pa.table(columns | {"node": nodes_of(tokens.ids)}))


def _members(decisions: Rows) -> Iterator[Rows]:
    for rows in clustered(decisions):
        ids, firsts, sizes = rows.table.select(["id", "duplicate_of", "cluster_size"]).columns
        yield Rows(pa.table([ids, pc.coalesce(firsts, ids), sizes], ClusterMember._fields))


def _unpacked(members: beam.PCollection) -> beam.PCollection:
    return members | "UnpackMembers" >> to_rows(ClusterMember)
