"""From scored pairs to named entities. Only a component's pairs meet, and not its records."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.errors import InputError, repeated_id
from beam_ssj.io.formats.table_formats import unguarded
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.components import Edges, contract
from beam_ssj.join.nodes import from_halves
from beam_ssj.join.transforms.components import whole_clusters, with_nodes
from beam_ssj.resolve.labels import Labels
from beam_ssj.resolve.linkage import link
from beam_ssj.resolve.merging import ADDED_COLUMNS, merged_records
from beam_ssj.resolve.naming import claims_of, entity_names, heirs_of
from beam_ssj.resolve.tables import arrays, beside, rows_of
from beam_ssj.resolve.transforms.records import CELL, TableStats, cells_in
from beam_ssj.rows import Document, EntityMember
from beam_ssj.steps.batches import Rows, to_batches
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import as_text, id_and
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.own_rows import RowFields
from beam_ssj.steps.shuffle import by_column, cogroup, tables_of

_NO_LINKS = pa.schema({"node": pa.uint64(), "root": pa.uint64(), "probability": pa.float64()})


def linked(scored: beam.PCollection, threshold: float, labels: SideInput) -> beam.PCollection:
    """Gives packed tables of node, root and probability, for the records that are not alone."""
    edges = scored | "Edges" >> map_batches(_edges, threshold)
    components = whole_clusters(edges, pairs=scored | "Narrow" >> map_batches(_narrow))
    return components | "Link" >> map_batches(_link, threshold, labels, threads=True)


def _edges(scored: Rows, threshold: float) -> Iterator[Edges]:
    lefts, rights, probabilities = arrays(scored.table, "left", "right", "probability")
    edges = Edges(from_halves(lefts), from_halves(rights))
    yield contract([edges.take(probabilities >= threshold)])


def _narrow(scored: Rows) -> Iterator[Rows]:
    pairs = scored.table.select(["left", "right", "probability", "is_copy", "label"])
    yield with_nodes(pairs, from_halves(pairs["left"].to_numpy()))


def _link(components: dict[str, pa.Table], threshold: float, labels: Labels) -> Iterator[Rows]:
    yield Rows(link(components["pairs"], threshold, labels.nodes))


def with_all_columns(records: Rows, stats: TableStats, with_cells: bool) -> Iterator[Rows]:
    """Gives every batch the same columns, with its nodes, and the cells only if they are needed."""
    table = records.table
    own = table.select([name for name in table.column_names if not name.startswith(CELL)])
    cells = {CELL + name: cells_in(table, name) for name in stats.names if with_cells}
    yield Rows(beside(own.drop_columns("file"), node=stats.nodes(table["id"]), **cells))


def named_members(
    records: beam.PCollection,
    links: beam.PCollection,
    previous: beam.PCollection | None,
    stats: SideInput,
    partitions: SideInput,
) -> beam.PCollection:
    """Gives the records of whole entities, with root, entity and match_probability added."""
    by_node = {"records": records, "links": links}
    if previous is not None:
        by_node["previous"] = _earlier_members(previous, stats)
    keyed = {name: by_column(each, "node", partitions) for name, each in by_node.items()}
    meeting = cogroup("RecordsAndLinks", **keyed) | "AddRoots" >> map_batches(_with_roots)
    members = meeting | "Members" >> map_batches(lambda tables: [Rows(tables["records"])])
    by_root = {"members": by_column(members, "root", partitions)}
    if previous is not None:
        claims = meeting | "Claims" >> map_batches(_claims)
        bearers = members | "Bearers" >> map_batches(
            lambda rows: [Rows(rows.select(["node", "root"]))]
        )
        heirs = cogroup(
            "ClaimsAndBearers",
            claims=by_column(claims, "name_node", partitions),
            bearers=by_column(bearers, "node", partitions),
        ) | "Heirs" >> map_batches(_heirs)
        by_root["heirs"] = by_column(heirs, "root", partitions)
    return cogroup("Entities", **by_root) | "Name" >> map_batches(_name, threads=True)


def _earlier_members(rows: beam.PCollection, stats: SideInput) -> beam.PCollection:
    """A reader's documents have the entity as their text."""
    if RowFields().take_batches_of(rows):
        batches = to_batches(rows, "Previous", Document, DocumentBatch)
    else:
        batches = to_batches(rows, "Previous", Document, adapt=_as_earlier_member)
    return batches | "PreviousNodes" >> map_batches(_with_nodes, stats)


