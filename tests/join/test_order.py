import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.join.order import Counts, TokenOrder, commonest
from beam_ssj.join.sets import Sets


@pytest.mark.parametrize("spread", [300, 2**64])
def test_ties_go_by_the_whole_hash_whatever_the_batch(spread):
    rng = np.random.default_rng(1)
    hashes = rng.permutation(np.unique(rng.integers(0, spread, 200, np.uint64)))
    codes, listed = np.arange(len(hashes), dtype=np.uint32), np.ones(len(hashes), bool)
    sets = Sets(pa.array(["a"]), np.array([0, len(codes)]), codes, hashes, listed)
    nothing_counted = Counts(hashes[:0], np.zeros(0, int))
    ordered, _ = TokenOrder([nothing_counted], 10).sort(sets)
    assert hashes[ordered.codes].tolist() == sorted(hashes.tolist())


@pytest.mark.parametrize("limit", [1, 2, 50, 199, 200])
def test_the_commonest_tokens_are_those_of_a_full_sort(limit):
    rng = np.random.default_rng(2)
    table = Counts(rng.integers(0, 2**64, 200, np.uint64), rng.integers(0, 5, 200))
    ranked = sorted(zip(-table.counts, table.hashes, strict=True))
    kept = commonest(table, limit)
    assert sorted(zip(-kept.counts, kept.hashes, strict=True)) == ranked[:limit]
