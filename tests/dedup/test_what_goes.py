"""The flags of `dedup` that choose which documents go."""

import json
import random

import numpy as np
import pyarrow as pa
import pytest
import reference

from beam_ssj.dedup.keep import Preference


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
    outcome = run(*flags, "--ngram", 1, "--count_boilerplate", "--removed", "removed.tsv")
    assert ids_in(outcome) == list(kept)
    listed = (folder / "removed.tsv").read_text().splitlines()[1:]
    assert dict(line.split("\t")[:2] for line in listed) == removed
    assert "chain" not in outcome.stderr


def test_the_summary_counts_what_went_through_a_chain(run, folder):
    (folder / "in.txt").write_text("a b c d\nb c d e\nc d e f\n")
    flags = "--threshold", 0.6, "--ngram", 1, "--chains"
    outcome = run("dedup", "--input", "in.txt", *flags, "--output", "-")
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
    {"id": "d", "text": "X y"},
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


def dated(folder, *dates):
    return write(folder, "in.jsonl", [{"id": date, "text": "x", "date": date} for date in dates])


def preferred(keep, values, groups=None):
    """Gives the values in the order in which `keep` prefers their documents."""
    preference = Preference(keep)
    rows = [preference.values({"date": value}, "") for value in values]
    columns = dict(zip(preference.columns, zip(*rows, strict=True), strict=True))
    keys = pa.table(columns, pa.schema(preference.columns)).append_column("id", [values])
    ranks = preference.ranks(keys, np.array(groups or [0] * len(values)))
    return [values[row] for row in np.argsort(ranks)]


@pytest.mark.parametrize("latest", ["2024", "2024.0", "2024-01", "20240131"])
def test_a_year_a_month_and_a_bare_day_are_dates_beside_dates(latest):
    newest_first = ["2024-02-01", latest, "2023-12-31T23:00", "2019-05-01", "2019"]
    assert preferred("max:date", ["", *newest_first[::-1]]) == [*newest_first, ""]
    assert preferred("min:date", ["", *newest_first]) == [*newest_first[::-1], ""]


def test_numbers_stay_numbers_where_only_other_clusters_have_dates():
    values = ["2024", "1706659200", "2019-05-01"]
    assert preferred("max:date", values, [0, 0, 1]).index("1706659200") == 0


def test_a_year_beats_an_older_date_and_epoch_seconds_are_refused(run, refused, folder):
    call = "dedup", "--keep", "max:date", "--output", "-", "--input"
    assert ids_in(run(*call, dated(folder, "2019-05-01", 2024))) == [2024]
    message = refused(*call, dated(folder, "2019-05-01", 1706659200))
    assert "'1706659200', which is a number beside dates" in message


def test_identical_keeps_empty_and_null_texts(run, folder):
    texts = ["", "", None, None, " ", " ", "a", "a"]
    source = write(folder, "in.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    outcome = run("dedup", "--input", source, "--method", "identical", "--output", "-")
    assert (ids_in(outcome), outcome.counters["empty_documents"]) == (list(range(7)), 6)


@pytest.mark.parametrize("call", ["dedup --output -", "cluster --output -", "index --output i/"])
def test_short_texts_bring_advice(run, folder, call):
    source = write(folder, "in.jsonl", [{"id": 1, "text": "a short headline"}])
    assert "--ngram 1 finds reworded ones" in run(*call.split(), "--input", source).stderr


@pytest.mark.parametrize(("words", "flags"), [(100, []), (3, ["--ngram", 5])])
def test_long_texts_and_a_chosen_ngram_bring_none(run, folder, words, flags):
    source = write(folder, "in.jsonl", [{"id": 1, "text": " ".join(map(str, range(words)))}])
    assert "--ngram" not in run("dedup", "--input", source, "--output", "-", *flags).stderr


def test_20000_pages_of_a_template_that_are_a_word_apart_become_one(run, folder):
    before, after = (" ".join(f"{side}{number}" for number in range(40)) for side in "ab")
    (folder / "in.txt").write_text("".join(f"{before} own{n} {after}\n" for n in range(20_000)))
    assert run("dedup", "--input", "in.txt", "--output", "-").stdout == f"{before} own0 {after}\n"
