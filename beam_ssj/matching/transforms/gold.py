"""ScorePairs: precision, recall and F1 against a file of the right pairs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import Field
from beam_ssj.ids import id_ranks, require_distinct
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.pair_files import read_gold
from beam_ssj.io.storage.files import Location, PathLike, find_files
from beam_ssj.native.arrays import Array, flags, single_chunk
from beam_ssj.rows import GoldScore, SimilarPair
from beam_ssj.steps.batches import Rows, to_batches, to_rows
from beam_ssj.steps.inputs import as_pair, with_documents
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.own_rows import packed_ids
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, cogroup, tables_of
from beam_ssj.steps.transform import Transform

_MILLIONTHS = 10**6


class _Tally(NamedTuple):
    gold: int
    unknown: int
    thresholds: Array  # similarities, rounded down to millionths
    pairs: Array
    hits: Array


class Curve(NamedTuple):
    """Counts the pairs from each threshold on, highest first, and the right ones among them."""

    gold: int
    unknown: int
    thresholds: Array
    pairs: Array
    hits: Array

    def _scores(self, level: Any) -> tuple[int, int, float, float, float]:
        pairs, hits = (int(self.pairs[level]), int(self.hits[level])) if len(self.hits) else (0, 0)
        recall, f1 = hits / max(1, self.gold), 2 * hits / max(1, pairs + self.gold)
        return pairs, hits, hits / max(1, pairs), recall, f1

    def score(self) -> GoldScore:
        best = np.argmax(self.hits / (self.pairs + self.gold)) if len(self.hits) else None
        threshold = 0.0 if best is None else float(self.thresholds[best])
        return GoldScore(self.gold, self.unknown, *self._scores(-1), threshold, *self._scores(best))

    def recall_from(self, threshold: float) -> float:
        return float(self.hits[self.thresholds >= threshold].max(initial=0) / max(1, self.gold))

    def points(self, most: int) -> list[tuple[float, float, float]]:
        """Gives threshold, precision and recall, at even steps of all and of the right pairs."""
        if not len(self.hits):
            return []
        steps = np.linspace(0, 1, most // 2)
        levels = np.union1d(*(each.searchsorted(steps * each[-1]) for each in self[3:]))
        return [(float(self.thresholds[at]), *self._scores(at)[2:4]) for at in levels]


class GoldFile(NamedTuple):
    location: Location
    encoding: str
    delimiter: str | None

    @classmethod
    def of(cls, path: PathLike, encoding: str, delimiter: str | None) -> "GoldFile":
        return cls(Location.of(path), checked_encoding(encoding), delimiter)

    def curves(
        self, ids: list[beam.PCollection], *found: beam.PCollection
    ) -> list[beam.PCollection]:
        """Gives a Curve for each collection of packed pairs. `ids` has each side's packed ids."""
        pipeline, two_sided = ids[0].pipeline, len(ids) == 2
        gold = run_once(pipeline, "ReadGold", _read, self, two_sided)
        attach(gold, Upstream([self.location]))
        partitions = partitions_for("Gold", gold, *found, *ids)

        def by(side: str, known: beam.PCollection) -> dict[str, beam.PCollection]:
            return {
                "ids": by_column(known, "id", partitions),
                "gold": by_column(gold, side, partitions),
            }

        rights = cogroup("By-right", **by("right", ids[-1]))
        unknown = SideInput(rights | "Unknown" >> map_batches(_unknown_rights), sum)
        lefts, curves = by("left", ids[0]), []
        for at, pairs in enumerate(found):
            pairs = pairs | f"Scored{at}" >> map_batches(_scored, two_sided)
            keyed = by_column(pairs, "left", partitions)
            groups = cogroup(f"By-left{at}", pairs=keyed, **lefts)
            tallies = SideInput(groups | f"Tally{at}" >> map_batches(_tally))
            curves.append(run_once(pipeline, f"Curve{at}", _curve, tallies, unknown))
        return curves


class ScorePairs(Transform):
    """Gives one `GoldScore` for all the pairs, against the pairs that are known to be right.

        {"pairs": pairs, "left": ours, "right": theirs} | ScorePairs("gold.csv")

    The documents, or their ids, tell a header from a pair and show ids that are misspelled.
    A repeated id is an error, since a pair would not say which document it means.

    Args:
        gold: a file with two ids in each row.
        encoding: of that file.
        delimiter: between its ids, if not a comma, semicolon, tab, bar or space.
        id: a field's name or a function of the row, for documents of the user's own.
    """

    def __init__(
        self,
        gold: PathLike,
        *,
        encoding: str = "utf-8",
        delimiter: str | None = None,
        id: Field | None = None,
    ) -> None:
        super().__init__()
        self._gold, self._id = GoldFile.of(gold, encoding, delimiter), id

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.PCollection:
        pairs, sides = with_documents(given, "pairs", "ScorePairs")
        ids = [packed_ids(side, name, self._id) for name, side in sides.items()]
        (curve,) = self._gold.curves(ids, to_batches(pairs, "Pairs", SimilarPair, adapt=as_pair))
        score = curve | "Score" >> map_batches(
            lambda each: [Rows.from_rows([each.score()], GoldScore)]
        )
        return score | "Unpack" >> to_rows(GoldScore)


