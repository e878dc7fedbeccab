"""`match` against a sparse matrix product."""

import csv
import math
import random
from collections import Counter, defaultdict
from typing import NamedTuple

import pyarrow.csv
import pytest
import reference
from reference import id_key

from beam_ssj import match_tables
from beam_ssj.matching import one_to_one, plan, search, task
from beam_ssj.matching.transforms import records

BOTH = ("words", 1), ("chars", 3)
SHOP = "match", "--input", "examples/shop.csv", "--right", "examples/catalogue.csv"


class Pair(NamedTuple):
    left: str
    right: str
    score: float
    is_copy: bool
    left_row: tuple  # equal for identical left rows
    rank: int = 0


def written(pairs):
    return sorted((*pair[:3], *filter(None, [pair.rank])) for pair in pairs)


def table(seed, count):
    """Rows of id, text and block, with copies, ties, empty texts and one large block."""
    rng = random.Random(seed)
    return [
        (key, " ".join(words), rng.choice(["a"] * 9 + ["b", "b", "c", f"d{seed}", ""]))
        for key, words in reference.random_sets(seed, count, vocabulary=60, private=f"p{seed}")
    ]


def matrix(texts, views):
    """Sparse rows, in the fixed point that makes a score the same in any order."""
    rows = [{} for _ in texts]
    for view in views:
        counts = [Counter(reference.tokens(text, *view)) for text in texts]
        df = Counter(token for each in counts for token in each)
        for row, each in zip(rows, counts, strict=True):
            idf = {token: max(1e-6, math.log(len(texts) / df[token])) for token in each}
            weights = {token: (1 + math.log(tf)) * idf[token] for token, tf in each.items()}
            norm = math.hypot(*weights.values()) * math.sqrt(len(views))
            row |= {(view, token): round(w / norm * 2**31) for token, w in weights.items()}
    return rows


def product(left, right=None, views=BOTH, blocked=False):
    """All (left, right, similarity), best first. One table gives each pair both ways."""
    rows = matrix([row[1] for row in left + (right or [])], views)
    columns = defaultdict(list)
    for target, row in zip(right or left, rows[len(left) :] or rows, strict=True):
        for token, weight in row.items():
            columns[token].append((target, weight))
    pairs = []
    for query, row in zip(left, rows, strict=False):
        sums = Counter()
        for token, weight in row.items():
            for target, other in columns[token]:
                sums[target] += weight * other
        pairs += [
            Pair(
                query[0], target[0], score, query[1] == target[1], (query[1], blocked and query[2])
            )
            for target, total in sums.items()
            if (score := round(total / 4**31, 6))
            and (right or target != query)
            and (not blocked or query[2] == target[2] != "")
        ]
    return sorted(pairs, key=lambda p: (-p.score, not p.is_copy, id_key(p.left), id_key(p.right)))


def top(pairs, count, side=0):
    seen, ranked = Counter(), []
    for pair in pairs:
        seen[pair[side]] += 1
        ranked.append(pair._replace(rank=seen[pair[side]]))
    return [pair for pair in ranked if pair.rank <= count]


def mutual(pairs):
    wanted = {pair.right: pair.left_row for pair in top(pairs, 1, side=1)}
    return [pair._replace(rank=0) for pair in top(pairs, 1) if wanted[pair.right] == pair.left_row]


def greedy(pairs):
    lefts, rights = {}, set()
    for pair in pairs:
        if pair[0] not in lefts and pair[1] not in rights:
            lefts[pair[0]] = pair
            rights.add(pair[1])
    return list(lefts.values())


def above(pairs, threshold):
    return [pair for pair in pairs if pair[2] >= threshold]


