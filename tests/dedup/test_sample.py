"""Every runner must draw the same sample, however it batches, orders or repeats its work."""

import random

import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.dedup import sample
from beam_ssj.dedup.sample import Sampler, cutoff_of
from beam_ssj.join.hash_lists import HashLists

SIZES = np.random.default_rng(0).choice([0, 10, 100, 1000], 2000)
LIMIT = 20_000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_TOKENS", LIMIT)


def draw(sampler, numbers):
    """Each document loads as one token, which is its number."""

    def load(rows):
        return HashLists(np.arange(len(rows) + 1), numbers[rows].astype(np.uint64)), None

    return sampler.draw(pa.array(map(str, numbers), pa.large_string()), SIZES[numbers], load)


def sampled(draws):
    cutoff = cutoff_of(each.histogram for each in draws)
    parts = [part for each in draws for part in each.candidates.below(cutoff)]
    return sorted(number for part in parts for number in part.tokens.hashes.tolist())


def test_the_sample_fills_its_limit_and_favours_short_documents():
    sizes = SIZES[sampled([draw(Sampler(), np.arange(len(SIZES)))])]
    assert 0.8 * LIMIT < (sizes + 20).sum() <= LIMIT
    assert (sizes == 10).sum() > (sizes == 100).sum() > (sizes == 1000).sum()
    assert sizes.all()


def test_a_small_corpus_is_its_own_sample():
    assert sampled([draw(Sampler(), np.arange(30))]) == np.flatnonzero(SIZES[:30]).tolist()


@pytest.mark.parametrize(("batches", "workers"), [(2, 1), (7, 3), (60, 1), (60, 60)])
def test_batches_their_order_and_repeats_change_nothing(batches, workers):
    expected = sampled([draw(Sampler(), np.arange(len(SIZES)))])
    rng, samplers = random.Random(batches), [Sampler() for _ in range(workers)]
    draws = []
    for batch in np.array_split(rng.sample(range(len(SIZES)), len(SIZES)), batches):
        sampler = rng.choice(samplers)
        attempts = [draw(sampler, batch) for _ in range(rng.randint(1, 3))]
        draws.append(attempts[-1])  # A runner keeps the output of one attempt.
    assert sampled(draws) == expected
