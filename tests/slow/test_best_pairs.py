"""`join --top_k` and `--one_to_one` against all pairs."""

import math
from collections import Counter
from fractions import Fraction

import pytest
import reference

from beam_ssj.join import scan, task
from beam_ssj.join.measures import MEASURES

SCORES = {
    "jaccard": lambda common, a, b: Fraction(common, a + b - common),
    "cosine": lambda common, a, b: Fraction(common**2, a * b),
    "dice": lambda common, a, b: Fraction(common, a + b),
    "containment": lambda common, a, b: Fraction(common, min(a, b)),
    "braun_blanquet": lambda common, a, b: Fraction(common, max(a, b)),
    "overlap": lambda common, a, b: common,
}


def joined(run, folder, sides, measure, threshold, *flags):
    """The outcome, its pairs, and all the pairs, best first."""
    for flag, rows in zip(("input", "right"), sides, strict=False):
        (folder / flag).write_text("".join(f"{key}:{' '.join(row)}\n" for key, row in rows))
        flags += f"--{flag}", flag
    settings = "--format", "keyed", "--measure", measure
    settings += ("--threshold", threshold) if threshold else ()
    threshold = threshold or (1 if measure == "overlap" else 0.001)
    outcome = run(*flags, *settings, "--output", "-")
    pairs = reference.pairs(*sides, measure=measure, threshold=threshold)
    pairs.sort(key=lambda pair: (-SCORES[measure](*pair[2:]), *map(reference.id_key, pair[:2])))
    return outcome, sorted((a, b, *map(int, sizes)) for a, b, _, *sizes in outcome.rows), pairs


def best(pairs, count):
    seen = Counter()
    return sorted(pair for pair in pairs if (seen.update(pair[:1]), seen[pair[0]])[1] <= count)


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize(("seed", "measure"), list(enumerate(MEASURES)))
def test_top_k_prunes_and_loses_nothing(run, folder, seed, measure, sides):
    tables = [reference.random_sets(seed + side, 150, 150, 25) for side in range(sides)]
    threshold, flags = 1 if measure == "overlap" else 0.1, ("--top_k", 3, "--num_shards", seed + 1)
    outcome, found, pairs = joined(run, folder, tables, measure, threshold, *flags)
    assert found == best(pairs, 3)
    assert outcome.counters["pairs"] < len(pairs) / 2


@pytest.mark.parametrize("cost", [0, 3, math.inf])
def test_a_scan_may_give_way_to_a_search_at_any_point(run, folder, monkeypatch, cost):
    monkeypatch.setattr(task, "_POSTINGS_PER_MATCH", cost)
    monkeypatch.setattr(task, "_MATCHES_AT_ONCE", 20)
    monkeypatch.setattr(scan, "_SCAN_BUDGET", 100)
    tables = [reference.random_sets(9, 400, 2000, 12)]
    _, found, pairs = joined(run, folder, tables, "jaccard", 0.6, "--top_k", 2)
    assert found == best(pairs, 2)


@pytest.mark.parametrize("seed", range(3))
def test_one_to_one_among_copies_and_ties(run, folder, seed):
    tables = [reference.random_sets(seed + side, 150, 8, 4) for side in (0, 9)]
    _, found, pairs = joined(run, folder, tables, "jaccard", 0.3, "--one_to_one")
    chosen = {}
    for pair in pairs:
        if pair[0] not in chosen and all(pair[1] != other[1] for other in chosen.values()):
            chosen[pair[0]] = pair
    assert found == sorted(chosen.values())


def test_one_to_one_is_linear_in_copies(run, folder):
    (folder / "same.txt").write_text("the same line\n" * 20_000)
    outcome = run("--input", "same.txt", "--right", "same.txt", "--one_to_one", "--output", "-")
    assert [row[:2] for row in outcome.rows] == [[str(n)] * 2 for n in range(1, 20_001)]
    assert outcome.distributions["shuffled_bytes"]["sum"] < 20_000 * 1000


@pytest.mark.parametrize("measure", MEASURES)
def test_top_k_without_a_threshold_chooses_among_all_pairs(run, folder, measure):
    tables = [reference.random_sets(side, 150, 150, 25) for side in range(2)]
    _, found, pairs = joined(run, folder, tables, measure, None, "--top_k", 3)
    assert found == best(pairs, 3)