def save(name, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([("id", "text", "block"), *rows])
    return name


def found(outcome):
    return sorted((a, b, float(score), *map(int, rank)) for a, b, score, *rank in outcome.rows)


CHOICES = {
    "--mutual": mutual,
    "--top_k 1": lambda pairs: top(pairs, 1),
    "--top_k 7": lambda pairs: top(pairs, 7),
    "--top_k 999999999 --threshold 0.3": lambda pairs: top(above(pairs, 0.3), 999),
    "--threshold 0.15": lambda pairs: above(pairs, 0.15),
    "--threshold 1": lambda pairs: above(pairs, 1),
    "--mutual --threshold 0.5": lambda pairs: above(mutual(pairs), 0.5),
    "--one_to_one": greedy,
    "--one_to_one --threshold 0.2": lambda pairs: greedy(above(pairs, 0.2)),
    "--one_to_one --top_k 3": lambda pairs: greedy(top(pairs, 3)),
}


@pytest.fixture
def small_parts(monkeypatch):
    """So that a few hundred records meet every kind of boundary."""
    monkeypatch.setattr(search, "_SEGMENT_RECORDS", 70)
    monkeypatch.setattr(records, "_TILE_BYTES", 4000)
    monkeypatch.setattr(records, "memory_budget", lambda _: None)
    monkeypatch.setattr(task, "_ROOM_FOR_BEST", 4)
    monkeypatch.setattr(one_to_one, "_FIRST_ROOM", 2)
    monkeypatch.setattr(one_to_one, "_FEW_PAIRS", 1)


@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.parametrize(("seed", "choice"), list(enumerate(CHOICES)))
def test_two_tables(run, small_parts, seed, choice, blocked):
    left, right = table(seed, 150 + 90 * blocked), table(seed + 50, 200)
    flags = f"{choice} --text_field text --num_shards {seed + 1} {'--block_on block' * blocked}"
    sides = "--input", save("l.csv", left), "--right", save("r.csv", right)
    outcome = run("match", *sides, *flags.split(), "--output", "-")
    assert found(outcome) == written(CHOICES[choice](product(left, right, blocked=blocked))) != []
    if blocked:
        empty = sum(row[2] == "" for row in left + right)
        assert outcome.counters["without_block"] == empty
        assert f"{empty} records have nothing in block" in outcome.stderr


@pytest.mark.parametrize(
    ("choice", "tokens", "views"),
    [
        ("--mutual", "", BOTH),
        ("--top_k 7", "--tokenizer words", [("words", 1)]),
        ("--top_k 1", "--ngram 2", [("words", 1), ("chars", 2)]),
        ("--threshold 0.15", "--tokenizer chars", [("chars", 3)]),
    ],
)
def test_one_table(run, small_parts, choice, tokens, views):
    rows = table(7, 220)
    flags = f"{choice} {tokens} --text_field text --output -".split()
    expected = CHOICES[choice](product(rows, views=views))
    if choice == "--mutual":  # each later copy is paired with the first
        later = [pair for pair in expected if id_key(pair.left) > id_key(pair.right)]
        expected = [pair._replace(left=pair.right, right=pair.left) for pair in later]
    elif "top_k" not in choice:
        expected = [pair for pair in expected if id_key(pair[0]) < id_key(pair[1])]
    assert found(run("match", "--input", save("in.csv", rows), *flags)) == written(expected) != []


@pytest.mark.parametrize("choice", ["--top_k=2", "--one_to_one", "--mutual"])
def test_copies_cost_no_square(run, folder, choice):
    (folder / "same.txt").write_text("the same line\n" * 4000)
    outcome = run("match", "--input", "same.txt", "--right", "same.txt", choice, "--output", "-")
    expected = {
        "--top_k=2": [[str(n), other, "1", other] for n in range(1, 4001) for other in "12"],
        "--one_to_one": [[str(n), str(n), "1"] for n in range(1, 4001)],
        "--mutual": [[str(n), "1", "1"] for n in range(1, 4001)],
    }
    assert outcome.rows == expected[choice]
    assert outcome.counters["comparisons"] < 4 * 4000


@pytest.mark.parametrize("choice", ["--top_k=2", "--one_to_one", "--mutual"])
def test_an_empty_table_gives_a_header(run, checkout, choice):
    (checkout / "none.csv").write_text("id,name\n")
    extras = "--report", "r.html", "--gold", "examples/shop_gold.csv", "--with_fields", "name"
    outcome = run(*SHOP[:3], "--right", "none.csv", choice, *extras, "--output", "-")
    assert outcome.stdout.startswith("left\tright\tsimilarity")
    assert outcome.rows == []


@pytest.mark.parametrize(
    ("files", "delimiter", "least_f1", "least_recall"),
    [
        ("amazon-google/amazon amazon-google/gp amazon-google/gt", "#", 0.58, 0.905),
        ("walmart-amazon/walmart walmart-amazon/amazon walmart-amazon/gt", "|", 0.58, 0.99),
        ("DBLP2 ACM DBLP-ACM_perfectMapping", ",", 0.98, 0.99),
    ],
)
def test_public_tables(run, data, files, delimiter, least_f1, least_recall):
    left, right, gold = (data / "records" / f"{name}.csv" for name in files.split())
    given = "--input", left, "--right", right, "--gold", gold, "--delimiter", delimiter
    summary = run("match", *given, "--output", "matches.csv").stderr
    assert float(summary.partition("F1 ")[2].split()[0]) >= least_f1
    assert float(summary.partition("recall at 10: ")[2].split()[0]) >= least_recall


def test_within_one_table_a_gold_pair_counts_once_in_either_order(run, folder):
    (folder / "in.txt").write_text("red fox\nred fox cub\ngrey owl\ngrey owls\n")
    (folder / "gold.csv").write_text("2,1\n1,3\n")
    given = "--input", "in.txt", "--top_k", 1, "--gold", "gold.csv", "--report", "r.html"
    summary = run("match", *given, "--output", "-").stderr
    assert "precision 0.500 (1/2), recall 0.500 (1/2)" in summary
    assert "recall at 1: 0.500" in summary


@pytest.mark.parametrize("one_table", [False, True])
def test_the_cutoff_is_the_same_however_the_work_is_cut(run, monkeypatch, request, one_table):
    monkeypatch.setattr(plan, "_SAMPLED_RECORDS", 150)
    rng = random.Random(3)
    words = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(300)]
    people = [rng.sample(words, 6) for _ in range(560)]
    left = [(f"a{at}", " ".join(each), "") for at, each in enumerate(people[:300])]
    right = [(f"b{at}", " ".join(people[at][:5]), "") for at in range(260, 560)]
    sides = "--input", save("l.csv", left), *["--right"] * (not one_table), save("r.csv", right)
    whole = found(run("match", *sides, "--num_shards", 1, "--output", "-"))
    assert [pair[:2] for pair in whole] == [(f"a{at}", f"b{at}") for at in range(260, 300)]
    request.getfixturevalue("small_parts")
    assert found(run("match", *sides, "--num_shards", 7, "--output", "-")) == whole


