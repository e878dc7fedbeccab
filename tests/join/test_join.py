"""The whole algorithm, without Beam, against brute force in plain Python."""

import random
from collections import Counter, defaultdict
from typing import NamedTuple

import pyarrow as pa
import pytest
import reference

from beam_ssj.join import matches as matches_module
from beam_ssj.join import scan as scan_module
from beam_ssj.join import task as join_module
from beam_ssj.join.measures import Similarity
from beam_ssj.join.order import Counts, TokenOrder, add_counts, repeated_tokens
from beam_ssj.join.plan import Histogram, make_plan
from beam_ssj.join.routing import add_sets, route
from beam_ssj.join.selection import best_for_each_left
from beam_ssj.join.sets import Sets
from beam_ssj.join.task import JoinTask
from beam_ssj.native.packing import pack, unpack
from beam_ssj.rows import TokenSet
from beam_ssj.text.tokens import Tokens

RATIOS = ["jaccard", "cosine", "dice", "containment", "braun_blanquet"]
THRESHOLDS = ["0.1", "0.25", "0.5", "0.55", "0.6", "0.6666666666666666", "0.75", "0.8", "0.9", "1"]


class Joined(NamedTuple):
    pairs: list
    matches: list
    tasks: list
    task_tokens: list

    def total(self, counter):
        return sum(getattr(task, counter) for task in self.tasks)


def join(sides, similarity, shards=1, batch=1000, limit=10**6, tokens=10**9, brute=False):
    encoded = [
        (side, *Sets.encode(Tokens.from_rows([TokenSet(*r) for r in rows[at : at + batch]]), True))
        for side, rows in enumerate(sides)
        for at in range(0, len(rows), batch)
    ]
    totals = add_counts(Counts(sets.hashes, counts) for _, sets, counts in encoded)
    order = TokenOrder([repeated_tokens(totals, limit, 1)], limit)
    indexed, histogram = None if brute else similarity, Histogram()
    entering = [
        (side, add_sets(sets if brute else order.sort(sets)[0], side, indexed, histogram))
        for side, sets, _ in encoded
    ]
    plan = make_plan(unpack(pack(histogram)), len(sides) == 2, shards, tokens)
    routed = defaultdict(list)
    for side, sets in entering:
        for task, block in route(sets, side, indexed, plan):
            routed[task].append(unpack(pack(block)))
    tasks = [JoinTask(blocks, similarity, brute) for blocks in routed.values()]
    found = [matches for task in tasks for matches in task.matches()]
    pairs = [
        reference.without_score(tuple(row.values()))
        for matches in found
        for part, first, stop in matches.cut()
        for row in unpack(pack(part)).pairs(first, stop, similarity, len(sides) == 2).to_pylist()
    ]
    held = [sum(len(block.sets.codes) for block in blocks) for blocks in routed.values()]
    return Joined(sorted(pairs), found, tasks, held)


