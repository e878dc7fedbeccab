"""Gathers the findings of `RemovePassages` for a report."""

from collections.abc import Iterator

import apache_beam as beam

from beam_ssj.native.arrays import groups
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.passages.report import PassageFindings, by_passage
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import map_groups


def gather_findings(cuts: beam.PCollection) -> beam.PCollection:
    """Takes packed rows of hash, record_position, id, start, end, cuts and characters."""
    passages = cuts | "SumCuts" >> map_batches(lambda batch: [Rows(by_passage(batch.table))])
    partitions = partitions_for("Passages", passages)
    by_hash = passages | "ByHash" >> map_batches(_by_hash, partitions, keyed=True)
    parts = map_groups(
        by_hash, "Largest", lambda some: [PassageFindings.of(by_passage(whole_table(some)))]
    )
    return run_once(
        cuts.pipeline, "Findings", lambda all: [PassageFindings.merged(all)], SideInput(parts)
    )


def _by_hash(passages: Rows, partitions: int) -> Iterator[tuple[int, Rows]]:
    for partition, rows in groups(hash_partitions(passages.table["hash"].to_numpy(), partitions)):
        yield partition, Rows(passages.table.take(rows))