@pytest.mark.parametrize(
    ("name", "partners", "least_f1"),
    [
        ("febrl3", 0, None),
        ("febrl3", 50, 0.98),
        ("febrl3", 1000, 0.99),
        ("historical", 0, None),
        ("historical", 1000, 0.7),
        ("restaurants", 0, None),
        ("restaurants", 50, 0.85),
    ],
)
def test_records_without_a_partner(data, name, partners, least_f1):
    """Each entity is on one side only, but for `partners` of them."""
    records = pyarrow.csv.read_csv(data / "records" / "dirty" / f"{name}.csv")
    labels = pyarrow.csv.read_csv(data / "records" / "dirty" / f"{name}-entities.csv").to_pydict()
    entity_of, members = dict(zip(*labels.values(), strict=True)), defaultdict(list)
    for row, identifier in enumerate(records["id"].to_pylist()):
        members[entity_of[identifier]].append(row)
    both = [rows for rows in members.values() if len(rows) > 1][:partners]
    lone = [rows[0] for rows in members.values() if rows not in both]
    left, right = (records.take([rows[side] for rows in both] + lone[side::2]) for side in (0, 1))
    pairs = match_tables(left, right).to_pylist()
    hits = sum(entity_of[pair["left"]] == entity_of[pair["right"]] for pair in pairs)
    if partners:
        assert 2 * hits / (len(pairs) + partners) >= least_f1
    else:
        assert len(pairs) <= 0.02 * len(left)
