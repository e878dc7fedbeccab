"""ScorePairs: precision, recall and F1 against a file of the right pairs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.ids import id_ranks
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.pair_files import read_gold
from beam_ssj.io.storage.files import Location, PathLike, Source, find_files
from beam_ssj.native.arrays import Array, flags
from beam_ssj.rows import GoldScore, SimilarPair
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.fields import Field
from beam_ssj.wiring.inputs import as_pair, with_documents
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.own_rows import packed_ids
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shuffle import cogrouped, flat_map, once, tables_of
from beam_ssj.wiring.transform import Transform

_MILLIONTHS = 10**6


class _Tally(NamedTuple):
    gold: int
    unknown: int
    thresholds: Array  # similarities, rounded down to millionths
    pairs: Array
    hits: Array


class ScorePairs(Transform):
    """Gives one `GoldScore` for all the pairs, against the pairs that are known to be right.

        {"pairs": pairs, "left": ours, "right": theirs} | ScorePairs("gold.csv")

    The documents, or their ids, tell a header from a pair and show ids that are misspelled.

    Args:
        gold: a file with two ids in each row.
        encoding: of that file.
        delimiter: between its ids, if not a tab, comma, semicolon or space.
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
        self._location, self._encoding = Location.of(gold), checked_encoding(encoding)
        self._delimiter, self._id = delimiter, id

    def expand(self, given: Mapping[str, beam.PCollection]) -> beam.PCollection:
        pairs, sides = with_documents(given, "pairs", "ScorePairs")
        ids = [packed_ids(side, name, self._id) for name, side in sides.items()]
        gold = once(
            pairs.pipeline,
            "Read",
            _read,
            self._location,
            self._encoding,
            self._delimiter,
            len(sides) == 2,
        )
        found = packed_batches(pairs, "Pairs", SimilarPair, adapt=as_pair)
        partitions = partitions_for("Gold", gold, found, *ids)

        def meeting(
            side: str, known: beam.PCollection, **tables: beam.PCollection
        ) -> beam.PCollection:
            keyed = {
                name: each | f"{name}-by-{side}" >> by_text(side, partitions)
                for name, each in tables.items()
            }
            return cogrouped(
                f"By-{side}", ids=known | f"ids-of-{side}" >> by_text("id", partitions), **keyed
            )

        tallies = meeting("left", ids[0], gold=gold, pairs=found) | "Tally" >> flat_map(_tally)
        unknown = meeting("right", ids[-1], gold=gold) | "Unknown" >> flat_map(_unknown_rights)
        score = once(pairs.pipeline, "Score", _score, Once(tallies), Once(unknown, sum))
        return annotate(score | "Unpack" >> beam.ParDo(Unpack(GoldScore)), Source([self._location]))


def _read(
    location: Location, encoding: str, delimiter: str | None, two_sided: bool
) -> Iterator[Rows]:
    for file in find_files([location]):
        for left, right, is_first in read_gold(file, encoding, delimiter):
            if not two_sided:
                ranks = id_ranks(pa.concat_arrays([left, right])).reshape(2, -1)
                swap = ranks[0] > ranks[1]
                left, right = pc.if_else(swap, right, left), pc.if_else(swap, left, right)
            yield Rows(pa.table({"left": left, "right": right, "is_first": is_first}))


def _known(tables: dict[str, pa.Table], side: str) -> Array:
    if "ids" not in tables:
        return np.zeros(len(tables["gold"]), bool)
    return flags(pc.is_in(tables["gold"][side], tables["ids"]["id"]))


def _unknown_rights(group: dict[str, list[Rows]]) -> Iterator[int]:
    if "gold" in (tables := tables_of(group)):
        yield int(np.count_nonzero(~_known(tables, "right") & ~flags(tables["gold"]["is_first"])))


def _tally(group: dict[str, list[Rows]]) -> Iterator[_Tally]:
    tables = tables_of(group)
    gold, pairs = tables.get("gold"), tables.get("pairs")
    right_ones, unknown = set(), 0
    if gold is not None:
        known = _known(tables, "left")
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


def _score(parts: list[_Tally], unknown_rights: int) -> Iterator[Rows]:
    tallies = [_Tally(0, 0, *np.zeros((3, 0))), *parts]
    gold, unknown = sum(each.gold for each in parts), sum(each.unknown for each in parts)
    thresholds, *counts = (np.concatenate([tally[at] for tally in tallies]) for at in (2, 3, 4))
    levels, level_of = np.unique(-thresholds, return_inverse=True)
    pairs, hits = (np.cumsum(np.bincount(level_of, column)) for column in counts)

    def scores(level: Any) -> tuple[int, int, float, float, float]:
        found, right = (int(pairs[level]), int(hits[level])) if len(levels) else (0, 0)
        return (
            found,
            right,
            right / max(1, found),
            right / max(1, gold),
            2 * right / max(1, found + gold),
        )

    best = np.argmax(hits / (pairs + gold)) if len(levels) else None
    threshold = 0.0 if best is None else -levels[best] / _MILLIONTHS
    score = GoldScore(gold, unknown + unknown_rights, *scores(-1), threshold, *scores(best))
    yield Rows.from_rows([score], GoldScore)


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