def _ends(left: pa.Array, right: pa.Array, two_sided: bool) -> dict[str, pa.Array]:
    """Orders each pair's ids: within one collection, the smaller is the left one."""
    if not two_sided:
        ranks = id_ranks(pa.concat_arrays([left, right])).reshape(2, -1)
        swap = ranks[0] > ranks[1]
        left, right = pc.if_else(swap, right, left), pc.if_else(swap, left, right)
    return {"left": left, "right": right}


def _read(gold: GoldFile, two_sided: bool) -> Iterator[Rows]:
    for file in find_files([gold.location]):
        for left, right, is_first in read_gold(file, gold.encoding, gold.delimiter):
            yield Rows(pa.table({**_ends(left, right, two_sided), "is_first": is_first}))


def _scored(pairs: Rows, two_sided: bool) -> Iterator[Rows]:
    left, right = single_chunk(pairs.table["left"]), single_chunk(pairs.table["right"])
    yield Rows(pa.table({**_ends(left, right, two_sided), "similarity": pairs.table["similarity"]}))


def _checked_tables(group: dict[str, list[Rows]]) -> dict[str, pa.Table]:
    if "ids" in (tables := tables_of(group)):
        require_distinct(tables["ids"]["id"])
    return tables


def _known(tables: dict[str, pa.Table], side: str) -> Array:
    if "ids" not in tables:
        return np.zeros(len(tables["gold"]), bool)
    return flags(pc.is_in(tables["gold"][side], tables["ids"]["id"]))


def _unknown_rights(group: dict[str, list[Rows]]) -> Iterator[int]:
    if "gold" in (tables := _checked_tables(group)):
        yield int(np.count_nonzero(~_known(tables, "right") & ~flags(tables["gold"]["is_first"])))


def _tally(group: dict[str, list[Rows]]) -> Iterator[_Tally]:
    tables = _checked_tables(group)
    gold, pairs = tables.get("gold"), tables.get("pairs")
    right_ones, unknown = set(), 0
    if gold is not None:
        known = _known(tables, "left")
        is_header = flags(gold["is_first"]) & ~known
        right_ones = set(_as_tuples(gold.filter(~is_header)))
        unknown = int(np.count_nonzero(~known & ~is_header))
    if pairs:  # in one collection, each of two documents may have named the other
        pairs = pairs.group_by(["left", "right"]).aggregate([("similarity", "max")])
    scores = pairs["similarity_max"].to_numpy() if pairs else np.zeros(0)
    hits = np.array([pair in right_ones for pair in _as_tuples(pairs)] if pairs else [], float)
    levels, level_of = np.unique(np.floor(scores * _MILLIONTHS + 1e-6), return_inverse=True)
    yield _Tally(
        len(right_ones), unknown, levels, np.bincount(level_of), np.bincount(level_of, hits)
    )


def _as_tuples(table: pa.Table) -> Iterator[tuple[str, str]]:
    return zip(table["left"].to_pylist(), table["right"].to_pylist(), strict=True)


def _curve(parts: list[_Tally], unknown_rights: int) -> Iterator[Curve]:
    tallies = [_Tally(0, 0, *np.zeros((3, 0))), *parts]
    gold, unknown = sum(each.gold for each in parts), sum(each.unknown for each in parts)
    thresholds, *counts = (np.concatenate([tally[at] for tally in tallies]) for at in (2, 3, 4))
    levels, level_of = np.unique(-thresholds, return_inverse=True)
    pairs, hits = (np.cumsum(np.bincount(level_of, column)) for column in counts)
    yield Curve(gold, unknown + unknown_rights, -levels / _MILLIONTHS, pairs, hits)


def describe_gold(score: GoldScore) -> Iterator[str]:
    def scores(pairs: int, hits: int, precision: float, recall: float, f1: float) -> str:
        return (
            f"precision {precision:.3f} ({hits:,}/{pairs:,}), "
            f"recall {recall:.3f} ({hits:,}/{score.gold:,}), F1 {f1:.3f}"
        )

    yield f"against the gold pairs: {scores(*score[2:7])}"
    if score.best_threshold:
        yield f"the best threshold is {score.best_threshold:.12g}: {scores(*score[8:13])}"
    if score.gold and score.pairs and not score.hits:
        yield "warning: no pair is in the gold file; check the spelling and order of its ids"
    if score.unknown_ids:
        yield f"warning: {score.unknown_ids:,} of the gold ids are not among the documents"
