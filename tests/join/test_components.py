import random
from collections import defaultdict

import numpy as np
import pytest
import reference

from beam_ssj.join import components
from beam_ssj.join.components import Edges, final_roots, forest_of, partitioned_stars


@pytest.mark.parametrize("seed", range(40))
def test_components_are_those_of_a_plain_union_find(seed, monkeypatch):
    monkeypatch.setattr(components, "_CONTRACT_EVERY", 10)
    rng = random.Random(seed)
    nodes = [rng.getrandbits(64) for _ in range(rng.choice([5, 200]))]
    edges = [rng.choices(nodes, k=2) for _ in range(rng.choice([1, 60, 120, 600]))]
    batch, partitions = rng.choice([1, 7, 1000]), rng.choice([1, 3, 50])
    shuffled = defaultdict(list)
    for start in range(0, len(edges), batch):
        ends = np.array(edges[start : start + batch], np.uint64).T
        for key, part in partitioned_stars([Edges(*ends)], partitions):
            shuffled[key].append(part)
    forests = [forest for parts in shuffled.values() for forest in forest_of(parts, partitions)]
    found = [
        (str(node), str(root))
        for _, stars in final_roots(forests)
        for node, root in zip(*stars, strict=True)
    ]
    assert sorted(found) == sorted(reference.clusters([map(str, edge) for edge in edges]).items())
