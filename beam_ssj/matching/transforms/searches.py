"""The searches for the best K, for all pairs from a threshold, and for one-to-one pairs.

Each gives packed rows of `Match`, in which an exact copy has a similarity just above 1.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_ranks
from beam_ssj.join.selection import ranked_for_each_left
from beam_ssj.matching.one_to_one import OneToOne, Tiles
from beam_ssj.matching.plan import LEFT, Plan, with_block
from beam_ssj.matching.task import SearchTask
from beam_ssj.matching.tiles import QUERIES, TARGETS, Tile, Tiling, fingerprints
from beam_ssj.matching.transforms.records import Records, by_side
from beam_ssj.matching.weights import Weighting
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, by_column, map_groups

_PAIRS_AT_ONCE = 1 << 18

Parts = Iterable[tuple[int, Rows]]  # what a task gets: rows, each batch with a number for its kind


def ranked(records: Records, weighting: SideInput, top_k: int) -> beam.PCollection:
    """Finds each left record's best, with the column rank. A record's pairs share a batch."""
    settings = weighting, top_k, records.is_one_table
    found = map_groups(to_tasks(records), "SearchBest", _search, *settings)
    by_left = by_column(found, "left", partitions_for("Best", found))
    return map_groups(by_left, "Rank", _ranked, top_k)


def above_floor(records: Records, weighting: SideInput) -> beam.PCollection:
    settings = weighting, None, records.is_one_table
    pairs = map_groups(to_tasks(records), "SearchAll", _search, *settings)
    return pairs | "EachOnce" >> map_batches(_smaller_left) if records.is_one_table else pairs


def one_to_one(records: Records, weighting: SideInput) -> beam.PCollection:
    """Chooses on one worker, which holds the ids and reads one tile of each side at a time."""
    tasks = records.planned(lambda plan: plan.single.task_count)
    parts = Cut(records.batches, _by_tile, tasks, records.plan)
    tiles = map_groups(parts, "Tiles", _whole_tile)
    sides = [AsIter(tiles | f"Tiles{at}" >> map_batches(_of_side, at)) for at in (QUERIES, TARGETS)]
    return run_once(tiles.pipeline, "OneToOne", _one_to_one, *sides, weighting)


def up_to_rank(pairs: Rows, last: int) -> Iterator[Rows]:
    yield Rows(pairs.table.filter(pc.less_equal(pairs.table["rank"], last)))


def to_tasks(records: Records, backward: bool = False) -> Cut:
    """Routes each tile to the tasks that need it, as (task, (QUERIES or TARGETS, rows))."""
    tasks = records.planned(lambda plan: (plan.backward if backward else plan.forward).task_count)
    return Cut(records.batches, _by_task, tasks, records.plan, backward)


def tables_by_kind(parts: Parts) -> dict[int, pa.Table]:
    batches: dict[int, list[Rows]] = {}
    for kind, rows in parts:
        batches.setdefault(kind, []).append(rows)
    return {kind: whole_table(each) for kind, each in batches.items()}


def _tiles(
    batches: list[Rows], tiling: Tiling, sides: tuple[int, int]
) -> Iterator[tuple[int, Tile, Rows]]:
    """Cuts the records of the queries' side and of the targets' side into tiles."""
    tables = by_side(batches)
    for role, side in zip((QUERIES, TARGETS), sides, strict=True):
        if side in tables:
            records = with_block(tables[side])
            for tile, part in tiling.cut(records, role, fingerprints(records)):
                yield role, tile, Rows(part)


def _by_task(batches: list[Rows], _tasks: int, plan: Plan, backward: bool) -> Iterator[Any]:
    tiling = plan.backward if backward else plan.forward
    sides = (plan.right_side, LEFT) if backward else (LEFT, plan.right_side)
    for role, tile, records in _tiles(batches, tiling, sides):
        yield from ((task, (role, records)) for task in tiling.tasks(tile, role))


def _by_tile(batches: list[Rows], _tasks: int, plan: Plan) -> Iterator[Any]:
    for role, tile, records in _tiles(batches, plan.single, (LEFT, plan.right_side)):
        yield 2 * int(plan.single.tasks(tile, role)[0]) + role, (role, tile, records)


def _whole_tile(parts: Iterable[tuple[int, Tile, Rows]]) -> Iterator[tuple[int, Tile, pa.Table]]:
    roles, tiles, batches = zip(*parts, strict=True)
    yield roles[0], tiles[0], whole_table(batches).sort_by("id")


def _of_side(tile: tuple[int, Tile, pa.Table], role: int) -> list[tuple[Tile, pa.Table]]:
    return [tile[1:]] if tile[0] == role else []


def _search(
    parts: Parts, weighting: Weighting, top_k: int | None, is_own_table: bool
) -> Iterator[Rows]:
    if len(tables := tables_by_kind(parts)) == 2:
        task = SearchTask(tables[TARGETS], weighting, top_k, is_own_table)
        yield from map(Rows, task.pairs(tables[QUERIES], top_k))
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


def _smaller_left(pairs: Rows) -> Iterator[Rows]:
    ids = pairs.table["left"].chunks + pairs.table["right"].chunks
    left, right = id_ranks(pa.chunked_array(ids, pa.large_string())).reshape(2, -1)
    yield Rows(pairs.table.filter(left < right))
