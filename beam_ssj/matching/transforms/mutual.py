"""The steps that find the mutual best pairs, and keep those that are probably true."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from beam_ssj.matching.cutoff import likely_cutoff
from beam_ssj.matching.mutual import (
    NearestSearch,
    accepted,
    best_of,
    in_sample,
    proposed_to,
    with_floors,
)
from beam_ssj.matching.plan import LEFT, RIGHT, Plan
from beam_ssj.matching.tiles import QUERIES, TARGETS
from beam_ssj.matching.transforms.records import Records
from beam_ssj.matching.transforms.searches import Parts, tables_by_kind, to_tasks
from beam_ssj.matching.weights import Weighting
from beam_ssj.native.arrays import Array
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import cut_table, map_groups
from beam_ssj.steps.transform import with_side_outputs
from beam_ssj.steps.warnings import warn

# Kinds of rows in a group, besides QUERIES and TARGETS. One of the tasks that get the same
# proposals gets them as _PROPOSALS and passes them on, and the others get _PROPOSAL_COPIES.
_PROPOSALS, _PROPOSAL_COPIES, _REPLIES = 2, 3, 4


def mutual_best(records: Records, weighting: SideInput, only_likely: bool) -> beam.PCollection:
    """Gives packed rows of `Match`. With `only_likely`, the records have no floor above 1."""
    plan = records.planned(
        lambda plan: plan._replace(sampled_share=plan.sampled_share * only_likely)
    )
    lists = map_groups(
        to_tasks(records), "SearchForward", _search_forward, weighting, plan, keyed=True
    )
    if records.is_one_table:
        by_right = map_groups(lists, "Propose", _propose_within, plan, keyed=True)
    else:
        proposals = map_groups(lists, "Propose", _propose, plan, keyed=True)
        tasks = [to_tasks(records, backward=True), proposals]
        by_right = map_groups(tasks, "SearchBack", _search_back, weighting, plan, keyed=True)
    pairs, sample = with_side_outputs(
        by_right | "GroupByRight" >> beam.GroupByKey(),
        "Accept",
        map_batches(_accept, records.is_one_table),
        pairs=Packed,
        sample=Packed,
    )
    return (
        pairs | "Likely" >> map_batches(_likely, SideInput(sample, _cutoff))
        if only_likely
        else pairs
    )


def _search_forward(parts: Parts, weighting: Weighting, plan: Plan) -> Iterator[tuple[int, Rows]]:
    if len(tables := tables_by_kind(parts)) < 2:
        return
    queries, search = tables[QUERIES], NearestSearch(tables[TARGETS], weighting, plan.is_one_table)
    for lists in search.lists(queries, in_sample(queries, LEFT, plan.sampled_share)):
        yield from cut_table(lists, "left", plan.forward.task_count)
    count("comparisons", search.task.index.comparisons)


def _propose(lists: Iterable[Rows], plan: Plan) -> Iterator[Any]:
    """Sends each proposal to the tasks in which its right record is a query."""
    proposals = best_of(whole_table(lists))
    keys = proposals["right_fingerprint"].to_numpy()
    for tile, part in plan.backward.cut(proposals, QUERIES, keys):
        for number, task in enumerate(plan.backward.tasks(tile, QUERIES)):
            yield task, (_PROPOSAL_COPIES if number else _PROPOSALS, Rows(part))


def _propose_within(lists: Iterable[Rows], plan: Plan) -> Iterator[Any]:
    """Within one table no second search is needed: each record's list is also its reply."""
    table = whole_table(lists)
    yield from _by_right_record(_PROPOSALS, best_of(table), plan)
    yield from _by_right_record(_REPLIES, table, plan)


def _search_back(parts: Parts, weighting: Weighting, plan: Plan) -> Iterator[Any]:
    tables = tables_by_kind(parts)
    if _PROPOSALS in tables:
        yield from _by_right_record(_PROPOSALS, tables[_PROPOSALS], plan)
    proposals = tables.get(_PROPOSALS, tables.get(_PROPOSAL_COPIES))
    if proposals is None or TARGETS not in tables:
        return
    queries = proposed_to(tables[QUERIES], proposals)
    is_sampled = in_sample(queries, RIGHT, plan.sampled_share)
    # Runners-up lie below the best proposal.
    queries = with_floors(queries, np.where(is_sampled, 1, queries["floor"].to_numpy()))
    search = NearestSearch(tables[TARGETS], weighting, is_own_table=False)
    for lists in search.lists(queries, is_sampled):
        yield from _by_right_record(_REPLIES, lists, plan)
    count("comparisons", search.task.index.comparisons)


def _by_right_record(kind: int, pairs: pa.Table, plan: Plan) -> Iterator[Any]:
    column = "left" if kind == _REPLIES else "right"  # a reply's query is the right record
    for partition, rows in cut_table(pairs, column, plan.forward.task_count):
        yield partition, (kind, rows)


def _accept(group: tuple[int, Parts], is_one_table: bool) -> Iterator[Any]:
    if len((tables := tables_by_kind(group[1])).get(_PROPOSALS, ())):
        pairs, sample = accepted(tables[_PROPOSALS], best_of(tables[_REPLIES]), is_one_table)
        yield Rows(pairs)
        yield TaggedOutput("sample", sample)


def _cutoff(samples: Iterable[Array]) -> float:
    return likely_cutoff(np.vstack([np.zeros((0, 3)), *samples]))


def _likely(pairs: Rows, cutoff: float) -> Iterator[Rows]:
    kept = pairs.table.filter(pairs.table["similarity"].to_numpy() >= cutoff)
    if len(kept) < len(pairs):
        count("unlikely_pairs", len(pairs) - len(kept))
        warn(
            f"left out the mutual best pairs below the similarity {cutoff:g}, which are probably "
            "strangers; --mutual keeps them"
        )
    yield Rows(kept)
