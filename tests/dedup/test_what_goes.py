"""The flags of `dedup` that choose which documents go."""

import json
import random

import pytest
import reference


def write(folder, name, records):
    (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def ids_in(outcome):
    return [json.loads(line)["id"] for line in outcome.stdout.splitlines()]


@pytest.mark.parametrize("seed", range(2))
def test_without_chains_a_document_goes_only_for_a_kept_one(run, folder, seed):
    rows = reference.random_sets(seed, 150, vocabulary=14)
    random.Random(seed).shuffle(rows)
    kept, removed = {}, {}
    for key, row in rows:
        scores = {other: reference.jaccard(row, tokens) for other, tokens in kept.items() if row}
        best = max(scores, key=scores.get, default=None)
        if best is not None and scores[best] >= 0.6:
            removed[key] = best
        else:
            kept[key] = row
    source = write(folder, "in.jsonl", [{"id": key, "text": " ".join(row)} for key, row in rows])
    flags = "dedup", "--input", source, "--threshold", 0.6, "--output", "-"
    outcome = run(*flags, "--no_chains", "--removed", "removed.tsv")
    assert ids_in(outcome) == list(kept)
    listed = (folder / "removed.tsv").read_text().splitlines()[1:]
    assert dict(line.split("\t")[:2] for line in listed) == removed
    assert "--no_chains" not in outcome.stderr


def test_the_summary_counts_what_went_through_a_chain(run, folder):
    (folder / "in.txt").write_text("a b c d\nb c d e\nc d e f\n")
    outcome = run("dedup", "--input", "in.txt", "--threshold", 0.6, "--output", "-")
    assert outcome.stdout == "a b c d\n"
    assert "1 of the removed documents are below the threshold" in outcome.stderr


def test_identical_compares_bytes(run, folder):
    (folder / "in.txt").write_text("a b\nb a\nA b\na b\n...\n...\n")
    outcome = run("dedup", "--input", "in.txt", "--method", "identical", "--output", "-")
    assert outcome.stdout == "a b\nb a\nA b\n...\n"


COPIES = [
    {"id": "a", "text": "x y ", "stars": 2, "day": "2024-03-01"},
    {"id": "b", "text": "x y", "stars": 9, "day": "2024-02-01"},
    {"id": "c", "text": "x y  ", "stars": 9, "day": "2024-01-01"},
    {"id": "d", "text": "y x"},
]


@pytest.mark.parametrize(
    ("keep", "survivor"),
    [("shortest", "b"), ("min:day", "c"), ("max:stars,longest", "c"), ("min:stars", "a")],
)
def test_the_rules_of_keep(run, folder, keep, survivor):
    source = write(folder, "in.jsonl", COPIES)
    assert ids_in(run("dedup", "--input", source, "--keep", keep, "--output", "-")) == [survivor]


def test_a_field_that_no_record_has_is_refused(refused, folder):
    source = write(folder, "in.jsonl", COPIES)
    assert "'starts'" in refused(
        "dedup", "--input", source, "--keep", "max:starts", "--output", "o.jsonl"
    )


def test_first_follows_the_order_of_the_flags(run, folder):
    inputs = write(folder, "z.jsonl", COPIES[2:]), write(folder, "a.jsonl", COPIES[:2])
    assert ids_in(run("dedup", "--input", inputs[0], "--input", inputs[1], "--output", "-")) == [
        "c"
    ]


def test_long_documents_without_ngram_bring_advice_at_the_start_and_the_end(run, folder, caplog):
    source = write(folder, "in.jsonl", [{"id": 1, "text": "many words " * 100}])
    flags = "dedup", "--input", source, "--output", "o.jsonl"
    assert "give --ngram 5" in run(*flags).stderr
    assert "give --ngram 5" in caplog.text
    assert "--ngram" not in run(*flags, "--ngram", 1).stderr
