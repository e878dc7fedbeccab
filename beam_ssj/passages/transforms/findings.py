"""Gathers the findings of `RemovePassages` for a report."""

from collections.abc import Iterator

import apache_beam as beam

from beam_ssj.native.arrays import groups
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.passages.report import PassageFindings, by_passage
from beam_ssj.wiring.arguments import Once
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.partitions import partitions_for
from beam_ssj.wiring.shuffle import flat_map, for_each_group, once, whole_table


def gather_findings(cuts: beam.PCollection) -> beam.PCollection:
    """Takes packed rows of hash, place, id, start, end, cuts and characters."""
    passages = cuts | "SumCuts" >> flat_map(lambda batch: [Rows(by_passage(batch.table))])
    partitions = partitions_for("Passages", passages)
    by_hash = passages | "ByHash" >> flat_map(_by_hash, partitions, keyed=True)
    parts = for_each_group(
        by_hash, "Largest", lambda some: [PassageFindings.of(by_passage(whole_table(some)))]
    )
    return once(cuts.pipeline, "Findings", lambda all: [PassageFindings.merged(all)], Once(parts))


def _by_hash(passages: Rows, partitions: int) -> Iterator[tuple[int, Rows]]:
    for partition, rows in groups(hash_partitions(passages.table["hash"].to_numpy(), partitions)):
        yield partition, Rows(passages.table.take(rows))
