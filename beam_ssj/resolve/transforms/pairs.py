"""From records to scored pairs: search by key, keep the nearest, compare, learn and score."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow.compute as pc

from beam_ssj.native.arrays import groups, offsets_of, pieces
from beam_ssj.native.hashing import hash_partitions
from beam_ssj.resolve import candidates
from beam_ssj.resolve.comparison import compare
from beam_ssj.resolve.labels import Labels
from beam_ssj.resolve.learning import learn
from beam_ssj.resolve.model import Model
from beam_ssj.resolve.tables import arrays, beside, values_in
from beam_ssj.resolve.transforms.records import CELL, TableStats, comparable, is_sampled
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.shuffle import by_column, cogroup, cut_table, map_groups

_BYTES_OF_KEYS = 3000  # that the search needs for a record
_COMPARED_BYTES, _BYTES_PER_CELL = 16 << 20, 24
_RECORDS_LEARNT_FROM = 12_000  # with all their pairs


def weigh(records: Rows) -> int:
    """Estimates what a partition needs for these records, each of which is sent to a few others."""
    cells = records.table.select(
        [name for name in records.table.column_names if name.startswith(CELL)]
    )
    content = sum(pc.sum(pc.binary_length(column)).as_py() or 0 for column in cells.columns)
    return int(_BYTES_OF_KEYS * len(records) + 15 * content)


def compared_pairs(
    records: beam.PCollection, stats: SideInput, labels: SideInput, partitions: SideInput
) -> beam.PCollection:
    """Gives packed tables of the candidates and the labelled pairs, with what `compare` finds."""
    values = records | "Values" >> map_batches(comparable, stats, threads=True)
    entries = values | "Keys" >> map_batches(_entries, stats, partitions, keyed=True, threads=True)
    found = map_groups(entries, "Search", _search, stats, partitions, keyed=True, threads=True)
    nearest = map_groups(found, "Nearest", _nearest, partitions, keyed=True, threads=True)
    meeting = cogroup(
        "PairsAndRights",
        records=by_column(values, "node", partitions),
        nearest=nearest,
        labelled=run_once(
            records.pipeline, "LabelledPairs", _labelled, labels, partitions, keyed=True
        ),
    )
    sent = meeting | "SendToLefts" >> map_batches(
        _send_to_lefts, labels, partitions, keyed=True, threads=True
    )
    return map_groups(sent, "Compare", _compare, stats, labels, threads=True)


def _entries(batch: Rows, stats: TableStats, partitions: int) -> Iterator[Any]:
    records = batch.table.filter(batch.table["has_block"])
    count("without_block", len(batch) - len(records))
    if len(records):
        yield from cut_table(candidates.key_entries(records, stats.profile), "key", partitions)


def _search(
    entries: Iterable[Rows], stats: TableStats, partitions: int
) -> Iterator[tuple[int, Rows]]:
    found = candidates.neighbours(whole_table(entries), stats.profile.distinct_records)
    return cut_table(found, "node", partitions)


def _nearest(found: Iterable[Rows], partitions: int) -> Iterator[tuple[int, Rows]]:
    return cut_table(candidates.nearest_pairs(whole_table(found)), "right", partitions)


def _labelled(labels: Labels, partitions: int) -> Iterator[tuple[int, Rows]]:
    return cut_table(labels.pairs, "right", partitions)


def _send_to_lefts(
    group: dict[str, list[Rows]], labels: Labels, partitions: int
) -> Iterator[tuple[int, tuple[Rows | None, Rows]]]:
    """Sends each pair, with its right record, to the partition that has its left one."""
    records = whole_table(group["records"]).sort_by("node") if group["records"] else None
    nodes = np.zeros(0, np.uint64) if records is None else records["node"].to_numpy()
    if records is not None:
        yield int(hash_partitions(nodes[:1], partitions)[0]), (None, Rows(records))
    if found := group["nearest"] + group["labelled"]:
        pairs = candidates.distinct_pairs(whole_table(found))
        lefts, rights = arrays(pairs, "left", "right")
        labels.require_among(rights, nodes)
        assert records is not None
        for partition, rows in groups(hash_partitions(lefts, partitions)):
            wanted = np.searchsorted(nodes, np.unique(rights[rows]))
            yield partition, (Rows(pairs.take(rows)), Rows(records.take(wanted)))


def _compare(
    sent: list[tuple[Rows | None, Rows]], stats: TableStats, labels: Labels
) -> Iterator[Any]:
    if not (found := [pairs for pairs, _ in sent if pairs is not None]):
        return
    pairs, records = (
        candidates.distinct_pairs(whole_table(found)),
        whole_table(each for _, each in sent),
    )
    nodes, firsts = np.unique(records["node"].to_numpy(), return_index=True)
    labels.require_among(pairs["left"].to_numpy(), nodes)
    ends = firsts[np.searchsorted(nodes, arrays(pairs, "left", "right"))]
    sizes = sum(pc.binary_length(each).to_numpy() + _BYTES_PER_CELL for each in values_in(records))
    for start, stop in pieces(offsets_of(np.asarray(sizes)[ends[1]]), _COMPARED_BYTES):
        rows, places = np.unique(ends[:, start:stop], return_inverse=True)
        lefts, rights = places.reshape(2, -1)
        compared = compare(records.take(rows), lefts, rights, stats.profile)
        some = pairs[start:stop]
        yield Rows(beside(some, compared, label=labels.of(some)))
    count("pairs_compared", len(pairs))


def learnt_model(compared: beam.PCollection, stats: SideInput) -> SideInput:
    """Gives a step's argument that becomes the Model, learnt from the pairs of a sample."""
    sample = SideInput(compared | "SamplePairs" >> map_batches(_sample, stats))
    return SideInput(run_once(compared.pipeline, "Learn", _learn, sample, stats), only)


def _sample(compared: Rows, stats: TableStats) -> Iterator[Rows]:
    """The left node is the smaller, so these are all the pairs of the sampled records."""
    table, share = compared.table, _RECORDS_LEARNT_FROM / stats.profile.records
    yield Rows(
        table.filter(
            is_sampled(table["left"].to_numpy(), share) | ~np.isnan(table["label"].to_numpy())
        )
    )


def _learn(sample: list[Rows], stats: TableStats) -> Iterator[Model]:
    if sample:
        pairs = candidates.distinct_pairs(whole_table(sample))
    else:
        none = np.zeros(0, np.uint64)
        pairs = beside(
            candidates.pairs_of(none, none, none > 0), stats.strangers[:0], label=none * 1.0
        )
    records = stats.profile.records
    share_of_pairs = 1 - (1 - min(1, _RECORDS_LEARNT_FROM / records)) ** 2
    yield learn(
        stats.profile,
        pairs,
        stats.strangers,
        share_of_pairs * stats.profile.distinct_records / 2,
    )


def scored(compared: Rows, model: Model) -> Iterator[Rows]:
    """Adds each pair's `probability`, which for a labelled pair is its label."""
    labels = compared.table["label"].to_numpy()
    probabilities = np.where(np.isnan(labels), model.probabilities(compared.table), labels)
    yield Rows(beside(compared.table, probability=probabilities))
