"""NumberedGraph: a link graph with numbers for names, as the tools that rank graphs read it.

Vertices are numbered in the order of their names, and no worker holds all of them. A sample cuts
the names into ranges. A first shuffle brings each range its names, and the edges that lead to them.
A second brings it the edges that leave them, by which time the size of every range is known.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import require_choice
from beam_ssj.native.arrays import Array, groups, offsets_of, single_chunk, string_array
from beam_ssj.native.hashing import hash_strings
from beam_ssj.steps.batches import Rows, to_batches, to_rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import map_groups
from beam_ssj.steps.transform import Outputs, Transform, with_side_outputs
from beam_ssj.web.domains import DomainFinder
from beam_ssj.web.grouping import reduced
from beam_ssj.web.hosts import reversed_names
from beam_ssj.web.rows import Edge, NumberedEdge, Vertex
from beam_ssj.web.transforms.graphs import LEVELS, LinkGraph
from beam_ssj.web.transforms.sums import in_batches

_SAMPLE_SIZE = 8192


class NumberedGraph(Transform):
    """From links or edges to `vertices` and `edges` in the form of Common Crawl's web graphs.

        graph = paths | WatAnchors() | NumberedGraph("domain")

    A `Vertex` has its name reversed, as in org.example.www, and is numbered from 0 in the order of
    those names. A `NumberedEdge` comes once for each two vertices that a link joins.

    Args:
        level, private_domains: as in `LinkGraph`, whose input it takes.
    """

    def __init__(self, level: str = "host", *, private_domains: bool = False) -> None:
        super().__init__()
        require_choice("level", level, LEVELS)
        self._level, self._private_domains = level, private_domains

    def expand(self, links: beam.PCollection) -> Outputs:
        require_global_window(links, "NumberedGraph")
        hosts = to_batches(links | LinkGraph("host"), "Hosts", Edge)
        domains_of = DomainFinder(self._private_domains) if self._level == "domain" else None
        named = hosts | "Name" >> map_batches(_named, domains_of)
        samples = named | "Sample" >> map_batches(_sample, keyed=True)
        sample = SideInput(map_groups(samples, "MergeSamples", _merged_sample), list)
        cut = map_batches(_by_target, partitions_for("Graph", named), sample, keyed=True)
        by_source, sizes = with_side_outputs(
            named | "Cut" >> cut | "ByTarget" >> beam.GroupByKey(),
            "NumberTargets",
            map_batches(_number_targets),
            parts=Keyed,
            sizes=Packed,
        )
        edges, vertices = with_side_outputs(
            by_source | "BySource" >> beam.GroupByKey(),
            "NumberSources",
            map_batches(_number_sources, SideInput(sizes, _first_numbers)),
            edges=Packed,
            vertices=Packed,
        )
        return Outputs(
            vertices=vertices | "Vertices" >> to_rows(Vertex),
            edges=edges | "Edges" >> to_rows(NumberedEdge),
        )


class _Part(NamedTuple):
    """Some rows on their way to a range."""

    is_edges: bool  # or else vertices
    rows: Rows


def _named(edges: Rows, domains_of: DomainFinder | None) -> Iterator[Rows]:
    """Gives each end of an edge between hosts the name of its vertex."""
    columns = {}
    for end in "source", "target":
        hosts = columns[f"{end}_host"] = edges.table[end]
        sites = domains_of(hosts) if domains_of else hosts
        columns[end] = reversed_names(sites)
    yield Rows(pa.table(columns))


def _smallest_hashes(names: pa.Array) -> pa.Array:
    """Draws a sample that does not depend on how the names are batched, so that retries agree."""
    distinct = pc.unique(names)
    return distinct.take(np.argsort(hash_strings(distinct))[:_SAMPLE_SIZE])


def _sample(edges: Rows) -> Iterator[tuple[int, list[str]]]:
    names = pa.concat_arrays([single_chunk(edges.table[end]) for end in ("source", "target")])
    yield 0, _smallest_hashes(names).to_pylist()


def _merged_sample(samples: Iterable[list[str]]) -> Iterator[list[str]]:
    kept: list[str] = []
    for sample in samples:
        kept = _smallest_hashes(string_array(kept + sample)).to_pylist()
    yield sorted(kept)


def _by_target(
    edges: Rows, partitions: int, samples: list[list[str]]
) -> Iterator[tuple[int, _Part]]:
    (sample,), table = samples, edges.table
    borders = np.array(sample[:: -(-len(sample) // partitions)][1:], object)
    ranges = {}
    for end in "source", "target":
        names = single_chunk(table[end]).dictionary_encode()
        of_names = np.searchsorted(borders, names.dictionary.to_numpy(zero_copy_only=False))
        ranges[end] = of_names[np.asarray(names.indices)]
        vertices = pa.table({"name": table[end], "host": table[f"{end}_host"]})
        yield from _routed(vertices, ranges[end], is_edges=False)
    ends = table.select(["source", "target"]).append_column("source_range", [ranges["source"]])
    yield from _routed(ends, ranges["target"], is_edges=True)


def _routed(table: pa.Table, ranges: Array, is_edges: bool) -> Iterator[tuple[int, _Part]]:
    for key, rows in groups(ranges):
        yield key, _Part(is_edges, Rows(table.take(rows)))


def _tables(parts: Iterable[_Part]) -> tuple[pa.Table, pa.Table | None]:
    """Returns the vertices of a range, and its edges if it has any."""
    vertices, edges = list[Rows](), list[Rows]()
    for part in parts:
        (edges if part.is_edges else vertices).append(part.rows)
    return whole_table(vertices), whole_table(edges) if edges else None


def _ranks(names: pa.ChunkedArray, vertices: pa.Table) -> Array:
    return np.asarray(pc.index_in(names, single_chunk(vertices["name"])), np.int64)


def _number_targets(group: tuple[int, Iterable[_Part]]) -> Iterator[Any]:
    """Sorts a range's vertices, and replaces each edge's target by this range and a rank in it."""
    key, (hosts, edges) = group[0], _tables(group[1])
    names = reduced(hosts.append_column("edges", [np.ones(len(hosts), np.int64)]))["name"]
    vertices = reduced(pa.table({"name": names, "hosts": np.ones(len(names), np.int64)}))
    vertices = vertices.sort_by("name")
    yield TaggedOutput("sizes", (key, len(vertices)))
    for batch in in_batches(vertices):
        yield key, _Part(False, batch)
    for batch in in_batches(edges) if edges else ():
        table = batch.table
        targets = {"range": np.full(len(table), key), "rank": _ranks(table["target"], vertices)}
        numbered = pa.table({"source": table["source"], **targets})
        yield from _routed(numbered, np.asarray(table["source_range"]), is_edges=True)


def _first_numbers(sizes: Iterable[tuple[int, int]]) -> Array:
    """Returns the number of the first vertex of each range."""
    by_range = dict(sizes)
    lengths = [by_range.get(key, 0) for key in range(max(by_range, default=0) + 1)]
    return offsets_of(np.array(lengths))


def _number_sources(group: tuple[int, Iterable[_Part]], firsts: Array) -> Iterator[Any]:
    first, (vertices, edges) = firsts[group[0]], _tables(group[1])
    vertices = vertices.sort_by("name")  # a shuffle keeps no order
    count("vertices", len(vertices))
    for batch in in_batches(vertices.add_column(0, "id", [first + np.arange(len(vertices))])):
        yield TaggedOutput("vertices", batch)
    if edges:
        sources = first + _ranks(edges["source"], vertices)
        targets = firsts[np.asarray(edges["range"])] + np.asarray(edges["rank"])
        numbered = pa.table([sources, targets], names=NumberedEdge._fields)
        distinct = numbered.group_by(NumberedEdge._fields, use_threads=False).aggregate([])
        count("edges", len(distinct))
        yield from in_batches(distinct)
