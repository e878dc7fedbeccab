"""The plain steps of resolving, and their kernels against the obvious Python."""

import itertools
import math
import random

import numpy as np
import pyarrow as pa
import pytest

from beam_ssj import InputError
from beam_ssj.native.hashing import hash_strings
from beam_ssj.resolve import candidates
from beam_ssj.resolve.columns import Column
from beam_ssj.resolve.comparison import Level, compare
from beam_ssj.resolve.labels import Labels
from beam_ssj.resolve.linkage import link
from beam_ssj.resolve.profile import Profile
from beam_ssj.resolve.tables import arrays, as_column, as_matrix, values_in, with_values


def strings(values):
    return pa.array(values, pa.large_string())


def prepared(rows):
    cells = list(map(strings, zip(*rows, strict=True)))
    profile = Profile([f"column {at}" for at in range(len(cells))], cells, len(rows))
    nodes = hash_strings(strings(map(str, range(len(rows)))))
    own = pa.table({"node": nodes, "source": 0 * nodes, "block": 0 * nodes})
    return with_values(own, profile.values(cells)), profile


def levels(rows, left, right):
    records, profile = prepared(rows)
    compared = compare(records, np.array([left]), np.array([right]), profile)
    return list(map(Level, as_matrix(compared["levels"])[0, :-1]))


def random_rows(count):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdeé", k=rng.randint(1, 6))) for _ in range(40)]
    return [
        [" ".join(rng.choices(words, k=rng.randint(1, 3))) for _ in "abc"] for _ in range(count)
    ]


@pytest.mark.parametrize(
    ("cells", "kind", "value"),
    [
        (["2020-04-03", "3 Apr 2020", "April 3, 2020", "20200403", "2020/4/3"], "date", "20200403"),
        (["24/12/1999", "24.12.99", "1999-12-24"], "date", "19991224"),
        (["12/24/1999", "1999-12-24"], "date", "19991224"),
        (["$1,200.50", "1200.5", " 1200.500 €"], "decimal number", "1200.5"),
        (["007", "7", "+7"], "whole number", "7"),
        (["Zoë  O'Neil", "ZOE O'NEIL."], "text", "zoe o neil"),
    ],
)
def test_the_spellings_of_a_value_become_one(cells, kind, value):
    column = Column.of("any", strings(cells))
    assert (column.kind, set(column.values(strings(cells)).to_pylist())) == (kind, {value})


def test_numbers_and_dates_are_near_by_their_values_and_not_their_digits():
    others = [[f"{price}.25", f"{1900 + price % 120}-06-15"] for price in range(1, 900)]
    rows = [["99.95", "1999-12-31"], ["100.1", "2000-01-01"], ["899.95", "1907-03-04"], *others]
    assert levels(rows, 0, 1) == [Level.VERY_NEAR, Level.VERY_NEAR]
    assert levels(rows, 0, 2) == [Level.DIFFERENT, Level.DIFFERENT]


def test_levels_tell_swaps_gaps_errors_and_how_rare_a_value_is():
    rows = [
        ["ada", "lovelace", "", "marylebone", "st james", "england"],
        ["lovelace", "ada", "poet", "marylebnoe", "StJames", "england"],
        *([word, word, word, word, word, "england"] for word in map(str, range(40))),
    ]
    assert levels(rows, 0, 1) == [
        *[Level.IN_ANOTHER_COLUMN] * 2,
        Level.MISSING,
        Level.VERY_ALIKE,
        Level.EQUAL_AND_RARE,
        Level.EQUAL_AND_COMMON,
    ]


def test_two_models_of_one_product_differ_in_their_numbers():
    rows = [["steel kettle kx200 2 l"], ["steel kettle kx300 2 l"], ["steel kettle kx200 l"]]
    assert levels(rows, 0, 1) == [Level.ALIKE_BUT_FOR_NUMBERS]
    assert levels(rows, 0, 2) == [Level.VERY_ALIKE]


@pytest.mark.parametrize(
    ("one", "other", "is_another"),
    [
        ("john thackeray", "mary thackeray", True),
        ("ltd john thackeray", "mary thackeray", True),
        ("j thackeray", "john thackeray", False),
        ("jhon thackeray", "john thackeray", False),
        ("thackeray ltd", "thackeray group", False),
    ],
)
def test_another_first_name_is_no_error_initial_or_common_word(one, other, is_another):
    rows = [[one], [other], *([f"{letter * 3} ltd"] for letter in "abcdefgh")]
    assert (levels(rows, 0, 1) == [Level.ALIKE_BUT_FOR_A_NAME]) == is_another


