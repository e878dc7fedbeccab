"""Gathers what the report shows."""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.ids import id_key
from beam_ssj.resolve.model import Model
from beam_ssj.resolve.report import DoubtfulPair, ResolveFindings
from beam_ssj.resolve.tables import arrays
from beam_ssj.resolve.transforms.records import CELL, TableStats
from beam_ssj.rows import GoldScore
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches, run_once

_DOUBTFUL = 10  # pairs on each side of the threshold
_LEAST_DOUBTFUL = 0.02  # the probability below which a pair is not worth a look


def findings_of(
    scored: beam.PCollection,
    members: beam.PCollection,
    score: beam.PCollection | None,
    stats: SideInput,
    model: SideInput,
    threshold: float,
) -> beam.PCollection:
    """Gives one ResolveFindings. `members` are whole entities with their cells."""
    closest = scored | "ClosestOfBatch" >> map_batches(lambda rows: _closest([rows], threshold))
    doubtful = SideInput(
        run_once(scored.pipeline, "Closest", _closest, SideInput(closest), threshold)
    )
    quoted = SideInput(members | "Quote" >> map_batches(_quoted, doubtful))
    sizes = SideInput(members | "Sizes" >> map_batches(_sizes))
    scores: SideInput | list[GoldScore] = [] if score is None else SideInput(score)
    return run_once(
        scored.pipeline,
        "Findings",
        _findings,
        doubtful,
        quoted,
        sizes,
        scores,
        stats,
        model,
        threshold,
    )


def _closest(batches: list[Rows], threshold: float) -> Iterator[Rows]:
    if batches:
        pairs = whole_table(batches)
        lefts, rights, chances = arrays(pairs, "left", "right", "probability")
        order = np.lexsort((rights, lefts, np.abs(chances - threshold)))
        order = order[
            (chances[order] >= _LEAST_DOUBTFUL) & np.isnan(pairs["label"].to_numpy())[order]
        ]
        is_above = chances[order] >= threshold
        yield Rows(pairs.take(np.append(order[is_above][:_DOUBTFUL], order[~is_above][:_DOUBTFUL])))


def _quoted(members: Rows, doubtful: list[Rows]) -> Iterator[Rows]:
    for pairs in doubtful:
        is_quoted = np.isin(members.table["node"].to_numpy(), arrays(pairs.table, "left", "right"))
        yield Rows(members.table.filter(is_quoted))


def _sizes(members: Rows) -> Iterator[Counter[int]]:
    yield Counter(np.unique(members.table["root"].to_numpy(), return_counts=True)[1].tolist())


def _findings(
    doubtful: list[Rows],
    quoted: list[Rows],
    sizes: list[Counter[int]],
    scores: list[GoldScore],
    stats: TableStats,
    model: Model,
    threshold: float,
) -> Iterator[ResolveFindings]:
    pairs = [each for rows in doubtful for each in _described(rows.table, quoted, stats, model)]
    columns = dict(zip(model.columns, stats.profile.columns, strict=True))
    position = {name: at for at, name in enumerate(stats.names)}
    in_order = sorted(columns, key=lambda name: position.get(columns[name].name, 0))
    kinds = {name: str(columns[name].kind) for name in in_order}
    compared = {column.name for column in stats.profile.columns}
    left_out = [name for name in stats.names if name not in compared]
    by_size, score = dict(sum(sizes, Counter())), next(iter(scores), None)
    yield ResolveFindings(model, kinds, left_out, threshold, by_size, pairs, score)


def _described(
    pairs: pa.Table, quoted: Iterable[Rows], stats: TableStats, model: Model
) -> Iterator[DoubtfulPair]:
    records = {row["node"]: row for rows in quoted for row in rows.table.to_pylist()}
    names = [CELL + column.name for column in stats.profile.columns]
    for pair, terms in zip(pairs.to_pylist(), model.terms(pairs).tolist(), strict=True):
        one, other = sorted(
            (records[pair[end]] for end in ("left", "right")), key=lambda row: id_key(row["id"])
        )
        cells = [one[name] or "" for name in names], [other[name] or "" for name in names]
        is_one_entity = one["root"] == other["root"]
        yield DoubtfulPair(
            (one["id"], other["id"]),
            cells,
            pair["probability"],
            is_one_entity,
            pair["levels"],
            terms,
        )
