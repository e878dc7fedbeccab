"""Pairwise precision and recall of entities. The pairs are counted, and never listed."""

from collections import Counter
from collections.abc import Iterable, Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.matching.transforms.gold import Curve, GoldFile
from beam_ssj.native.arrays import single_chunk
from beam_ssj.resolve.formats import read_gold_links
from beam_ssj.resolve.tables import beside, rows_of
from beam_ssj.resolve.transforms.records import TableStats
from beam_ssj.rows import READY_TOKEN, GoldScore
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.shuffle import by_column, cogroup, map_groups, tables_of


def gold_score(
    members: beam.PCollection,
    gold: GoldFile,
    stats: SideInput,
    partitions: SideInput,
) -> beam.PCollection:
    """Gives one GoldScore for packed tables of whole entities."""
    links = attach(
        run_once(members.pipeline, "ReadGold", _read, gold, stats), Upstream([gold.location])
    )
    headers = SideInput(links | "FirstRows" >> map_batches(_first_ids))
    truth = cluster_members(links, counted=False) | "Truth" >> map_batches(_truth, stats)
    found = members | "Found" >> map_batches(lambda rows: [Rows(rows.select(["node", "root"]))])
    joined = cogroup(
        "TruthAndFound",
        truth=by_column(truth, "node", partitions),
        found=by_column(found, "node", partitions),
    ) | "Join" >> map_batches(_join, headers)
    tallies = map_groups(by_column(joined, "truth", partitions), "Tally", _tally)
    pairs = SideInput(
        members | "CountPairs" >> map_batches(lambda rows: [_pairs_within(rows.table, "root")]), sum
    )
    return run_once(members.pipeline, "Score", _score, SideInput(tallies), pairs)


def _read(gold: GoldFile, stats: TableStats) -> Iterator[Rows]:
    for links, are_pairs in read_gold_links(*gold):
        if are_pairs:
            ends = enumerate(("left", "right"))
            links = beside(
                links,
                **{name: stats.qualified(single_chunk(links[name]), side) for side, name in ends},
            )
        yield Rows(links)


def _first_ids(links: Rows) -> Iterator[str]:
    for row in links.table.filter(links.table["is_first"]).to_pylist():
        yield from (row["left"], row["right"])


def _truth(clusters: Rows, stats: TableStats) -> Iterator[Rows]:
    table = clusters.table.filter(pc.invert(pc.starts_with(clusters.table["id"], READY_TOKEN)))
    hashes = {"node": stats.nodes(table["id"]), "truth": stats.nodes(table["cluster"])}
    yield Rows(beside(table.select(["id"]), **hashes))


def _join(group: dict[str, list[Rows]], headers: list[str]) -> Iterator[Rows]:
    """Gives each gold id its root, or null if no record has it and it is not from a header."""
    if "truth" in (tables := tables_of(group)):
        truth, roots = tables["truth"], pa.nulls(len(tables["truth"]), pa.uint64())
        if found := tables.get("found"):
            roots = single_chunk(found["root"].take(rows_of(truth["node"], found["node"])))
        is_header = pc.and_(
            roots.is_null(), pc.is_in(truth["id"], pa.array(headers, pa.large_string()))
        )
        yield Rows(beside(truth.select(["truth"]), root=roots).filter(pc.invert(is_header)))


def _pairs_within(table: pa.Table, *keys: str) -> int:
    sizes = table.group_by(list(keys)).aggregate([([], "count_all")])["count_all"].to_numpy()
    return int((sizes * (sizes - 1) // 2).sum())


def _tally(parts: Iterable[Rows]) -> Iterator[Counter[str]]:
    table = whole_table(parts)
    known = table.drop_null()
    hits = _pairs_within(known, "truth", "root")
    yield Counter(gold=_pairs_within(table, "truth"), hits=hits, unknown=len(table) - len(known))


def _score(tallies: list[Counter[str]], pairs: int) -> Iterator[GoldScore]:
    total = sum(tallies, Counter())
    # One point of a curve: entities at another threshold are not a subset of these pairs.
    yield Curve(total["gold"], total["unknown"], *np.array([[0], [pairs], [total["hits"]]])).score()
