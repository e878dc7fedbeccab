"""Connected components of matches, and steps that see each one whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter

from beam_ssj.ids import id_ranks
from beam_ssj.join.components import Edges, contract, final_roots, forest_of, partitioned_stars
from beam_ssj.join.matches import Matches
from beam_ssj.join.selection import leaders
from beam_ssj.native.arrays import Array, groups
from beam_ssj.native.hashing import hash_strings
from beam_ssj.native.numbering import Numbering
from beam_ssj.rows import ClusterMember
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count, observe_all
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.packed import Lazy
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, by_column, cogroup, map_groups, tables_of

Part = tuple[str, Rows]  # some rows of a collection, with its name


def whole_clusters(edges: beam.PCollection, **rows: beam.PCollection) -> beam.PCollection:
    """Brings together the packed rows of each component of these packed Edges.

    A row has the column "node", and is left out if that has no edge. Each result is a dict of
    tables, by the names given here, for some whole clusters. Their column "root" tells them apart.
    """
    return map_groups(by_component(edges, **rows), "Gather", _gather)


def by_component(edges: beam.PCollection, **rows: beam.PCollection) -> beam.PCollection:
    """Does what `whole_clusters` does up to the last shuffle, and gives (key, lazy Part)."""
    partitions = partitions_for("Clusters", *rows.values())
    stars = Cut(edges, partitioned_stars, partitions)
    forests = map_groups(stars, "ContractAgain", forest_of, partitions)
    roots = run_once(edges.pipeline, "FindRoots", final_roots, AsIter(forests), keyed=True)
    keyed = {name: by_column(each, "node", partitions) for name, each in rows.items()}
    meeting = cogroup("RootsAndRows", roots=roots, **keyed)
    return meeting | "Label" >> map_batches(_label, partitions, keyed=True, threads=True)


def parts_here(edges: Iterable[Edges], rows: dict[str, list[Rows]]) -> list[Lazy[Part]]:
    """Does what `by_component` does, for what one worker holds."""
    return [part for _, part in _label({"roots": [contract(edges)], **rows}, 1)]


def with_nodes(table: pa.Table, column: str = "id") -> Rows:
    return Rows(table.append_column("node", [hash_strings(table[column])]))


def _label(group: dict[str, list[Any]], partitions: int) -> Iterator[tuple[int, Lazy[Part]]]:
    for stars in group["roots"]:
        numbering = Numbering(stars.nodes)
        for name, table in tables_of(group | {"roots": []}).items():
            found = numbering.find(table["node"].to_numpy())
            if not (has_edge := found >= 0).all():
                table, found = table.filter(has_edge), found[has_edge]
            if "id" in table.column_names:
                _require_own_nodes(table["id"], found)
            table = table.append_column("root", [stars.others[found]])
            # A root is the smallest hash of its cluster, so its high bits are not evenly spread.
            for partition, rows in groups((stars.others[found] % partitions).view(np.int64)):
                yield partition, Lazy.of((name, Rows(table.take(rows))))


def _require_own_nodes(ids: pa.ChunkedArray, nodes: Array) -> None:
    if pc.count_distinct(ids).as_py() != np.count_nonzero(np.bincount(nodes)):
        raise RuntimeError(
            "two ids have the same 64-bit hash, so their clusters cannot be told apart"
        )


def _gather(parts: Iterable[Lazy[Part]]) -> Iterator[dict[str, pa.Table]]:
    by_name = defaultdict(list)
    for name, rows in (part.get() for part in parts):
        by_name[name].append(rows)
    yield tables_of(by_name)


def edges_of(found: Rows | Matches) -> Edges:
    if isinstance(found, Rows):
        return Edges(hash_strings(found.table["left"]), hash_strings(found.table["right"]))
    return Edges(*hash_strings(found.ids)[np.stack(found.edges())])


def cluster_members(found: beam.PCollection, counted: bool = True) -> beam.PCollection:
    """Turns packed pairs or Matches into packed ClusterMember rows."""
    edges = found | "Edges" >> map_batches(lambda batch: [contract([edges_of(batch)])])
    clusters = whole_clusters(edges, members=found | "Ids" >> map_batches(_ids_of))
    return clusters | "NameClusters" >> map_batches(_name_clusters, counted)


def cluster_members_here(pairs: Rows) -> Iterator[Rows]:
    """Does what `cluster_members` does, for pairs that one worker holds."""
    for clusters in _gather(parts_here([edges_of(pairs)], {"members": list(_ids_of(pairs))})):
        yield from _name_clusters(clusters, True)


def _ids_of(found: Rows | Matches) -> Iterator[Rows]:
    if isinstance(found, Rows):
        ids = pc.unique(pa.chunked_array(found.table["left"].chunks + found.table["right"].chunks))
    else:
        ids = found.ids
    yield with_nodes(pa.table({"id": ids}))


def count_clusters(names: Array) -> None:
    sizes = np.unique(names, return_counts=True)[1]
    count("clusters", np.count_nonzero(sizes > 1))
    observe_all("cluster_size", sizes[sizes > 1])


def _name_clusters(clusters: dict[str, pa.Table], counted: bool) -> Iterator[Rows]:
    members = clusters["members"]
    ranks = id_ranks(members["id"])
    firsts = np.unique(ranks, return_index=True)[1]
    ids, roots = members["id"].take(firsts), members["root"].to_numpy()[firsts]
    named = leaders(roots, ranks[firsts])
    if counted:
        count_clusters(roots)
    yield Rows(pa.table([ids, ids.take(named), np.bincount(named)[named]], ClusterMember._fields))
