"""The ways to choose pairs of packed records. Each gives packed rows of `Match`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_ranks
from beam_ssj.join.selection import ranked_for_each_left
from beam_ssj.matching.one_to_one import OneToOne, Tiles
from beam_ssj.matching.search_arrays import MILLION
from beam_ssj.matching.task import SearchTask
from beam_ssj.matching.tiles import BUCKETS, Tile, Tiling, bytes_by_bucket, plan_tiles
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array
from beam_ssj.rows import Match
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.memory import memory_budget
from beam_ssj.wiring.partitions import by_text, partitions_for, pooled
from beam_ssj.wiring.shuffle import (
    cogrouped,
    flat_map,
    for_each_group,
    merged,
    once,
    shard_count,
    tables_of,
    whole_table,
)

_TILE_BYTES = 24 << 20  # of text, on a cluster; its index takes 15 times as much
_TILES_IN_BUDGET = 48
_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Searches:
    """`right` is `left` for a table that is matched with itself."""

    left: beam.PCollection
    right: beam.PCollection
    weighting: Once
    num_shards: int | None

    def ranked(self, top_k: int) -> beam.PCollection:
        """With the column rank. A left record's pairs are in one batch."""
        return self._best("Best", self.left, self.right, top_k)

    def above_floor(self) -> beam.PCollection:
        return self._each_once(self._found("All", self.left, self.right, None))

    def mutual(self, ranked: beam.PCollection) -> beam.PCollection:
        """Only a right record that is some record's best is searched for, from that score on."""
        claims = ranked | "Claims" >> flat_map(up_to_rank, 1)
        partitions = partitions_for("Claims", self.right, claims)
        by_right = claims | "ClaimsByRight" >> by_text("right", partitions)
        answers = claims
        if self.right is not self.left:
            records = self.right | "RightById" >> by_text("id", partitions)
            meeting = cogrouped("Claimed", claims=by_right, records=records)
            answers = self._best("Back", meeting | "Raise" >> flat_map(_claimed), self.left, 1)
        answers = answers | "AnswersByRight" >> by_text("left", partitions)
        meeting = cogrouped("Answered", claims=by_right, answers=answers)
        return self._each_once(meeting | "Mutual" >> flat_map(_mutual))

    def one_to_one(self) -> beam.PCollection:
        """On one worker, which holds the ids and reads a tile of each side at a time."""
        tiling, sides = self._tiling("Single", self.left, self.right, 1), []
        for side, records in enumerate((self.left, self.right)):
            parts = records | f"Cut{side}" >> _cut(_by_tile, tiling, side)
            sides.append(AsIter(for_each_group(parts, f"Tiles{side}", _whole_tile)))
        return once(self.left.pipeline, "OneToOne", _one_to_one, *sides, self.weighting)

    def _best(
        self, label: str, queries: beam.PCollection, targets: beam.PCollection, top_k: int
    ) -> beam.PCollection:
        found = self._found(label, queries, targets, top_k)
        by_left = found | f"{label}ByLeft" >> by_text("left", partitions_for(label, found))
        return for_each_group(by_left, f"Rank{label}", _ranked, top_k)

    def _found(
        self, label: str, queries: beam.PCollection, targets: beam.PCollection, top_k: int | None
    ) -> beam.PCollection:
        tasks = shard_count(queries.pipeline, self.num_shards)
        tiling = self._tiling(label, queries, targets, tasks)
        routed = [
            records | f"Route{label}{side}" >> _cut(_by_task, tiling, side)
            for side, records in enumerate((queries, targets))
        ]
        settings = self.weighting, top_k, self.right is self.left
        return for_each_group(merged(routed, f"{label}Tiles"), f"Search{label}", _search, *settings)

    def _tiling(
        self, label: str, queries: beam.PCollection, targets: beam.PCollection, tasks: int
    ) -> Once:
        sizes = [
            records | f"Measure{label}{side}" >> flat_map(_measure, side)
            for side, records in enumerate((queries, targets))
        ]
        budget = memory_budget(queries.pipeline)
        tile_bytes = budget // _TILES_IN_BUDGET if budget else _TILE_BYTES
        return Once(merged(sizes, f"{label}Sizes"), partial(_plan, tasks, tile_bytes))

    def _each_once(self, pairs: beam.PCollection) -> beam.PCollection:
        return pairs | "EachOnce" >> flat_map(_smaller_left) if self.right is self.left else pairs


