import random

import numpy as np
import pytest

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import offsets_of


def hash_lists(lists):
    hashes = np.array([each for one in lists for each in one], np.uint64)
    return HashLists(offsets_of(np.array(list(map(len, lists)), np.int64)), hashes)


def plain(lists):
    return [each.tolist() for each in np.split(lists.hashes, lists.offsets[1:-1])]


@pytest.mark.parametrize("in_place", [False, True])
def test_distinct_keeps_the_first_use_of_each_hash(in_place):
    rng = random.Random(1)
    colliding = [0, 2**64 - 1, *(number << 40 for number in range(1, 20))]
    lists = [rng.choices(colliding, k=size) for size in [0, 1, 2, 3, 50] * 20]
    # These outgrow their first table at different rates.
    for size, kinds in (32_769, 3), (100_000, 40_000), (300_000, 1_000_000):
        lists.append(rng.choices([rng.getrandbits(64) for _ in range(min(size, kinds))], k=size))
    rng.shuffle(lists)
    given = hash_lists(lists)
    assert plain(given.distinct(in_place)) == [list(dict.fromkeys(each)) for each in lists]
    assert (plain(given) == lists) != in_place
