"""Gathering what the report of a join shows."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow.compute as pc

from beam_ssj.ids import id_key
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.join.transforms.pairwise_join import Effort, Matched
from beam_ssj.matching.report import JoinFindings, Pair
from beam_ssj.native.hashing import hash_strings
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.shuffle import flat_map, once
from beam_ssj.wiring.transform import Transform

_SHOWN = 6
_CLUSTERS_SHOWN = 10
_BINS = 50


class _Digest(NamedTuple):
    histogram: Counter[int]
    samples: list[dict[str, Any]]


def gather_findings(
    matched: Matched, batches: Sides, settings: list[tuple[str, str]]
) -> beam.PCollection:
    """One JoinFindings. The packed batches of the documents, or of their sets, are only counted."""
    given = {"matches": matched.matches, "efforts": matched.efforts, **batches}
    return given | "Findings" >> _Gather(matched.similarity, settings)


class _Gather(Transform):
    def __init__(self, similarity: Similarity, settings: list[tuple[str, str]]) -> None:
        super().__init__()
        self._similarity, self._settings = similarity, settings

    def expand(self, given: dict[str, beam.PCollection]) -> beam.PCollection:
        matches = given["matches"]
        sizes = [
            Once(side | f"Count{name}" >> flat_map(lambda batch: [len(batch)]), sum)
            for name, side in given.items()
            if name not in ("matches", "efforts")
        ]
        digests = matches | "Digest" >> flat_map(_digest, self._similarity, len(sizes) == 2)
        largest: Once | list[Pair] = []
        if len(sizes) == 1:
            members = cluster_members(matches, counted=False)
            largest = Once(members | "Largest" >> flat_map(_largest), _by_size)
        figures = Once(digests), Once(given["efforts"]), largest, *sizes
        return once(
            matches.pipeline, "Summarize", _summarize, self._similarity, self._settings, *figures
        )


def _digest(found: Matches, similarity: Similarity, two_sided: bool) -> Iterator[_Digest]:
    pairs = found.representatives(similarity)
    scores = pairs["similarity"].to_numpy()
    bins = scores if similarity.measure == "overlap" else np.floor(scores * _BINS + 1e-9)
    levels, level_of = np.unique(bins.astype(np.int64), return_inverse=True)
    weights = np.bincount(level_of, found.pair_counts()).astype(np.int64)
    luck = hash_strings(pairs["left"]) ^ hash_strings(pairs["right"])
    rows = np.union1d(np.lexsort((luck, scores))[:_SHOWN], np.argsort(luck)[: 2 * _SHOWN])
    samples = pairs.append_column("luck", [luck]).take(rows).to_pylist()
    for pair in () if two_sided else samples:
        pair["left"], pair["right"] = sorted((pair["left"], pair["right"]), key=id_key)
    yield _Digest(Counter(dict(zip(levels.tolist(), weights.tolist(), strict=True))), samples)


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
    digests: list[_Digest],
    efforts: list[Effort],
    clusters: list[Pair],
    left: int,
    right: int | None = None,
) -> Iterator[JoinFindings]:
    counts = sum((digest.histogram for digest in digests), Counter[int]())
    samples = sorted(
        (each for digest in digests for each in digest.samples), key=lambda pair: pair["luck"]
    )
    borderline = sorted(samples, key=lambda pair: pair["similarity"])[:_SHOWN]
    others = [pair for pair in samples if pair not in borderline][:_SHOWN]
    index_pairs, comparisons = map(sum, zip(Effort(0, 0), *efforts, strict=True))
    funnel = [("all pairs", left * (left - 1) // 2 if right is None else left * right)]
    funnel += [("in posting lists", index_pairs)] if index_pairs else []
    funnel += [("comparisons", comparisons), ("matches", counts.total())]
    shown = _labelled(counts, similarity), clusters, borderline, others
    yield JoinFindings(similarity, settings, right is not None, funnel, *shown)


def _labelled(counts: Counter[int], similarity: Similarity) -> list[tuple[str, int]]:
    if similarity.measure != "overlap":
        bins = range(int(similarity.threshold * _BINS), _BINS + 1)
        return [
            (f"from {level / _BINS:.2f}" if level < _BINS else "1", counts[level]) for level in bins
        ]
    lowest = int(similarity.threshold)
    width = (max(counts, default=lowest) - lowest) // _BINS + 1
    merged = np.bincount([(level - lowest) // width for level in counts], list(counts.values()))
    return [(f"from {lowest + number * width}", int(count)) for number, count in enumerate(merged)]