def up_to_rank(pairs: Rows, last: int) -> Iterator[Rows]:
    yield Rows(pairs.table.filter(pc.less_equal(pairs.table["rank"], last)))


def _measure(records: Rows, side: int) -> Iterator[tuple[int, Array]]:
    yield side, bytes_by_bucket(records.table)


def _plan(tasks: int, tile_bytes: int, parts: Iterable[tuple[int, Array]]) -> Tiling:
    totals = np.zeros((2, BUCKETS))
    for side, sizes in parts:
        totals[side] += sizes
    return plan_tiles(totals[0], totals[1], tasks, tile_bytes)


def _cut(function: Callable[..., Any], tiling: Once, side: int) -> beam.PTransform:
    tasks = Once(tiling.collection, lambda sizes: int(tiling.reduce(sizes).first_tasks[-1]))
    return pooled(function, tasks, tiling, side)


def _by_task(
    batches: list[Rows], _tasks: int, tiling: Tiling, side: int
) -> Iterator[tuple[int, Any]]:
    for tile, records in tiling.cut(whole_table(batches), side):
        yield from ((task, (side, Rows(records))) for task in tiling.tasks(tile, side))


def _by_tile(
    batches: list[Rows], _tasks: int, tiling: Tiling, side: int
) -> Iterator[tuple[int, Any]]:
    for tile, records in tiling.cut(whole_table(batches), side):
        yield tiling.tasks(tile, side)[0], (tile, Rows(records))


def _whole_tile(parts: Iterable[tuple[Tile, Rows]]) -> Iterator[tuple[Tile, pa.Table]]:
    tiles, batches = zip(*parts, strict=True)
    yield tiles[0], whole_table(batches).sort_by("id")


def _search(
    parts: Iterable[tuple[int, Rows]], weighting: Weighting, top_k: int | None, is_own_table: bool
) -> Iterator[Rows]:
    sides: tuple[list[Rows], list[Rows]] = [], []
    for side, records in parts:
        sides[side].append(records)
    if all(sides):
        task = SearchTask(whole_table(sides[1]), weighting, top_k)
        yield from map(Rows, task.pairs(whole_table(sides[0]), is_own_table))
        count("comparisons", task.index.comparisons)


def _one_to_one(lefts: Tiles, rights: Tiles, weighting: Weighting) -> Iterator[Rows]:
    choice = OneToOne(lefts, rights, weighting)
    pairs = choice.pairs()
    count("comparisons", choice.comparisons)
    yield from (
        Rows(pairs.slice(at, _PAIRS_AT_ONCE)) for at in range(0, len(pairs), _PAIRS_AT_ONCE)
    )


def _ranked(batches: Iterable[Rows], top_k: int) -> Iterator[Rows]:
    yield Rows(ranked_for_each_left(whole_table(batches), top_k))


def _claimed(group: dict[str, list[Rows]]) -> Iterator[Rows]:
    if "claims" in (tables := tables_of(group)):
        best = tables["claims"].group_by("right").aggregate([("similarity", "max")])
        records = tables["records"].take(pc.index_in(best["right"], tables["records"]["id"]))
        floors = np.rint(best["similarity_max"].to_numpy() * MILLION).astype(np.int32)
        yield Rows(records.drop_columns("floor").append_column("floor", [floors]))


def _mutual(group: dict[str, list[Rows]]) -> Iterator[Rows]:
    if len(tables := tables_of(group)) == 2:
        claims, answers = tables["claims"].select(Match._fields), tables["answers"]
        wanted = answers["right"].take(pc.index_in(claims["right"], answers["left"]))
        yield Rows(claims.filter(pc.equal(claims["left"], wanted)))


def _smaller_left(pairs: Rows) -> Iterator[Rows]:
    ids = pairs.table["left"].chunks + pairs.table["right"].chunks
    left, right = id_ranks(pa.chunked_array(ids, pa.large_string())).reshape(2, -1)
    yield Rows(pairs.table.filter(left < right))
