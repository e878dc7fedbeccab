import itertools
import random

import numpy as np
import pytest

from beam_ssj import InputError, TokenSet, lsh_keys
from beam_ssj.join.hashed import Hashed
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.signatures import band_hashes, band_keys, sign
from beam_ssj.text.tokens import Tokens

THEORY = {False: [0.224, 0.477, 0.771, 0.958], True: [0.468, 0.758, 0.942, 0.996]}


def hashed(sets):
    return Hashed.of(Tokens.from_rows([TokenSet(str(n), row) for n, row in enumerate(sets)]))


@pytest.mark.parametrize("shifted", THEORY)
def test_theory(shifted):
    recall = Banding(40, 5, shifted).recall(np.array([0.5, 0.6, 0.7, 0.8]))
    assert recall == pytest.approx(THEORY[shifted], abs=0.0006)


@pytest.mark.parametrize("shifted", THEORY)
@pytest.mark.parametrize("common", [5, 6, 7, 8])
def test_recall_over_seeds_agrees_with_theory_on_fifty_words(shifted, common):
    rng, banding = random.Random(common), Banding(40, 5, shifted)
    unions = [rng.sample([f"word{n}" for n in range(50)], 10) for _ in range(200)]
    own = (10 - common) // 2
    sets = hashed([part for row in unions for part in (row[own:], row[:own] + row[-common:])])
    recalls = []
    for seed in range(400):
        keys = band_hashes(sign(sets.lists, 40, seed), banding)
        recalls.append((keys[::2] == keys[1::2]).any(axis=1).mean())
    standard_error = np.std(recalls) / np.sqrt(len(recalls))
    assert standard_error < 0.004
    assert abs(np.mean(recalls) - banding.recall(common / 10)) < 4 * standard_error


@pytest.mark.parametrize("shifted", THEORY)
def test_the_kernel_gives_the_keys_of_the_plain_function(shifted):
    rng = random.Random(0)
    sets = [[str(rng.random()) for _ in range(size)] for size in range(1, 20)]
    keys = band_keys(sign(hashed(sets).lists, 12, 7), Banding(12, 3, shifted)).to_pylist()
    expected = [lsh_keys(row, 12, 3, seed=7, shifted=shifted) for row in sets]
    assert [keys[row :: len(sets)] for row in range(len(sets))] == expected
    assert len(expected[0]) == (10 if shifted else 4)


def test_stored_keys_never_change():
    assert lsh_keys(["to", "be", "é"], 4, 2) == ["0:264103133-1649860665", "1:1761732631-198630581"]
    assert lsh_keys(["to", "be", "é"], 2, 2, seed=1, compress_keys=True) == [
        "6e7f9f0dbc8ef01cf1ca9ab"
    ]


def test_short_sets_keep_distinct_keys_and_empty_ones_have_none():
    keys = [key for word in range(5000) for key in lsh_keys([str(word)], 4, 2, compress_keys=True)]
    assert len(set(keys)) == len(keys)
    assert set(map(len, keys)) == {23}
    assert lsh_keys([], 4, 2) == []


def test_chosen_settings_reach_the_recall():
    for threshold, recall, shifted in itertools.product([0.02, 0.5, 0.95, 1], [0.5, 0.999], THEORY):
        assert Banding.choose(None, None, shifted, threshold, recall).recall(threshold) >= recall
    assert Banding.choose(None, None) == Banding(96, 6)
    assert str(Banding(11, 11)) == "11 hashes in 1 band of 11 rows"
    assert Banding.choose(None, 5) == Banding(60, 5)
    assert Banding.choose(40, None) == Banding(40, 4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((4, 5), "cannot exceed"),
        ((41, 5), "multiple of"),
        ((0, 5), "whole number"),
        ((10**9, 5), "at most 4096"),
        ((None, 90), "no setting"),
        ((None, None, False, 0.8, 1), "only the exact join"),
    ],
)
def test_impossible_settings_name_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        Banding.choose(*settings)
