import numpy as np
import pytest

from beam_ssj.join.measures import Similarity

RATIOS = "jaccard", "cosine", "dice", "containment", "braun_blanquet"
RULES = [(name, t) for name in RATIOS for t in (0.1, 0.55, 0.8, "0.7" + "0" * 30 + "1", 1)]


@pytest.mark.parametrize(("measure", "threshold"), [*RULES, ("overlap", 1), ("overlap", 7)])
def test_a_prefix_leaves_out_one_token_less_than_the_least_overlap(measure, threshold):
    similarity, sizes = Similarity.parse(measure, threshold), range(1, 61)

    def prefix(size, partners):
        needs = [(similarity.required_overlap(*sorted((size, other))), other) for other in partners]
        return max(
            (size - need + 1 for need, other in needs if need <= min(size, other)), default=0
        )

    indexed = [prefix(size, range(size, 2 * size)) for size in sizes]
    assert similarity.index_prefixes(np.arange(61)).tolist() == [0, *indexed]
    probing = [prefix(size, range(1, size + 1)) for size in sizes]
    assert similarity.probe_prefixes(np.arange(61)).tolist() == [0, *probing]
