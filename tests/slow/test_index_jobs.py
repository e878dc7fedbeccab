"""The jobs that make and use an index."""

import csv
import json
from pathlib import Path

import pytest
import reference
from corpus_oracles import write_rows
from indexes import change

from beam_ssj import Index


def save(name, documents):
    write_rows(Path(name), documents)
    return name


def texts(sets):
    return [(identifier, " ".join(tokens)) for identifier, tokens in sets]


def words(first, last):
    return " ".join(f"w{number}" for number in range(first, last))


def dedup(run, documents, *flags):
    """The ids that stay, the rows of --removed, and the counters."""
    files = "--input", save("new.jsonl", documents), "--output", "kept.jsonl", "--removed", "r.csv"
    counters = run("dedup", *files, "--index", "index", *flags).counters
    kept = [json.loads(line)["id"] for line in Path("kept.jsonl").read_text().splitlines()]
    removed = list(csv.reader(Path("r.csv").read_text().splitlines()))[1:]
    return kept, {one: (other, round(float(score), 2)) for one, other, score in removed}, counters


def test_a_join_gives_the_rows_of_right_through_updates(run):
    sets = reference.random_sets(1, 150, 30, 12)
    new, old, more = texts(sets[:50]), texts(sets[50:100]), texts(sets[100:])
    Path("stop.txt").write_text(sets[0][1][0] if sets[0][1] else "the")
    rule = "--measure", "cosine", "--stopwords", "stop.txt", "--tokenizer", "words", "--ngram", 1
    run("index", "--input", save("old.jsonl", old), *rule, "--threshold", 0.5, "--output", "index/")
    Path("old.jsonl").unlink()
    Path("gone.txt").write_text("".join(f"{each[0]}\r\n" for each in [*old[:9], ("nobody",)]))
    changes = "--input", save("more.jsonl", old[-5:] + more), "--update", "--delete", "gone.txt"
    updated = run("index", *changes, "--output", "index")
    assert [updated.counters[n] for n in ("added", "already_indexed", "deleted")] == [50, 5, 9]
    assert "not in the index, and so not deleted: 'nobody'" in updated.stderr
    join = "join", "--input", save("new.jsonl", new), "--output", "-", "--threshold", 0.6
    right = "--right", save("all.jsonl", old[9:] + more), *rule
    expected = run(*join, *right).rows
    assert len(expected) > 50
    assert run(*join, "--index", "index", *rule).rows == expected
    run("index", "--compact", "--output", "index")
    best = "--top_k", 2, "--one_to_one"
    assert run(*join, "--index", "index", *best).rows == run(*join, *right, *best).rows
    described = run("index", "--describe", "--output", "index").stdout
    properties = dict(line.split() for line in described.splitlines())
    expected = {"measure": "cosine", "documents": "91", "deleted": "0", "segments": "1"}
    assert properties.items() >= expected.items()


@pytest.mark.parametrize("chains", [True, False])
def test_dedup_asks_the_index_first_and_can_be_run_again(run, chains):
    change("index", [("near", words(1, 11)), ("nearer", words(0, 9))])
    batch = [
        ("old", words(0, 10)),
        ("like only old", words(0, 10) + " x y"),
        ("a", words(20, 40)),
        ("b", words(22, 42)),
        ("c", words(23, 43)),
        ("empty", ""),
    ]
    flags = ["--update"] + ["--chains"] * chains
    kept, removed, counters = dedup(run, batch, *flags)
    assert kept == ["like only old", "a", *["c"] * (not chains), "empty"]
    chained = {"c": ("a", 0.74)} if chains else {}
    assert removed == {"old": ("nearer", 0.9), "b": ("a", 0.82), **chained}
    assert (counters["documents"], counters["added"]) == (6, len(kept))
    *again, counters = dedup(run, batch, *flags)
    assert again == [kept, removed]
    assert (counters["already_indexed"], counters.get("added", 0)) == (len(kept), 0)
    assert len(Index("index")) == 2 + len(kept)


def test_copies_in_a_batch_are_compared_once(run):
    change("index", [(f"old{number}", "a b") for number in range(20)] + [("other", "c d")])
    batch = [(str(number), ["c d", "a b", "b a"][number % 3]) for number in range(30)]
    kept, removed, counters = dedup(run, batch)
    assert removed == {key: ("other" if text == "c d" else "old0", 1) for key, text in batch}
    assert (kept, counters["comparisons"], counters["pairs"]) == ([], 21, 410)


@pytest.mark.parametrize("flags", [[], ["--chains"]])
def test_indexed_documents_stay_and_remove_their_matches(run, flags):
    indexed = [("x", words(0, 20)), ("y", words(2, 22))]
    change("index", indexed)
    kept, removed, _ = dedup(run, [("new", words(3, 23)), *indexed], *flags)
    assert (kept, removed) == (["x", "y"], {"new": ("y", 0.9)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("join --index index --ngram 2", "made with ngram 1, not 2"),
        ("join --index index --threshold 0.7", "would lose pairs at 0.7"),
        ("join --index index --stopwords new.jsonl", "made with other stopwords"),
        ("join --index index --with_text", "--with_text cannot go with --index"),
        ("join --index nowhere", "nowhere: no index is there"),
        ("dedup --index index --measure dice", "made with measure jaccard, not dice"),
        ("dedup --index index --method lsh", "no use with --index"),
        ("dedup --update", "needs an index"),
        ("dedup --index index --update", "already has the id '1', with other tokens"),
        ("index", "is an index already"),
        ("index --update --threshold 0.9", "made for jaccard 0.8, not 0.9"),
        ("index --update", "already has the id '1', with other tokens"),
    ],
)
def test_a_wrong_call_changes_nothing(refused, call, message):
    change("index", [("1", "a b c")])
    output = "index" if call.startswith("index") else "out.jsonl"
    new = save("new.jsonl", [("1", "d e f")])
    assert message in refused(*call.split(), "--input", new, "--output", output)
