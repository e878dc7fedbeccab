"""Gathering what the report of `dedup` or `cluster` shows, from the decisions."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.boilerplate import NO_BOILERPLATE, Boilerplate
from beam_ssj.dedup.report import DuplicateFindings
from beam_ssj.ids import id_key
from beam_ssj.join.measures import Similarity
from beam_ssj.reports.pairs import Pair, PairDigest
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, run_once

_CLUSTERS_SHOWN = 10


class Caption(NamedTuple):
    """What is known of a run before it starts."""

    removes: bool
    two_sided: bool
    similarity: Similarity
    settings: list[tuple[str, str]]


class _Digest(NamedTuple):
    pairs: PairDigest
    clusters: list[Pair]
    by_file: Counter[str]
    saved: int


def gather_findings(
    decisions: beam.PCollection,
    keys: beam.PCollection,
    boilerplate: SideInput | None,
    caption: Caption,
) -> beam.PCollection:
    """Gives one DuplicateFindings. The packed rank keys of all documents are only counted."""
    read = SideInput(
        keys | "ReadByFile" >> map_batches(lambda rows: [_by_file(rows.table)]), _total
    )
    digests = SideInput(decisions | "Digest" >> map_batches(_digest, caption))
    statistics = read, digests, boilerplate or NO_BOILERPLATE
    return run_once(decisions.pipeline, "Summarize", _summarize, caption, *statistics)


def _by_file(documents: pa.Table) -> Counter[str]:
    files, counts = (each.to_pylist() for each in pc.value_counts(documents["file"]).flatten())
    return Counter(dict(zip(files, counts, strict=True)))


def _total(parts: Iterable[Counter[str]]) -> Counter[str]:
    counts = Counter[str]()
    for part in parts:
        counts.update(part)
    return counts


def _digest(decisions: Rows, caption: Caption) -> Iterator[_Digest]:
    gone = decisions.table.filter(decisions.table["duplicate_of"].is_valid())
    names = {
        "id": "left",
        "duplicate_of": "right",
        "similarity": "similarity",
        "cluster_size": "size",
    }
    pairs = gone.select(names).rename_columns(names)
    clusters = pairs.group_by(["right", "size"]).aggregate([("left", "max")])
    yield _Digest(
        PairDigest.of(pairs, caption.similarity.measure == "overlap"),
        []
        if caption.two_sided
        else _largest(clusters.rename_columns({"left_max": "left"}).to_pylist()),
        _by_file(gone),
        pc.sum(decisions.table["is_saved"], min_count=0).as_py(),
    )


def _largest(clusters: Iterable[Pair]) -> list[Pair]:
    return heapq.nsmallest(
        _CLUSTERS_SHOWN, clusters, key=lambda row: (-row["size"], id_key(row["right"]))
    )


def _summarize(
    caption: Caption, read: Counter[str], digests: list[_Digest], boilerplate: Boilerplate
) -> Iterator[DuplicateFindings]:
    pairs = PairDigest.total(each.pairs for each in digests)
    gone, similarity = _total(each.by_file for each in digests), caption.similarity
    yield DuplicateFindings(
        caption.removes,
        caption.two_sided,
        caption.settings,
        [(name, count, gone[name]) for name, count in read.items()],
        pairs.labelled(similarity.threshold, similarity.measure == "overlap"),
        _largest(cluster for each in digests for cluster in each.clusters),
        *pairs.lowest_and_others(),
        sum(each.saved for each in digests),
        boilerplate.passages,
    )
