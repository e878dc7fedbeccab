"""Cluster: the connected components of similar pairs."""

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.join.transforms.pairwise_join import Needs, PairwiseJoin
from beam_ssj.matching.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import ClusterMember, Document, OrderedSet, SimilarPair, TokenSet
from beam_ssj.wiring.batches import Unpack, packed_batches, user_type_of
from beam_ssj.wiring.inputs import as_pair
from beam_ssj.wiring.shuffle import (
    require_global_window,
)
from beam_ssj.wiring.transform import Outputs, Transform

_NOT_PAIRS = Document, TokenSet, OrderedSet


class Cluster(Transform):
    """Turns the pairs of a self-join into a `ClusterMember(id, cluster, size)` for each id in them.

        sets | SimilarityJoin(0.8) | Cluster()

    A pair is a `SimilarPair` or any tuple that begins with two ids. A cluster is named by its
    smallest id.

    Args:
        join: makes `Cluster` take that join's input. Sets that are known to be connected are
            then not compared, so n near-copies cost n: `sets | Cluster(SimilarityJoin(0.8))`. A
            join with findings makes the result `{"members": ..., "findings": ...}`.
    """

    def __init__(self, join: SimilarityJoin | PairwiseJoin | None = None) -> None:
        super().__init__()
        if not isinstance(join, SimilarityJoin | PairwiseJoin | None):
            raise InputError(f"Cluster takes a SimilarityJoin or a PairwiseJoin, not {join!r:.80}")
        self._join = join

    def expand(self, given: beam.PCollection) -> beam.PCollection | Outputs:
        require_global_window(given, "Cluster")
        findings = None
        if self._join:
            matched = self._join.matches(given, Needs(spanning=True))
            found, findings = matched.matches, matched.findings
        elif user_type_of(given) in _NOT_PAIRS:
            raise InputError("Cluster takes pairs, not documents or sets: apply a join first")
        else:
            found = packed_batches(given, "Pairs", SimilarPair, adapt=as_pair)
        members = cluster_members(found) | "UnpackMembers" >> beam.ParDo(Unpack(ClusterMember))
        return members if findings is None else Outputs(members=members, findings=findings)
