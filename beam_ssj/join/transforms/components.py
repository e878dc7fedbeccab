"""Connected components of matches, and steps that see each one whole."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_ranks
from beam_ssj.join.components import Edges, final_roots, forest_of, partitioned_stars
from beam_ssj.join.matches import Matches
from beam_ssj.join.selection import leaders
from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.hashing import hash_partitions, hash_strings
from beam_ssj.native.numbering import Numbering
from beam_ssj.rows import ClusterMember
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.counters import count, observe_all
from beam_ssj.wiring.shuffle import (
    flat_map,
    for_each_group,
    merged,
    partition_count,
    whole_table,
)
from beam_ssj.wiring.transform import Transform


def cluster_members(found: beam.PCollection, counted: bool = True) -> beam.PCollection:
    """From packed pairs or Matches to packed ClusterMember rows."""
    links = found | "Edges" >> flat_map(lambda batch: [edges_of(batch)])
    ids = found | "Ids" >> flat_map(_ids_of)
    return {"edges": links, "rows": ids} | ForEachCluster("id", _name_clusters, counted)


def edges_of(found: Rows | Matches) -> Edges:
    if isinstance(found, Rows):
        return Edges(hash_strings(found.table["left"]), hash_strings(found.table["right"]))
    nodes = hash_strings(found.ids)
    firsts = nodes[found.starts[:-1]]
    return Edges(
        np.concatenate([nodes, firsts[found.left]]),
        np.concatenate([np.repeat(firsts, np.diff(found.starts)), firsts[found.right]]),
    )


def _ids_of(found: Rows | Matches) -> Iterator[Rows]:
    if isinstance(found, Rows):
        ids = pc.unique(pa.chunked_array(found.table["left"].chunks + found.table["right"].chunks))
    else:
        ids = found.ids
    yield Rows(pa.table({"id": ids}))


def count_clusters(roots: Array) -> None:
    sizes = np.unique(roots, return_counts=True)[1]
    count("clusters", len(sizes))
    observe_all("cluster_size", sizes.tolist())


def _name_clusters(members: pa.Table, roots: Array, counted: bool) -> Iterator[Rows]:
    ranks = id_ranks(members["id"])
    once = np.unique(ranks, return_index=True)[1]
    ids, roots = members["id"].take(once), roots[once]
    named = leaders(roots, ranks[once])
    if counted:
        count_clusters(roots)
    yield Rows(pa.table([ids, ids.take(named), np.bincount(named)[named]], ClusterMember._fields))


class ForEachCluster(Transform):
    """Takes {"edges": packed Edges, "rows": packed Rows}, and brings each cluster's rows together.

    `function(table, roots, *arguments)` sees some whole clusters at a time. A row belongs to the
    cluster of the id in `column`; those with no edge are left out.
    """

    def __init__(self, column: str, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__()
        self._column, self._function, self._arguments = column, function, arguments

    def expand(self, given: dict[str, beam.PCollection]) -> beam.PCollection:
        pipeline, column = given["edges"].pipeline, self._column
        partitions = partition_count(pipeline)
        stars = given["edges"] | "Contract" >> flat_map(partitioned_stars, partitions, keyed=True)
        forests = for_each_group(stars, "ContractAgain", forest_of, partitions)
        finish = flat_map(lambda _, parts: final_roots(parts), AsIter(forests), keyed=True)
        roots = pipeline | "Once" >> beam.Impulse() | "Finish" >> finish
        rows = given["rows"] | "ById" >> flat_map(by_id, column, partitions, keyed=True)
        both = merged([roots, rows], "RootsAndRows")
        labelled = for_each_group(both, "Label", _label, column, partitions, keyed=True)
        return for_each_group(labelled, "Gather", _gather, self._function, *self._arguments)


def by_id(rows: Rows, column: str, partitions: int) -> Iterator[tuple[int, Rows]]:
    for partition, chosen in groups(hash_partitions(hash_strings(rows.table[column]), partitions)):
        yield partition, Rows(rows.table.take(chosen))


def _label(group: Iterable[Any], column: str, partitions: int) -> Iterator[tuple[int, Rows]]:
    values = list(group)
    stars = next((value for value in values if isinstance(value, Edges)), None)
    batches = [value for value in values if isinstance(value, Rows)]
    if stars is None or not batches:
        return
    table = whole_table(batches)
    found = Numbering(stars.nodes).find(hash_strings(table[column]))
    table, found = table.filter(found >= 0), found[found >= 0]
    if pc.count_distinct(table[column]).as_py() != np.count_nonzero(np.bincount(found)):
        raise RuntimeError(
            "two ids have the same 64-bit hash, so their clusters cannot be told apart"
        )
    table = table.append_column("root", [stars.others[found]])
    # Roots are the smallest hashes of their clusters, so their high bits are not even.
    for partition, rows in groups((stars.others[found] % partitions).view(np.int64)):
        yield partition, Rows(table.take(rows))


def _gather(batches: Iterable[Rows], function: Callable[..., Any], *arguments: Any) -> Any:
    table = whole_table(batches)
    return function(table.drop_columns("root"), table["root"].to_numpy(), *arguments)
