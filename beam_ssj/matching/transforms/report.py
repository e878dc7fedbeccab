"""Gathering what the report of a join shows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_key
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.join.transforms.pairwise_join import Effort
from beam_ssj.matching.report import Findings
from beam_ssj.native.hashing import hash_strings
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.shuffle import flat_map
from beam_ssj.wiring.transform import Transform

_SHOWN = 6
_CLUSTERS_SHOWN = 10
_BINS = 50
_MOST_CHARACTERS = 20_000


class _Digest(NamedTuple):
    histogram: Counter[int]
    samples: list[dict[str, Any]]


class GatherFindings(Transform):
    """Takes a join's "matches" and "efforts", and packed "left" and any "right" documents."""

    def __init__(self, similarity: Similarity) -> None:
        super().__init__()
        self._similarity = similarity

    def expand(self, given: dict[str, Any]) -> beam.PCollection:
        matches, similarity = given["matches"], self._similarity
        sides = [given[side] for side in ("left", "right") if side in given]
        digests = matches | "Digest" >> flat_map(_digest, similarity, len(sides) == 2)
        side_inputs = [AsIter(digests), AsIter(given["efforts"])]
        if len(sides) == 1:
            members = cluster_members(matches, counted=False)
            side_inputs.append(AsIter(members | "Largest" >> flat_map(_largest)))
        summarize = flat_map(_summarize, similarity, *side_inputs)
        summary = matches.pipeline | "Once" >> beam.Impulse() | "Summarize" >> summarize
        quoted = [
            AsIter(side | f"Quote{number}" >> flat_map(_quote, AsIter(summary)))
            for number, side in enumerate(sides)
        ]
        return summary | "Complete" >> flat_map(_complete, *quoted)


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


def _by_size(clusters: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(clusters, key=lambda row: (-row["size"], id_key(row["cluster"])))[
        :_CLUSTERS_SHOWN
    ]


def _largest(members: Rows) -> list[dict[str, Any]]:
    table = members.table
    return _by_size(table.filter(pc.equal(table["id"], table["cluster"])).to_pylist())


def _summarize(
    _: bytes,
    similarity: Similarity,
    digests: Iterable[_Digest],
    efforts: Iterable[Effort],
    clusters: Iterable[dict[str, Any]] | None = None,
) -> Iterator[Findings]:
    counts = sum((digest.histogram for digest in digests), Counter[int]())
    samples = [sample for digest in digests for sample in digest.samples]
    borderline = sorted(samples, key=lambda pair: (pair["similarity"], pair["luck"]))[:_SHOWN]
    others = [
        pair for pair in sorted(samples, key=lambda pair: pair["luck"]) if pair not in borderline
    ]
    index_pairs, comparisons = map(sum, zip(Effort(0, 0), *efforts, strict=True))
    funnel = [("in posting lists", index_pairs)] if index_pairs else []
    funnel += [("comparisons", comparisons), ("matches", counts.total())]
    largest = None if clusters is None else _by_size(clusters)
    histogram = _labelled(counts, similarity)
    yield Findings(similarity, funnel, histogram, largest, borderline, others[:_SHOWN], [])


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


def _quote(documents: Rows, summaries: Iterable[Findings]) -> Iterator[tuple[int, dict[str, str]]]:
    (found,) = summaries
    ids = [pair[side] for pair in found.borderline + found.others for side in ("left", "right")]
    ids += [row["cluster"] for row in found.clusters or ()]
    table = documents.table.filter(
        pc.is_in(documents.table["id"], pa.array(ids, pa.large_string()))
    )
    texts = pc.utf8_slice_codeunits(table["text"], 0, _MOST_CHARACTERS).to_pylist()
    yield len(documents), dict(zip(table["id"].to_pylist(), texts, strict=True))


def _complete(found: Findings, *sides: Iterable[tuple[int, dict[str, str]]]) -> Iterator[Findings]:
    n, *other = [sum(count for count, _ in side) for side in sides]
    everything = n * other[0] if other else n * (n - 1) // 2
    texts = [{key: text for _, part in side for key, text in part.items()} for side in sides]
    yield found._replace(funnel=[("all pairs", everything), *found.funnel], texts=texts)