def plain_vectors(records):
    def tokens(value):
        grams = [value[at : at + 3] for at in range(max(1, len(value) - 2))]
        return {("word", word) for word in value.split()} | {("gram", gram) for gram in grams}

    rows = zip(*(column.to_pylist() for column in values_in(records)), strict=True)
    sets = [set().union(*map(tokens, row)) for row in rows]

    def weight(token):
        rarity = math.log(500 / sum(token in each for each in sets))
        return rarity * (1.5 if token[0] == "word" else 1)

    return [{token: weight(token) for token in each} for each in sets]


def cosine(one, other):
    product = sum(weight * other.get(token, 0) for token, weight in one.items())
    return product / math.hypot(*one.values()) / math.hypot(*other.values())


def test_cosines_are_those_of_tf_idf_and_sketches_estimate_them():
    records, profile = prepared(random_rows(30))
    vectors, (lefts, rights) = plain_vectors(records), np.triu_indices(30, 1)
    expected = [
        cosine(vectors[left], vectors[right]) for left, right in zip(lefts, rights, strict=True)
    ]
    assert compare(records, lefts, rights, profile)["cosine"].to_pylist() == pytest.approx(
        expected, abs=1e-6
    )

    ours = profile.vectors(values_in(records))
    sketches = candidates.sketches(ours, profile.token_weights(ours))
    angles = np.bitwise_count(sketches[lefts] ^ sketches[rights]).sum(axis=1) * np.pi / 512
    assert np.abs(np.cos(angles) - expected).mean() < 0.07


def test_a_comparison_does_not_depend_on_the_other_pairs_of_its_batch():
    records, profile = prepared(random_rows(12))
    lefts, rights = np.triu_indices(12, 1)
    alone = [
        compare(records.take([left, right]), *np.array([[0], [1]]), profile)
        for left, right in zip(lefts, rights, strict=True)
    ]
    assert pa.concat_tables(alone).equals(compare(records, lefts, rights, profile))


def test_the_search_gives_the_nearest_that_share_a_key_however_keys_are_partitioned():
    rng = np.random.default_rng(1)
    bits = (rng.random((80, 512)) < 0.3) ^ (rng.random(512) < 0.5)
    nodes, keys = np.nonzero(rng.random((80, 6)) < 0.4)
    sketches = as_column(np.packbits(bits, axis=1).view(np.uint64)[nodes])
    entries = pa.table(
        {"key": keys, "node": nodes.astype("u8"), "content": nodes, "sketch": sketches}
    )
    expected = set()
    for one in range(80):
        others = set(nodes[np.isin(keys, keys[nodes == one])]) - {one}
        nearest = sorted(((bits[one] == bits[other]).sum(), other) for other in others)[-20:]
        expected |= {(min(one, other), max(one, other)) for equal, other in nearest if equal >= 294}
    for count in 1, 4:
        parts = (
            candidates.neighbours(entries.filter(keys % count == at), 80) for at in range(count)
        )
        pairs = candidates.nearest_pairs(pa.concat_tables(parts))
        assert set(zip(*arrays(pairs, "left", "right"), strict=True)) == expected


def entities(pairs, labels={}):  # noqa: B006
    lefts, rights = np.array(list(pairs), np.uint64).T
    table = candidates.pairs_of(lefts, rights, lefts < 0)
    table = table.append_column("probability", [list(pairs.values())])
    table = table.append_column("label", [[labels.get(pair, np.nan) for pair in pairs]])
    found = link(table, 0.5, np.unique(list(labels))).group_by("root").aggregate([("node", "list")])
    return sorted(found["node_list"].to_pylist())


def test_one_pair_does_not_join_two_entities():
    pairs = dict.fromkeys(
        [*itertools.combinations([1, 2, 3], 2), *itertools.combinations([4, 5, 6], 2)], 0.9
    )
    assert entities(pairs | {(3, 4): 0.8}) == [[1, 2, 3], [4, 5, 6]]
    assert entities(pairs | dict.fromkeys(itertools.product([1, 2], [4, 5, 6]), 0.6)) == [
        [1, 2, 3, 4, 5, 6]
    ]


def test_a_known_non_match_is_not_joined_through_other_records():
    pairs = dict.fromkeys(itertools.combinations(range(6), 2), 0.99) | {(0, 5): 0.0}
    assert entities(pairs) == [list(range(6))]
    assert not any({0, 5} <= set(each) for each in entities(pairs, {(0, 5): 0}))


def test_labels_that_contradict_each_other_are_refused():
    with pytest.raises(InputError, match="'a' and 'c' differ, but also make them one"):
        Labels([("a", "b", True), ("c", "b", True), ("a", "c", False)], [])