@pytest.mark.parametrize("seed", range(150))
def test_pairs_and_counters_do_not_depend_on_how_the_work_is_cut(seed, monkeypatch):
    rng = random.Random(seed)
    measure = [*RATIOS, "overlap"][seed % 6]
    threshold = rng.choice("1235") if measure == "overlap" else rng.choice(THRESHOLDS)
    similarity = Similarity.parse(measure, threshold)
    shape = rng.choice([(70, 30, 12), (70, 8, 6), (30, 400, 300)])
    sides = [reference.random_sets(seed, *shape)]
    if rng.random() < 0.4:
        sides.append([*reference.random_sets(-seed, *shape, "right"), ("copy", sides[0][0][1])])
    expected = reference.pairs(*sides, measure=measure, threshold=threshold)
    limit = rng.choice([3, 10**6])
    whole = join(sides, similarity, limit=limit)

    monkeypatch.setattr(scan_module, "_SCAN_BUDGET", rng.choice([50, 1000]))
    monkeypatch.setattr(join_module, "_MATCHES_AT_ONCE", 60)
    monkeypatch.setattr(matches_module, "PAIRS_AT_ONCE", rng.choice([7, 100]))
    cuts = rng.choice([2, 3, 7, 40]), rng.choice([9, 33]), limit, rng.choice([900, 10**9])
    cut, brute = join(sides, similarity, *cuts), join(sides, similarity, *cuts, brute=True)

    assert whole.pairs == cut.pairs == brute.pairs == expected
    assert whole.total("index_pairs") == cut.total("index_pairs") >= cut.total("comparisons")
    assert whole.total("comparisons") == cut.total("comparisons") >= len(expected)
    n, *others = [sum(bool(row) for _, row in side) for side in sides]
    assert brute.total("comparisons") == (n * others[0] if others else n * (n - 1) // 2)


@pytest.mark.parametrize("measure", RATIOS)
@pytest.mark.parametrize("threshold", ["0.6666666666666666", "0.6666666666666667"])
def test_long_thresholds_are_exact_on_sets_of_thousands(measure, threshold):
    shifts = [0, 599, 600, 601, 999, 1000, 1001]  # 600 and 1000 give exactly 2/3
    rows = [(str(shift), [str(n) for n in range(shift, shift + 3000)]) for shift in shifts]
    expected = reference.pairs(rows, None, measure, threshold)
    on_threshold = ("0", "600" if measure == "jaccard" else "1000")
    assert (on_threshold in [pair[:2] for pair in expected]) == threshold.endswith("6")
    assert join([rows], Similarity.parse(measure, threshold), shards=3).pairs == expected


@pytest.mark.parametrize("seed", range(12))
def test_the_first_pairs_of_each_match_hold_the_best_of_all_pairs(seed, monkeypatch):
    monkeypatch.setattr(matches_module, "PAIRS_AT_ONCE", 40)
    similarity, count, two_sided = Similarity.parse("jaccard", 0.5), 1 + seed % 3, seed % 2 == 1
    sides = [reference.random_sets(seed + side, 90, 4, 4) for side in range(1 + two_sided)]
    found = join(sides, similarity, shards=3, batch=30).matches
    every = pa.concat_tables(
        part.pairs(first, stop, similarity, two_sided)
        for matches in found
        for part, first, stop in matches.cut()
    )
    first = pa.concat_tables(t for m in found for t in m.first_pairs(count, similarity, two_sided))
    assert best_for_each_left(first, count) == best_for_each_left(every, count)
    assert len(first) < len(every)


def test_55_of_100_meets_the_float_055():
    rows = [("a", list(map(str, range(100)))), ("b", list(map(str, range(55))))]
    assert join([rows], Similarity.parse("jaccard", 0.55)).pairs == [("a", "b", 55, 100, 55)]


def test_index_pairs_is_what_a_plain_inverted_index_compares():
    rows = reference.random_sets(1, 300)
    counts = Counter(token for _, row in rows for token in row)
    lists = Counter()
    for _, row in rows:
        ordered = sorted(set(row), key=lambda token: (counts[token], token))
        lists.update(ordered[: len(ordered) - -(-4 * len(ordered) // 5) + 1])
    joined = join([rows], Similarity.parse("jaccard", 0.8), shards=9, batch=70)
    assert joined.total("index_pairs") == sum(n * (n - 1) // 2 for n in lists.values())


def one_token_in_every_prefix(count):
    """Repeats make the other tokens commoner than the one that every set has."""
    rng = random.Random(0)
    common = [f"common{number}" for number in range(40)]
    return [(str(n), ["hot", *rng.sample(common, 6) * 8]) for n in range(count)]


@pytest.mark.parametrize("shards", [8, 32])
def test_a_token_in_every_prefix_leaves_no_task_with_twice_the_mean_work(shards):
    joined = join([one_token_in_every_prefix(8000)], Similarity.parse("jaccard", 0.9), shards)
    assert joined.total("index_pairs") == 8000 * 7999 // 2
    work = [task.work for task in joined.tasks]
    assert len(work) >= shards
    assert max(work) < 2 * sum(work) / len(work)


@pytest.mark.parametrize("brute", [False, True])
def test_no_task_holds_much_more_than_its_limit(brute):
    rows = one_token_in_every_prefix(5000)
    joined = join([rows], Similarity.parse("jaccard", 0.9), tokens=9000, brute=brute)
    assert max(joined.task_tokens) < 1.2 * 9000


def test_identical_sets_are_scanned_once():
    rows = [(str(n), ["a", "b", "c"]) for n in range(600)]
    joined = join([rows], Similarity.parse("jaccard", 0.8), shards=4, batch=100)
    assert len(joined.pairs) == joined.total("comparisons") == 600 * 599 // 2
    assert joined.total("work") < 600 * 599 // 2


def test_a_list_that_every_set_probes_and_none_is_indexed_in_is_shared_out_evenly():
    rows = [(str(n), ["hot", *(f"{n % m}/{m}" for m in (701, 709, 719))]) for n in range(20000)]
    work = [task.work for task in join([rows], Similarity.parse("containment", 0.8), 64).tasks]
    assert len(work) > 20
    assert max(work) < 2 * sum(work) / len(work)
