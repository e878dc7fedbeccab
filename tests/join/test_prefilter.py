"""The join of long shingles from a sample of each set, without Beam, against brute force."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest
import reference

from beam_ssj import TokenSet
from beam_ssj.join import prefilter, routing, scan, task
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import Histogram, make_plan
from beam_ssj.join.prefilter import sample_probes, sample_share
from beam_ssj.join.probes import (
    WHOLE_HASH,
    HashTallies,
    PendingSets,
    ProbeRequest,
    keyed_sets,
    partition_requests,
    responses_by_buffer,
)
from beam_ssj.join.size_ranges import SizeRanges
from beam_ssj.native.hashing import hash_strings
from beam_ssj.text.tokens import Tokens

MEASURES = ["jaccard", "cosine", "dice", "braun_blanquet"]


def pages(seed, name="", count=60):
    """Near-copies of a few bodies, under shared boilerplate. Many are too short for a sample."""
    rng = random.Random(seed)
    plates = [[f"plate{p}-{n}" for n in range(size)] for p, size in enumerate([0, 0, 3, 12, 60])]
    bodies = [[f"body{b}-{n}" for n in range(size)] for b, size in enumerate([1, 2, 5, 9, 30, 90])]
    rows = []
    for number in range(count):
        loss, own = rng.choice([0, 0, 0.05, 0.2]), rng.choice([0, 0, 0, 1, 2, 8, 50])
        tokens = [each for each in rng.choice(plates) + rng.choice(bodies) if rng.random() >= loss]
        tokens += [f"{name}{number}-{n}" for n in range(own)]
        rows.append((f"{name}{number}", tokens or ["word"]))
    return rows


def probed(rows, side, buffer, similarity, share):
    tokens = Tokens.from_rows([TokenSet(*row) for row in rows])
    ((sets, hashes, classes, surplus),) = sample_probes(similarity, share, tokens)
    members = hash_strings(sets.ids)
    pending = PendingSets(members, hashes.sizes, surplus, sets.lists.sizes, sets.lists.sums())
    return sets, pending, ProbeRequest(members, classes, hashes, side, buffer)


def answers_to(requests, partitions, two_sided):
    by_partition, responses = defaultdict(list), defaultdict(list)
    for partition, part in partition_requests(requests, partitions):
        by_partition[partition].append(part)
    first, *others = (HashTallies(parts, two_sided).responses() for parts in by_partition.values())
    for pool in filter(None, ([first], others)):
        for buffer, response in responses_by_buffer(pool):
            responses[buffer].append(response)
    return responses


def tasks_of(sides, similarity, share, shards, most_tokens=10**9):
    batches = [
        probed(rows[at : at + 17], side, 2 * at, similarity, share)
        for side, rows in enumerate(sides)
        for at in range(0, len(rows), 17)
    ]
    responses = answers_to([request for *_, request in batches], 3, len(sides) == 2)
    histogram, entering, routed = Histogram(), [], defaultdict(list)
    for sets, pending, request in batches:
        keyed = keyed_sets(sets, pending.keys(responses[request.buffer | request.side]))
        entering.append((request.side, routing.add_sets(keyed, request.side, None, histogram)))
    plan = make_plan(histogram, len(sides) == 2, shards, most_tokens, similarity.bound().size_ratio)
    for side, sets in entering:
        for number, block in routing.route(sets, side, None, plan) if len(sets) else ():
            routed[number].append(block)
    return plan, list(routed.values()), sum(len(sets) for _, sets in entering)


def join(sides, similarity, share, shards=1, spanning=False):
    _, routed, entering = tasks_of(sides, similarity, share, shards)
    tasks = [task.JoinTask(blocks, similarity, False, spanning) for blocks in routed]
    pairs = [
        reference.without_score(tuple(row.values()))
        for each in tasks
        for matches in each.matches()
        for part, first, stop in matches.cut()
        for row in part.pairs(first, stop, similarity, len(sides) == 2).to_pylist()
    ]
    return sorted(pairs), entering, sum(each.comparisons for each in tasks)


@pytest.mark.parametrize("seed", range(100))
def test_the_pairs_are_those_of_brute_force(seed, monkeypatch):
    rng = random.Random(seed)
    measure, threshold = MEASURES[seed % 4], rng.choice(["0.5", "0.7", "0.8", "0.9", "1"])
    sides = [pages(seed), pages(-seed, "right")][: rng.choice([1, 1, 2])]
    similarity, share = Similarity.parse(measure, threshold), rng.choice([0.01, 0.1, 0.32, 0.9])
    monkeypatch.setattr(task, "_CROWDED", rng.choice([1, 6, 1000]))
    monkeypatch.setattr(scan, "_SCAN_BUDGET", rng.choice([50, 1 << 22]))
    expected, shards = (
        reference.pairs(*sides, measure=measure, threshold=threshold),
        rng.choice([1, 3, 9]),
    )
    assert join(sides, similarity, share, shards)[0] == expected
    if len(sides) == 1:
        forest = join(sides, similarity, share, shards, spanning=True)[0]
        assert set(forest) <= set(expected)
        assert reference.clusters(forest) == reference.clusters(expected)


@pytest.mark.parametrize("seed", range(10))
def test_tokens_that_share_a_short_hash_lose_no_pair(seed, monkeypatch):
    def colliding(hashes, short):
        short["low"], short["high"] = hashes & 63, hashes << 10

    monkeypatch.setattr(prefilter.kernels, "shorten", colliding)
    sides = [pages(seed), pages(-seed, "right")][: 1 + seed % 2]
    expected = reference.pairs(*sides, measure="jaccard", threshold="0.7")
    assert join(sides, Similarity.parse("jaccard", "0.7"), 0.32, 3)[0] == expected


def drafts(sizes, name=""):
    """For each size, a text and its first 90%, 80%, 64% and 50%, which overlap in many ways."""
    return [
        (f"{name}{number}-{share}", [f"{number}-{n}" for n in range(size * share // 100)])
        for number, size in enumerate(sizes)
        for share in (100, 90, 80, 64, 50)
    ]


def tokens_in(blocks):
    return sum(len(block.sets.contents.hashes) for block in blocks)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("two_sided", [False, True])
def test_tasks_by_size_lose_no_pair_at_the_edge_of_a_range(measure, two_sided, monkeypatch):
    sizes = [10, 25, 50, 75, 100, 150, 200, 250, 300, 400, 500, 700, 1000] + [100, 50] * 5
    sides, similarity = (
        [drafts(sizes), drafts(sizes, "r")][: 1 + two_sided],
        Similarity.parse(measure, "0.8"),
    )
    least = np.array([1, 40, 41, 80, 100, 101, 250, 640])
    ranges = SizeRanges(least, similarity.bound().size_ratio)
    monkeypatch.setattr("beam_ssj.join.plan.even_ranges", lambda *_: (ranges, 1))
    assert tasks_of(sides, similarity, 0.9, 3)[0].size_ranges is ranges
    found = join(sides, similarity, 0.9, 3)[0]
    assert found == reference.pairs(*sides, measure=measure, threshold="0.8")


@pytest.mark.parametrize(("shards", "most_tokens"), [(3, 10**9), (1, 20_000)])
def test_sets_of_many_sizes_are_copied_little(shards, most_tokens):
    rows = drafts([int(20 * 1.05**step) for step in range(80)])
    plan, tasks, _ = tasks_of([rows], Similarity.parse("jaccard", 0.8), 0.32, shards, most_tokens)
    tokens = list(map(tokens_in, tasks))
    assert plan.size_ranges and len(tasks) >= 3
    assert sum(tokens) < 1.7 * sum(len(each) for _, each in rows)
    assert max(tokens) <= min(most_tokens, sum(tokens) / 2)


def test_sets_of_one_size_are_divided_by_their_tokens():
    rows = [(str(row), [f"{row // 2}-{n}" for n in range(100)]) for row in range(60)]
    plan, tasks, _ = tasks_of([rows], Similarity.parse("jaccard", 0.8), 0.32, 3)
    assert not plan.size_ranges and len(tasks) >= 3


def test_a_shared_licence_keeps_no_document_in_the_join():
    licence = [f"licence{n}" for n in range(100)]
    rows = [(str(row), licence + [f"{row}-{n}" for n in range(800)]) for row in range(30)]
    rows.append(("copy", rows[0][1][:-5]))
    pairs, entering, _ = join([rows], Similarity.parse("jaccard", 0.8), 0.32)
    assert ([pair[:2] for pair in pairs], entering) == ([("0", "copy")], 2)


@pytest.mark.parametrize("crowded", [10, 1000])
def test_pages_of_one_template_are_not_all_compared_for_a_forest(crowded, monkeypatch):
    monkeypatch.setattr(task, "_CROWDED", crowded)
    rows = [(str(row), [f"own{row}", *map(str, range(100))]) for row in range(300)]
    pairs, _, comparisons = join([rows], Similarity.parse("jaccard", 0.8), 0.32, spanning=True)
    assert reference.clusters(pairs) == {key: "0" for key, _ in rows}
    assert comparisons < 3 * 300


def test_a_forest_over_one_template_scans_a_few_postings_for_each(monkeypatch):
    """Each lane sees only some of the probes, and must still connect all that came before."""
    scans, start = [], scan.Scan.__init__
    monkeypatch.setattr(
        scan.Scan, "__init__", lambda *given: (start(*given), scans.append(given[0]))[0]
    )
    monkeypatch.setattr(scan, "_SCAN_BUDGET", 1000)
    monkeypatch.setenv("BEAM_SSJ_THREADS", "4")
    rng, rows = random.Random(0), []
    for page in range(3000):
        changed = range(first := rng.randrange(146), first + 5)
        rows.append((str(page), [f"{page}-{n}" if n in changed else str(n) for n in range(150)]))
    join([rows], Similarity.parse("jaccard", 0.8), 0.32, spanning=True)
    assert 0 < sum(each.scanned for each in scans) < 400 * len(rows)


def test_an_answer_that_is_missing_is_an_error():
    _, pending, request = probed(pages(1), 0, 0, Similarity.parse("jaccard", 0.8), 0.32)
    responses = answers_to([request], 3, False)[0]
    assert np.any(pending.keys(responses).sizes)
    with pytest.raises(RuntimeError, match="computed again"):
        pending.keys(responses[1:])


def test_measures_with_long_prefixes_are_not_sampled():
    rules = ("containment", 0.9), ("overlap", 5), ("jaccard", 0.4)
    assert [sample_share(Similarity.parse(*rule)) for rule in rules] == [None] * 3


@pytest.mark.parametrize("kinds", [5, 3000, 10**6])
def test_exactly_the_probes_whose_hash_another_set_has_get_a_key(kinds):
    rng = np.random.default_rng(kinds)
    known = rng.integers(0, 2**64, kinds, np.uint64)
    lists = [np.unique(rng.choice(known, rng.integers(30))) for _ in range(300)]
    offsets, hashes = np.cumsum([0, *map(len, lists)]), np.concatenate(lists)
    members, classes = np.arange(300, dtype=np.uint64), np.zeros(300, np.uint8)
    request = ProbeRequest(members, classes, HashLists(offsets, hashes.view(WHOLE_HASH)), 0, 0)
    ((_, part),) = partition_requests([request], 1)
    tallies, counts = HashTallies([part], False), Counter(hashes.tolist())
    assert sorted(tallies.sizes().tolist()) == sorted(counts.values())
    shared = {row: sum(counts[each] > 1 for each in own.tolist()) for row, own in enumerate(lists)}
    answer = tallies.responses()
    keys = dict(zip(answer.members.tolist(), answer.keys.sizes.tolist(), strict=True))
    assert keys == {row: count for row, count in shared.items() if count}
