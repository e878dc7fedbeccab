"""The first shuffle of `match`, which counts tokens and also checks the ids and the blocks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from beam_ssj.ids import require_distinct
from beam_ssj.matching.plan import with_block
from beam_ssj.matching.transforms.records import Records, by_side
from beam_ssj.matching.weights import Frequencies, Weighting, in_pieces
from beam_ssj.native.arrays import groups, single_chunk
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.native.threads import threaded_map
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import Cut, cut_table, grouped
from beam_ssj.steps.transform import with_side_outputs
from beam_ssj.steps.warnings import warn
from beam_ssj.text.transforms import TokenizerSettings

_NO_SHARED_BLOCK = (
    "warning: the tables share no block, so no records were compared; "
    "check that the columns of --block_on hold the same kind of value"
)


class Checks(NamedTuple):
    id_sides: Sequence[int]  # the sides whose ids no reader has checked
    blocks: bool


def weighting_of(records: Records, views: Sequence[TokenizerSettings], checks: Checks) -> SideInput:
    """Gives a step's argument that becomes the Weighting. No search starts before the checks."""
    partitions = records.planned(lambda plan: plan.partitions)
    parts = Cut(records.batches, _count, partitions, views, checks)
    shared, blocks = with_side_outputs(
        grouped(parts, "Counts"),
        "AddCounts",
        map_batches(_add),
        shared=Packed,
        blocks=Packed,
    )
    if checks.blocks:
        run_once(shared.pipeline, "CheckBlocks", _check_blocks, SideInput(blocks))
    return SideInput(
        shared, lambda parts: Weighting([v.load() for v in views], Frequencies.total(parts))
    )


def _count(
    batches: list[Rows], partitions: int, views: Sequence[TokenizerSettings], checks: Checks
) -> Iterator[Any]:
    """Gives (partition, (kind, side, value)), and counters."""
    tokenizers = [view.load() for view in views]
    for side, records in by_side(batches).items():
        texts = in_pieces(single_chunk(records["text"]))
        counted = list(threaded_map(partial(Frequencies.of, tokenizers=tokenizers), texts))
        searched = with_block(records)
        count("documents", len(records))
        count("empty_documents", sum(empty for _, empty in counted))
        count("without_block", (len(records) - len(searched)))
        total = Frequencies.total(part for part, _ in counted)
        for partition, rows in groups(hash_partitions(total.hashes, partitions)):
            yield partition, ("tokens", side, total.take(rows))
        if side in checks.id_sides:
            for partition, ids in cut_table(records.select(["id"]), "id", partitions):
                yield partition, ("ids", side, ids)
        if checks.blocks:
            blocks = np.unique(searched["block"].to_numpy())
            for partition, part in cut_table(pa.table({"block": blocks}), "block", partitions):
                yield partition, ("blocks", side, part)


def _add(group: tuple[int, Iterable[tuple[str, int, Any]]]) -> Iterator[Any]:
    parts: dict[str, tuple[list[Any], list[Any]]] = {
        kind: ([], []) for kind in ("tokens", "ids", "blocks")
    }
    for kind, side, value in group[1]:
        parts[kind][side].append(value)
    for ids in filter(None, parts["ids"]):
        require_distinct(whole_table(ids)["id"])
    left, right = (whole_table(x)["block"] if x else np.zeros(0) for x in parts["blocks"])
    yield TaggedOutput("blocks", (len(left), len(right), len(np.intersect1d(left, right))))
    total = Frequencies.total([*parts["tokens"][0], *parts["tokens"][1]])
    yield total.take(total.records > 1)


def _check_blocks(counts: list[tuple[int, int, int]]) -> list[Any]:
    """Takes each partition's numbers of left, right and shared blocks."""
    left, right, shared = np.sum([(0, 0, 0), *counts], axis=0)
    if left and right and not shared:
        warn(_NO_SHARED_BLOCK)
    return []