def _as_earlier_member(row: Any) -> Document:
    identifier, entity = id_and(row, "entity")
    return Document(identifier, as_text(entity, "an entity"))


def _with_nodes(earlier: Rows, stats: TableStats) -> Iterator[Rows]:
    for batch in earlier.loaded():
        table = batch.table.filter(pc.not_equal(batch.table["text"], ""))
        nodes, names = stats.nodes(table["id"]), unguarded(table["text"], "entity")
        yield Rows(pa.table({"node": nodes, "name": names, "name_node": stats.nodes(names)}))


def _with_roots(group: dict[str, list[Rows]]) -> Iterator[dict[str, pa.Table]]:
    if "records" not in (tables := tables_of(group)):
        return
    records, links = tables["records"], tables.get("links", _NO_LINKS.empty_table())
    firsts = np.asarray(rows_of(records["node"], records["node"]))
    for row in np.flatnonzero(firsts != np.arange(len(records))):
        raise repeated_id(records["id"][int(row)].as_py())
    links = links.take(rows_of(records["node"], links["node"]))
    roots = pc.coalesce(links["root"], records["node"])
    yield tables | {"records": beside(records, root=roots, match_probability=links["probability"])}


def _claims(tables: dict[str, pa.Table]) -> Iterator[Rows]:
    if "previous" in tables:
        claims = claims_of(tables["records"], tables["previous"])
        count("previous_records", len(claims))
        yield Rows(claims)


def _heirs(group: dict[str, list[Rows]]) -> Iterator[Rows]:
    if "claims" in (tables := tables_of(group)):
        heirs, splits = heirs_of(tables["claims"], tables.get("bearers", _NO_LINKS.empty_table()))
        count("splits", splits)
        yield Rows(heirs)


def _name(group: dict[str, list[Rows]]) -> Iterator[Any]:
    tables = tables_of(group)
    members = tables["members"]
    names, merges = entity_names(members, tables.get("heirs"))
    count("entities", pc.count_distinct(members["root"]).as_py())
    count("merges", merges)
    yield Rows(beside(members, entity=names))


def as_members(members: Rows) -> Iterator[Rows]:
    yield Rows(members.select(EntityMember._fields))


@dataclass(frozen=True)
class Dicts(Rows):
    """A batch of rows whose columns are known only when the pipeline runs."""

    def rows(self, _row_type: Any = None) -> Iterator[dict[str, Any]]:
        return iter(self.table.to_pylist())

    def __reduce__(self) -> tuple[Any, ...]:
        return Dicts, (self.table,)


def merged_output(merged: beam.PCollection, names: list[str], path: PathLike | None) -> Output:
    """Describes the merged records as a table, for a caller that knows their columns."""
    require_free_names(names)
    cells = dict.fromkeys(["entity", *names], pa.large_string())
    schema = pa.schema(cells | {"records": pa.int64()})
    return Output(to_batches(merged, "Merged", dict, Dicts), path, None, ["entity"], schema=schema)


def require_free_names(names: list[str]) -> None:
    if taken := [name for name in names if name in ADDED_COLUMNS]:
        raise InputError(f"the table has a column {taken[0]!r}, which the merged records would add")


def merge(
    members: Rows, stats: TableStats, preference: Preference, by_vote: bool
) -> Iterator[Dicts]:
    require_free_names(stats.names)
    table = members.table
    cells = {name: cells_in(table, name) for name in stats.names}
    ranks = preference.ranks(table, table["root"].to_numpy())
    yield Dicts(merged_records(table["entity"], cells, ranks, by_vote))
