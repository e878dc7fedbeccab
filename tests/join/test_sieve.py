import random
from collections import Counter

import numpy as np
import pytest
import reference

from beam_ssj import TokenSet
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.sieve import LoneTokens, Sifted, lone_tokens, sample_share
from beam_ssj.native.arrays import narrowed
from beam_ssj.text.tokens import Tokens

EVERY_TOKEN = 1 - 1e-12


def remaining(rows, similarity, share, partitions=3, batch_size=7):
    batches, samples = [], {}
    for start in range(0, len(rows), batch_size):
        sets = [TokenSet(*row) for row in rows[start : start + batch_size]]
        batch = Hashed.of(Tokens.from_rows(sets))
        sifted = Sifted(batch.lists.sums(), narrowed(batch.lists.sizes))
        batches.append((batch.ids.to_pylist(), sifted))
        for partition, sample in sifted.samples(batch.lists, 0, share, partitions):
            samples.setdefault(partition, []).append(sample)
    lone = LoneTokens([tally for part in samples.values() for _, tally in lone_tokens(part)])
    return {ids[row] for ids, sifted in batches for row in lone.remaining(sifted, similarity)}


def with_lone_tokens(seed):
    rng = random.Random(seed)
    return [
        (key, row + [f"{key}-{n}" for n in range(rng.choice([0, 0, 1, 2, 3, 8]))])
        for key, row in reference.random_sets(seed, count=250, longest=25)
    ]


@pytest.mark.parametrize("measure", ["jaccard", "cosine", "dice", "braun_blanquet"])
@pytest.mark.parametrize("threshold", [0.75, 0.9, 1])
@pytest.mark.parametrize("share", [0.3, EVERY_TOKEN])
def test_every_set_that_has_a_match_remains(measure, threshold, share):
    rows = with_lone_tokens(1)
    matched = {key for pair in reference.pairs(rows, None, measure, threshold) for key in pair[:2]}
    assert set() < matched <= remaining(rows, Similarity.parse(measure, threshold), share)


def test_a_full_sample_finds_the_lone_tokens_of_plain_python():
    rows, similarity = with_lone_tokens(9), Similarity.parse("jaccard", 0.8)
    counts = Counter(token for _, row in rows for token in row)
    expected = {
        key
        for key, row in rows
        if sum(counts[token] == 1 for token in row)
        < similarity.probe_prefixes(np.array([len(row)]))
    }
    assert remaining(rows, similarity, EVERY_TOKEN) == expected


@pytest.mark.parametrize(("lone", "expected"), [(20, {"part", "whole"}), (21, {"part"})])
def test_a_pair_exactly_at_the_threshold_remains(lone, expected):
    tokens = [f"t{number}" for number in range(100)]
    rows = [("whole", tokens), ("part", tokens[lone:])]
    assert remaining(rows, Similarity.parse("jaccard", 0.8), EVERY_TOKEN) == expected


def test_measures_with_long_prefixes_have_no_sieve():
    rules = ("containment", 0.9), ("overlap", 5), ("jaccard", 0.4)
    assert [sample_share(Similarity.parse(*rule)) for rule in rules] == [None] * 3
