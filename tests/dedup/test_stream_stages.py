"""The stages of a stream without Beam, which allows many more cases than a runner does."""

import pickle
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from duplicate_oracle import Oracle, licensed_texts, shingled
from stream_oracle import Post, arrivals, decided, random_posts

from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.stream.decision import Decision
from beam_ssj.dedup.stream.events import Matcher, TimedText, events_of
from beam_ssj.dedup.stream.release import Decided, OnTime, Release, WaitingRow
from beam_ssj.dedup.stream.search import Partitioning, Search
from beam_ssj.join.measures import Similarity
from beam_ssj.text.tokenizer import Tokenizer


class Stages:
    """Plays the runner: it hands on messages, and fires timers behind a watermark."""

    def __init__(self, rule, within, shards=3, ngram=1):
        self.rule, self.tokenizer = rule, Tokenizer("symbols", ngram)
        self.matcher = Matcher(rule.similarity, int(within * 1e6))
        self.partitioning = Partitioning(shards, self.matcher.within)
        self.stages = {"decide": Decision(self.matcher), "release": Release()}
        self.timers, self.kept, self.removed, self.comparisons = set(), [], [], 0

    def add(self, posts):
        texts = [TimedText.of(int(p.time * 1e6), p.tenant, p.id, p.body) for p in posts]
        for text, post in zip(texts, posts, strict=True):
            self._send("release", [WaitingRow(text.key, post.id, pickle.dumps(post))])
            self._send("release", [OnTime(text.key)])
        events = events_of(texts, self.tokenizer, self.rule)
        for partition, routed in self.partitioning.route(events).items():
            self.stages.setdefault(partition, Search(self.matcher, partition))
            self._send(partition, routed)

    def advance(self, watermark):
        limit = float("inf") if watermark is None else watermark * 1e6
        while due := [timer for timer in self.timers if timer[0] < limit]:
            for timer in sorted(due, key=lambda timer: (timer[0], timer[1] == "release")):
                self.timers.remove(timer)
                self._handle(timer[1], self.stages[timer[1]].advance(timer[0]))

    def remembered(self):
        return sum(map(len, self.stages.values()))

    def _send(self, name, message):
        self._handle(name, self.stages[name].receive(message))

    def _handle(self, name, reaction):
        self.timers |= {(time, name) for time in reaction.timers}
        self.comparisons += reaction.comparisons
        for time, output in reaction.outputs:
            if name == "decide":
                self._send("release", [output])
            elif name != "release":
                self._send("decide", output)
            elif output.payload:
                self.kept.append(pickle.loads(output.payload))
            else:
                self.removed.append((time / 1e6, output.id, output.kept_id))

    def run(self, steps):
        for posts, watermark in steps:
            self.add(posts)
            self.advance(watermark)
            self.stages = pickle.loads(pickle.dumps(self.stages))  # as a snapshot does
        assert self.remembered() == 0
        return sorted(self.kept), sorted(self.removed)


JACCARD = Rule(Similarity.parse("jaccard", 0.8))


@pytest.mark.parametrize(
    ("measure", "threshold"),
    [
        ("jaccard", 0.8),
        ("jaccard", 0.5),
        ("jaccard", 1),
        ("cosine", 0.75),
        ("dice", 0.8),
        ("containment", 0.9),
        ("braun_blanquet", 0.7),
        ("overlap", 4),
    ],
)
def test_any_order_of_arrival_gives_the_oracles_rows(measure, threshold):
    rule, oracle = Rule(Similarity.parse(measure, threshold)), Oracle([], measure, threshold)
    for seed in range(10):
        posts, within = random_posts(seed), [0, 0.25, 3, 9, 100][seed % 5]
        found = Stages(rule, within, shards=1 + seed % 4).run(arrivals(posts, seed, steps=8))
        assert found == decided(posts, within, oracle), seed


def test_boilerplate_makes_no_duplicates():
    texts = licensed_texts(1)
    oracle = Oracle(list(shingled(texts).values()), least_clusters=20)
    shingles = pa.array(sorted(oracle.boilerplate), pa.large_string())
    (tokens,) = Tokenizer("symbols", 5).tokenize(shingles, shingles)
    rule = Rule(JACCARD.similarity, np.unique(tokens.short_hashes()))
    posts = [Post(float(time), key, "", text) for time, (key, text) in enumerate(texts)]
    expected = decided(posts, 40, oracle, ngram=5)
    assert expected != decided(posts, 40, ngram=5)
    assert Stages(rule, 40, ngram=5).run(arrivals(posts, 0)) == expected


@pytest.mark.parametrize("order", ["forward", "backward", "shuffled"])
def test_a_burst_does_not_cost_its_square(order):
    story = [f"w{number}" for number in range(60)]
    # Two bursts, of which each shares much with the other, but too little.
    posts = [
        Post(number / 100, str(number), "", " ".join([*story[number % 2 * 20 :], f"x{number}"]))
        for number in range(1000)
    ]
    if order == "shuffled":
        random.Random(0).shuffle(posts)
    stages = Stages(JACCARD, 600)
    kept, _ = stages.run([(posts[::-1] if order == "backward" else posts, None)])
    assert [post.id for post in kept] == ["0", "1"]
    assert stages.comparisons < 15 * len(posts)


def test_a_row_that_is_near_a_large_burst_is_still_decided_exactly():
    story = [f"w{number}" for number in range(60)]
    bodies = [[*story, f"x{number}"] for number in range(250)] + [story[20:], story[21:]]
    posts = [Post(float(n), str(n), "", " ".join(body)) for n, body in enumerate(bodies)]
    kept, removed = Stages(JACCARD, 600).run([(posts, None)])
    assert ([post.id for post in kept], removed[-1]) == (["0", "250"], (251, "251", "250"))


def test_a_row_that_comes_after_its_decision_waits_for_no_timer():
    release, key = Release(), (5, 1)
    assert not release.receive(Decided([OnTime(key), OnTime(key)])).outputs
    assert not release.receive([WaitingRow(key, "a", b"2")]).outputs
    outputs = release.receive([WaitingRow(key, "a", b"1")]).outputs
    assert [(row.payload, row.kept_id) for _, row in outputs] == [(b"1", None), (None, "a")]


def test_memory_follows_the_horizon():
    stages, sizes = Stages(JACCARD, 10, shards=4), []
    for second in range(200):
        bodies = [" ".join(f"w{second}x{n // 2}y{k}" for k in range(30)) for n in range(4)]
        stages.add([Post(second, f"{second}-{n}", "", body) for n, body in enumerate(bodies)])
        stages.advance(second + 1)
        sizes.append(stages.remembered())
    assert len(stages.removed) == 400
    assert max(sizes[100:]) < 1.2 * max(sizes[20:50])


def test_one_group_is_spread_over_all_shards():
    texts = [
        TimedText.of(0, "", str(n), " ".join(f"w{n}x{k}" for k in range(50))) for n in range(200)
    ]
    routed = Partitioning(8, 10**6).route(events_of(texts, Tokenizer("symbols"), JACCARD))
    tokens = Counter()
    for (shard, end), events in routed.items():
        tokens[shard] += sum(len(prefix) for _, prefix in events) * (end < 2 * 10**6)
    assert len(tokens) == 8
    assert max(tokens.values()) < 1.5 * min(tokens.values())
