"""Gathering what the report of a join shows."""

import heapq
from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow.compute as pc

from beam_ssj.ids import id_key
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.report import JoinFindings
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.join.transforms.pairwise_join import Effort, Matched
from beam_ssj.reports.pairs import Pair, PairDigest
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.transform import Transform

_CLUSTERS_SHOWN = 10


def gather_findings(
    matched: Matched, batches: Sides, settings: list[tuple[str, str]]
) -> beam.PCollection:
    """Gives one JoinFindings. The packed batches of documents or sets are only counted."""
    given = {"matches": matched.matches, "efforts": matched.efforts, **batches}
    return given | "Findings" >> _Gather(matched.similarity, settings)


class _Gather(Transform):
    def __init__(self, similarity: Similarity, settings: list[tuple[str, str]]) -> None:
        super().__init__()
        self._similarity, self._settings = similarity, settings

    def expand(self, given: dict[str, beam.PCollection]) -> beam.PCollection:
        matches = given["matches"]
        sizes = [
            SideInput(side | f"Count{name}" >> map_batches(lambda batch: [len(batch)]), sum)
            for name, side in given.items()
            if name not in ("matches", "efforts")
        ]
        digests = matches | "Digest" >> map_batches(_digest, self._similarity, len(sizes) == 2)
        largest: SideInput | list[Pair] = []
        if len(sizes) == 1:
            members = cluster_members(matches, counted=False)
            largest = SideInput(members | "Largest" >> map_batches(_largest), _by_size)
        statistics = SideInput(digests), SideInput(given["efforts"]), largest, *sizes
        return run_once(
            matches.pipeline, "Summarize", _summarize, self._similarity, self._settings, *statistics
        )


def _digest(found: Matches, similarity: Similarity, two_sided: bool) -> Iterator[PairDigest]:
    are_counts = similarity.measure == "overlap"
    digest = PairDigest.of(found.representatives(similarity), are_counts, found.pair_counts())
    for pair in () if two_sided else digest.samples:
        pair["left"], pair["right"] = sorted((pair["left"], pair["right"]), key=id_key)
    yield digest


def _by_size(clusters: Iterable[Pair]) -> list[Pair]:
    return heapq.nsmallest(
        _CLUSTERS_SHOWN, clusters, key=lambda row: (-row["size"], id_key(row["left"]))
    )


def _largest(members: Rows) -> list[Pair]:
    others = members.table.filter(pc.not_equal(members.table["id"], members.table["cluster"]))
    each = others.group_by(["cluster", "size"]).aggregate([("id", "max")])
    return _by_size(each.rename_columns({"cluster": "left", "id_max": "right"}).to_pylist())


def _summarize(
    similarity: Similarity,
    settings: list[tuple[str, str]],
    digests: list[PairDigest],
    efforts: list[Effort],
    clusters: list[Pair],
    left: int,
    right: int | None = None,
) -> Iterator[JoinFindings]:
    pairs = PairDigest.total(digests)
    index_pairs, comparisons = map(sum, zip(Effort(0, 0), *efforts, strict=True))
    funnel = [("all pairs", left * (left - 1) // 2 if right is None else left * right)]
    funnel += [("in posting lists", index_pairs)] if index_pairs else []
    funnel += [("comparisons", comparisons), ("matches", pairs.histogram.total())]
    histogram = pairs.labelled(similarity.threshold, similarity.measure == "overlap")
    shown = histogram, clusters, *pairs.lowest_and_others()
    yield JoinFindings(similarity, settings, right is not None, funnel, *shown)
