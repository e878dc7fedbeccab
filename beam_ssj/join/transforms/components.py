"""The steps that run join/components.py, and bring together the rows of each component."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.ids import id_ranks
from beam_ssj.join.components import (
    Edges,
    bridges_of,
    contract,
    final_roots,
    labels_of,
    partitioned_stars,
)
from beam_ssj.join.matches import Matches
from beam_ssj.join.nodes import NodeNumbering, node_column, node_partitions, nodes_in, nodes_of
from beam_ssj.join.selection import leaders
from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.batching import batched
from beam_ssj.native.stream_merge import fold
from beam_ssj.rows import ClusterMember
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.counters import count, observe_all
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.packed import Keyed, Lazy
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, cogroup, map_groups, tables_of
from beam_ssj.steps.transform import with_side_outputs

# Some rows of a collection, with its name. All its rows of one node are in the same part.
Part = tuple[str, Rows]

_PART_BYTES = 4 << 20
_CLUSTERS_AT_ONCE = 1 << 18


def whole_clusters(edges: beam.PCollection, **rows: beam.PCollection) -> beam.PCollection:
    """Brings together the packed rows of each component of these packed Edges.

    A row has the column "node", and is left out if that has no edge. Each result is a dict of
    tables, by the names given here, for some whole clusters. Their column "root" tells them apart.
    """
    return map_groups(by_component(edges, **rows), "Gather", _gather)


def by_component(edges: beam.PCollection, **rows: beam.PCollection) -> beam.PCollection:
    """Does what `whole_clusters` does up to the last shuffle, and gives (key, lazy Part).

    None of these steps holds a whole component.
    """
    partitions = partitions_for("Clusters", *rows.values())
    keyed = {name: Cut(each, _by_node, partitions) for name, each in rows.items()}
    meeting = cogroup("StarsAndRows", stars=Cut(edges, partitioned_stars, partitions), **keyed)
    label = map_batches(_label, partitions, keyed=True)
    parts, centers = with_side_outputs(meeting, "Label", label, parts=Keyed, centers=Keyed)
    bridges = AsIter(map_groups(centers, "Bridge", bridges_of))
    roots = run_once(edges.pipeline, "FindRoots", final_roots, bridges, partitions, keyed=True)
    return map_groups([roots, parts], "Relabel", _relabel, partitions, keyed=True)


def parts_here(edges: Iterable[Edges], rows: dict[str, list[Rows]]) -> list[Lazy[Part]]:
    """Does what `by_component` does, for what one worker holds."""
    return [part for _, part in _labelled_parts(contract(edges), rows, 1)]


def with_nodes(table: pa.Table, nodes: Array) -> Rows:
    return Rows(table.append_column("node", node_column(nodes)))


def _cut(table: pa.Table, column: str, partitions: int) -> Iterator[tuple[int, Rows]]:
    for partition, rows in groups(node_partitions(nodes_in(table[column]), partitions)):
        yield partition, Rows(table if len(rows) == len(table) else table.take(rows))


def _by_node(batches: list[Rows], partitions: int) -> Iterator[tuple[int, Rows]]:
    return _cut(whole_table(batches), "node", partitions)


def _by_root(
    name: str, table: pa.Table, roots: Array, partitions: int
) -> Iterator[tuple[int, Lazy[Part]]]:
    for partition, rows in _cut(
        table.append_column("root", node_column(roots)), "root", partitions
    ):
        yield partition, Lazy.of((name, rows))


def _label(group: dict[str, list[Any]], partitions: int) -> Iterator[Any]:
    labels, of_centers = labels_of(group["stars"])
    yield from (TaggedOutput("centers", each) for each in of_centers.partitioned(partitions))
    yield from _labelled_parts(labels, group | {"stars": []}, partitions)


def _labelled_parts(
    labels: Edges, rows: dict[str, list[Rows]], partitions: int
) -> Iterator[tuple[int, Lazy[Part]]]:
    """Gives each row its node's label as its root, for now."""
    numbering = NodeNumbering(labels.nodes)
    for name, table in tables_of(rows).items():
        found = numbering.find(nodes_in(table["node"]))
        if not (has_edge := found >= 0).all():
            table, found = table.filter(has_edge), found[has_edge]
        yield from _by_root(name, table, labels.others[found], partitions)


