"""Scoring pairs against a file of the right ones."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_ranks
from beam_ssj.io.formats.pair_files import read_gold
from beam_ssj.io.storage.files import Location, find_files
from beam_ssj.join.transforms.components import by_id
from beam_ssj.native.arrays import Array, flags
from beam_ssj.rows import SimilarPair
from beam_ssj.wiring.batches import Rows, packed_batches
from beam_ssj.wiring.counters import observe
from beam_ssj.wiring.shuffle import flat_map, for_each_group, merged, partition_count, whole_table
from beam_ssj.wiring.transform import Transform

_MILLIONTHS = 10**6


class _Tally(NamedTuple):
    gold: int
    unknown: int
    thresholds: Array  # similarities, rounded down to millionths
    pairs: Array
    hits: Array


class ScoreAgainstGold(Transform):
    """Takes "pairs" and packed "left" and "right" documents; reports in distributions gold_*."""

    def __init__(self, path: str, encoding: str, two_sided: bool) -> None:
        super().__init__()
        self._location, self._encoding, self._two_sided = Location.of(path), encoding, two_sided

    def expand(self, given: dict[str, beam.PCollection]) -> beam.PCollection:
        pairs, pipeline = given["pairs"], given["pairs"].pipeline
        partitions = partition_count(pipeline)
        read = flat_map(_read, self._location, self._encoding, self._two_sided)
        gold = pipeline | "Once" >> beam.Impulse() | "Read" >> read

        def grouped(side: str, function: Any, **tables: beam.PCollection) -> beam.PCollection:
            ids = flat_map(lambda rows: [Rows(pa.table({side: rows.table["id"]}))])
            tables |= {"gold": gold, "ids": given[side] | f"Ids-{side}" >> ids}
            keyed = [
                table | f"{name}-by-{side}" >> flat_map(by_id, side, partitions, keyed=True)
                for name, table in tables.items()
            ]
            return for_each_group(merged(keyed, f"All-{side}"), f"Tally-{side}", function)

        by_left = grouped("left", _tally, pairs=packed_batches(pairs, "Pairs", SimilarPair))
        score = flat_map(_score, AsIter(by_left), AsIter(grouped("right", _unknown_rights)))
        return pipeline | "AtLast" >> beam.Impulse() | "Score" >> score


def _read(_: bytes, location: Location, encoding: str, two_sided: bool) -> Iterator[Rows]:
    for file in find_files([location]):
        for left, right, is_first in read_gold(file, encoding):
            if not two_sided:
                ranks = id_ranks(pa.concat_arrays([left, right])).reshape(2, -1)
                swap = ranks[0] > ranks[1]
                left, right = pc.if_else(swap, right, left), pc.if_else(swap, left, right)
            yield Rows(pa.table({"left": left, "right": right, "is_first": is_first}))


def _table_with(batches: list[Rows], columns: int) -> pa.Table | None:
    chosen = [batch for batch in batches if batch.table.num_columns == columns]
    return whole_table(chosen) if chosen else None


def _known(batches: list[Rows], gold: pa.Table, side: str) -> Array:
    ids = _table_with(batches, 1)
    return flags(pc.is_in(gold[side], ids[side])) if ids else np.zeros(len(gold), bool)


def _unknown_rights(group: Iterable[Rows]) -> Iterator[int]:
    batches = list(group)
    if gold := _table_with(batches, 3):
        yield int(np.count_nonzero(~_known(batches, gold, "right") & ~flags(gold["is_first"])))


def _tally(group: Iterable[Rows]) -> Iterator[_Tally]:
    batches = list(group)
    gold, pairs = _table_with(batches, 3), _table_with(batches, len(SimilarPair._fields))
    right_ones, unknown = set(), 0
    if gold is not None:
        known = _known(batches, gold, "left")
        is_header = flags(gold["is_first"]) & ~known
        right_ones = set(_as_tuples(gold.filter(~is_header)))
        unknown = int(np.count_nonzero(~known & ~is_header))
    scores = pairs["similarity"].to_numpy() if pairs else np.zeros(0)
    hits = np.array([pair in right_ones for pair in _as_tuples(pairs)] if pairs else [], float)
    levels, level_of = np.unique(np.floor(scores * _MILLIONTHS + 1e-6), return_inverse=True)
    yield _Tally(
        len(right_ones), unknown, levels, np.bincount(level_of), np.bincount(level_of, hits)
    )


def _as_tuples(table: pa.Table) -> Iterator[tuple[str, str]]:
    return zip(table["left"].to_pylist(), table["right"].to_pylist(), strict=True)


def _score(_: bytes, parts: Iterable[_Tally], unknown_rights: Iterable[int]) -> list[Any]:
    tallies = [_Tally(0, 0, *np.zeros((3, 0))), *parts]
    gold = sum(tally.gold for tally in tallies)
    thresholds, *counts = (np.concatenate([tally[at] for tally in tallies]) for at in (2, 3, 4))
    levels, level_of = np.unique(-thresholds, return_inverse=True)
    pairs, hits = (np.cumsum(np.bincount(level_of, column)) for column in counts)
    unknown = sum(tally.unknown for tally in tallies) + sum(unknown_rights)
    figures = {"rows": gold, "unknown_ids": unknown}
    if len(levels):
        best = np.argmax(hits / (pairs + gold))
        figures |= {"pairs": pairs[-1], "hits": hits[-1], "best_threshold": -levels[best]}
        figures |= {"best_pairs": pairs[best], "best_hits": hits[best]}
    for name, value in figures.items():
        observe(f"gold_{name}", value)
    return []


def describe_gold(figures: Mapping[str, int]) -> Iterator[str]:
    gold = figures.get("gold_rows", 0)

    def scores(kind: str) -> str:
        pairs, hits = figures.get(f"gold_{kind}pairs", 0), figures.get(f"gold_{kind}hits", 0)
        return (
            f"precision {hits / max(1, pairs):.3f} ({hits:,}/{pairs:,}), "
            f"recall {hits / max(1, gold):.3f} ({hits:,}/{gold:,}), "
            f"F1 {2 * hits / max(1, pairs + gold):.3f}"
        )

    yield f"against the gold pairs: {scores('')}"
    if threshold := figures.get("gold_best_threshold"):
        yield f"the best threshold is {threshold / _MILLIONTHS:.12g}: {scores('best_')}"
    if gold and figures.get("gold_pairs") and not figures["gold_hits"]:
        yield "warning: no pair is in the gold file; check the spelling and order of its ids"
    if unknown := figures.get("gold_unknown_ids"):
        yield f"warning: {unknown:,} of the gold ids are not among the documents"
