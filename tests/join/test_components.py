import random
from collections import Counter, defaultdict

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import ClusterMember
from beam_ssj.join import components, nodes
from beam_ssj.join.components import Edges, bridges_of, final_roots, labels_of, partitioned_stars
from beam_ssj.join.nodes import NodeNumbering, from_halves, node_column, nodes_in
from beam_ssj.join.transforms import components as steps
from beam_ssj.steps import partitions, shuffle
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import map_batches


def shuffled(keyed):
    groups = defaultdict(list)
    for key, value in keyed:
        groups[key].append(value)
    return groups.values()


def as_dict(parts):
    return dict(zip(*(end.tolist() for end in Edges.concatenate(parts)), strict=True))


def in_rounds(edges, batch, count):
    """Gives each node's root, and how many labels the last round had."""
    batches = (Edges(*edges[at : at + batch].T) for at in range(0, len(edges), batch))
    stars = shuffled(each for batch in batches for each in partitioned_stars([batch], count))
    labels, centers = {}, []
    for parts in stars:
        found, of_centers = labels_of(parts)
        own, found = as_dict(parts), as_dict([found])
        labels |= {node: found[node] for node in own}
        centers += of_centers.partitioned(count)
    bridges = [each for parts in shuffled(centers) for each in bridges_of(parts)]
    roots = as_dict(each for _, each in final_roots(bridges, count))
    return {node: roots.get(label, label) for node, label in labels.items()}, len(roots)


def random_nodes(rng, count, bits=(64, 64)):
    halves = [[rng.getrandbits(each) for _ in range(count)] for each in bits]
    return from_halves(*np.array(halves, np.uint64))


@pytest.mark.parametrize("seed", range(40))
def test_components_are_those_of_a_plain_union_find(seed, monkeypatch):
    monkeypatch.setattr(components, "_NODES_AT_ONCE", 10)
    rng = random.Random(seed)
    known = random_nodes(
        rng, rng.choice([5, 200]), rng.choice([(64, 64), (2, 64), (64, 1), (4, 4)])
    )
    edges = known[
        [rng.choices(range(len(known)), k=2) for _ in range(rng.choice([1, 60, 120, 600]))]
    ]
    roots, _ = in_rounds(edges, rng.choice([1, 7, 1000]), rng.choice([1, 3, 50]))
    expected = reference.clusters([[f"x{node.hex()}" for node in edge] for edge in edges.tolist()])
    assert {f"x{node.hex()}": f"x{root.hex()}" for node, root in roots.items()} == expected


def test_clusters_whose_nodes_all_match_never_reach_the_last_round():
    known = random_nodes(random.Random(0), 400).reshape(100, 4)
    edges = np.concatenate([known[:, [one, other]] for one in range(4) for other in range(one)])
    roots, labels = in_rounds(edges, 1, 50)
    assert (len(roots), len(set(roots.values())), labels) == (400, 100, 0)


def test_nodes_are_told_apart_by_either_half():
    known = from_halves(np.array([1, 1, 2, 1], np.uint64), np.array([5, 6, 5, 5], np.uint64))
    numbering = NodeNumbering(nodes_in(node_column(known[::-1])[1:]))
    assert numbering.find(known).tolist() == [2, 1, 0, 2]
    others = from_halves(np.array([2, 1, 3], np.uint64), np.array([6, 7, 5], np.uint64))
    assert numbering.find(others).tolist() == [-1, -1, -1]


@pytest.mark.parametrize("shape", ["star", "chain"])
def test_no_step_holds_a_component_that_is_larger_than_its_budget(pipeline, monkeypatch, shape):
    size, batch, budget = 60_000, 2000, 256 << 10  # The component's nodes alone take 960 kB.
    monkeypatch.setattr(partitions, "PARTITION_BYTES", budget)
    monkeypatch.setattr(shuffle, "share_of_cut", lambda *_: 1)
    monkeypatch.setattr(steps, "_PART_BYTES", budget // 2)
    monkeypatch.setattr(steps, "_CLUSTERS_AT_ONCE", batch)
    held = []

    def watch(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *given: held.append(given[0].nbytes) or function(*given)
        )

    watch(nodes, "_halves")  # Whatever numbers, orders or divides nodes calls this.
    watch(components, "_places")

    def pairs(start):
        lefts = np.arange(start, start + batch)
        ends = lefts, np.full(batch, size) if shape == "star" else lefts + 1
        yield Rows(
            pa.table([pa.array(end).cast(pa.large_string()) for end in ends], ["left", "right"])
        )

    def summary(rows):
        return Counter(row[1:] for row in rows.rows(ClusterMember)).items()

    with pipeline:
        found = pipeline | beam.Create(range(0, size, batch)) | map_batches(pairs)
        totals = steps.cluster_members(found) | beam.FlatMap(summary) | beam.CombinePerKey(sum)
        assert_that(totals, equal_to([(("0", size + 1), size + 1)]))
    assert 0 < max(held) <= budget