def _relabel(
    group: Iterable[Edges | Lazy[Part]], partitions: int
) -> Iterator[tuple[int, Lazy[Part]]]:
    """Reads the group twice: for the final roots of its labels, and then for their rows."""
    final = Edges.concatenate(each for each in group if isinstance(each, Edges))
    numbering = NodeNumbering(final.nodes)
    parts = (each.get() for each in group if isinstance(each, Lazy))
    for batch in batched(parts, _PART_BYTES, lambda part: part[1].nbytes):
        for name, table in _tables(batch).items():
            roots = nodes_in(table["root"]).copy()
            found = numbering.find(roots)
            roots[found >= 0] = final.others[found[found >= 0]]
            yield from _by_root(name, table.drop_columns("root"), roots, partitions)


def _tables(parts: Iterable[Part]) -> dict[str, pa.Table]:
    by_name = defaultdict(list)
    for name, rows in parts:
        by_name[name].append(rows)
    return tables_of(by_name)


def _gather(parts: Iterable[Lazy[Part]]) -> Iterator[dict[str, pa.Table]]:
    yield _tables(part.get() for part in parts)


def edges_of(found: Rows | Matches) -> Edges:
    if isinstance(found, Rows):
        return Edges(nodes_of(found.table["left"]), nodes_of(found.table["right"]))
    return Edges(*nodes_of(found.ids)[np.stack(found.edges())])


def cluster_members(found: beam.PCollection, counted: bool = True) -> beam.PCollection:
    """Turns packed pairs or Matches into packed ClusterMember rows."""
    edges = found | "Edges" >> map_batches(lambda batch: [contract([edges_of(batch)])])
    parts = by_component(edges, members=found | "Ids" >> map_batches(_ids_of))
    return map_groups(parts, "NameClusters", _name_clusters, counted)


def cluster_members_here(pairs: Rows) -> Iterator[Rows]:
    """Does what `cluster_members` does, for pairs that one worker holds."""
    if parts := parts_here([edges_of(pairs)], {"members": list(_ids_of(pairs))}):
        yield from _name_clusters(parts, True)


def _ids_of(found: Rows | Matches) -> Iterator[Rows]:
    if isinstance(found, Rows):
        ids = pc.unique(pa.chunked_array(found.table["left"].chunks + found.table["right"].chunks))
    else:
        ids = found.ids
    yield with_nodes(pa.table({"id": ids}), nodes_of(ids))


def count_clusters(names: Array) -> None:
    _count_sizes(np.unique(names, return_counts=True)[1])


def _count_sizes(sizes: Array) -> None:
    count("clusters", np.count_nonzero(sizes > 1))
    observe_all("cluster_size", sizes[sizes > 1])


def _name_clusters(parts: Iterable[Lazy[Part]], counted: bool) -> Iterator[Rows]:
    """Reads the members twice, and holds only a row for each cluster."""

    def members() -> Iterator[pa.Table]:
        for table in (part.get()[1].table for part in parts):
            distinct = table.take(NodeNumbering(nodes_in(table["node"])).firsts)
            ones = np.ones(len(distinct), np.int64)
            yield distinct.select(["root", "id"]).append_column("size", [ones])

    clusters = fold(members(), _merged_clusters, lambda table: table, _CLUSTERS_AT_ONCE)
    if counted:
        _count_sizes(clusters["size"].to_numpy())
    numbering = NodeNumbering(nodes_in(clusters["root"]))
    for table in members():
        own = clusters.take(numbering.find(nodes_in(table["root"])))
        yield Rows(pa.table([table["id"], own["id"], own["size"]], ClusterMember._fields))


def _merged_clusters(tables: list[pa.Table]) -> pa.Table:
    """Gives a row for each root, with the first of its ids and the sum of its sizes."""
    table = pa.concat_tables(tables).combine_chunks()
    numbering = NodeNumbering(nodes_in(table["root"]))
    firsts = leaders(numbering.codes, id_ranks(table["id"]))[numbering.firsts]
    sizes = np.bincount(numbering.codes, table["size"].to_numpy()).astype(np.int64)
    return table.take(firsts).drop_columns("size").append_column("size", [sizes])
