"""Gathers what the summary and the report of `match` show."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.join.selection import best_for_each_left
from beam_ssj.matching.match_report import RECALL_RANKS, MatchFindings, Pair
from beam_ssj.matching.transforms.gold import Curve, GoldFile
from beam_ssj.native.arrays import Array
from beam_ssj.rows import Match
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, cogroup, tables_of

_SHOWN, _BINS, _POINTS = 10, 20, 200
_CLOSEST = [("lead", "ascending"), ("similarity", "descending"), ("left", "ascending")]
_WEAKEST = [("similarity", "ascending"), ("left", "ascending")]


class _Statistics(NamedTuple):
    histogram: Array
    close_calls: list[Pair]
    weakest: list[Pair]


def match_findings(
    pairs: beam.PCollection,
    ranked: beam.PCollection,
    records: Sequence[beam.PCollection],
    gold: GoldFile | None,
    settings: list[tuple[str, str]],
) -> beam.PCollection:
    """Gives one MatchFindings, from the chosen pairs and each left record's best few."""
    partitions = partitions_for("Doubts", pairs, ranked)
    parts = cogroup(
        "WithRunnersUp",
        pairs=by_column(pairs, "left", partitions),
        ranked=by_column(ranked, "left", partitions),
    ) | "Statistics" >> map_batches(_statistics)
    curves: list[SideInput] = []
    if gold is not None:
        ids = [
            each | f"Ids{at}" >> map_batches(lambda rows: [Rows(rows.table.select(["id"]))])
            for at, each in enumerate(records)
        ]
        by_rank = ranked | "ByRank" >> map_batches(_by_rank)
        curves = [SideInput(each, only) for each in gold.curves(ids, pairs, by_rank)]
    given = settings, len(records) == 2, SideInput(parts), *curves
    return run_once(pairs.pipeline, "Summarize", _summarize, *given)


def _by_rank(pairs: Rows) -> Iterator[Rows]:
    """Puts the negated rank in place of the similarity, so that a curve gives recall by rank."""
    scores = -pairs.table["rank"].to_numpy().astype(float)
    yield Rows(pairs.table.select(["left", "right"]).append_column("similarity", [scores]))


def _statistics(group: dict[str, list[Rows]]) -> Iterator[_Statistics]:
    if "pairs" not in (tables := tables_of(group)):
        return
    pairs, ranked = tables["pairs"].select(Match._fields), tables["ranked"]
    bins = (pairs["similarity"].to_numpy() * _BINS + 1e-9).astype(np.int64).clip(0, _BINS - 1)
    best = best_for_each_left(pairs, 1)
    chosen = best["right"].take(pc.index_in(ranked["left"], best["left"]))
    runners_up = best_for_each_left(ranked.filter(pc.not_equal(ranked["right"], chosen)), 1)
    calls = best.take(pc.index_in(runners_up["left"], best["left"]))
    calls = calls.append_column("runner_up", runners_up["right"])
    calls = calls.append_column("runner_up_similarity", runners_up["similarity"])
    calls = calls.append_column("lead", pc.subtract(calls["similarity"], runners_up["similarity"]))
    yield _Statistics(
        np.bincount(bins, minlength=_BINS),
        calls.sort_by(_CLOSEST)[:_SHOWN].to_pylist(),
        best.sort_by(_WEAKEST)[:_SHOWN].to_pylist(),
    )


def _first(parts: Iterable[list[Pair]], order: list[tuple[str, str]]) -> list[Pair]:
    pairs = [pair for part in parts for pair in part]
    return pa.Table.from_pylist(pairs).sort_by(order)[:_SHOWN].to_pylist() if pairs else []


def _summarize(
    settings: list[tuple[str, str]], two_sided: bool, parts: list[_Statistics], *curves: Curve
) -> Iterator[MatchFindings]:
    counts = sum((part.histogram for part in parts), np.zeros(_BINS, np.int64))
    findings = MatchFindings(
        settings,
        two_sided,
        [(f"from {level / _BINS:.2f}", int(count)) for level, count in enumerate(counts)],
        _first((part.close_calls for part in parts), _CLOSEST),
        _first((part.weakest for part in parts), _WEAKEST),
    )
    if curves:
        chosen, by_rank = curves
        findings = findings._replace(
            score=chosen.score(),
            recall_at={rank: by_rank.recall_from(-rank) for rank in RECALL_RANKS},
            curve=chosen.points(_POINTS),
        )
    yield findings
