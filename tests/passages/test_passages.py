"""The job `passages` and its transform."""

import dataclasses
import json
import re

import apache_beam as beam
import corpus_oracles as oracles
import pytest
from apache_beam.testing.util import assert_that, equal_to
from corpus_oracles import read_rows, write_rows

from beam_ssj import (
    Decontaminate,
    Deduplicate,
    InputError,
    ReadDocuments,
    RemovePassages,
    WriteRecords,
)
from beam_ssj.passages.transforms import input_order, remove_passages


@pytest.mark.parametrize(("unit", "min_words"), [("words", 7), ("line", 1), ("paragraph", 3)])
def test_the_job_is_the_oracle(run, folder, monkeypatch, unit, min_words):
    monkeypatch.setattr(remove_passages, "BATCH_BYTES", 500)
    documents = oracles.patchwork(min_words, count=60)
    write_rows(folder / "b.jsonl", documents[:40])
    write_rows(folder / "a.jsonl.gz", documents[40:])
    outcome = run(
        *f"passages --input b.jsonl a.jsonl.gz --unit {unit} --min_words {min_words}".split(),
        *["--output", "kept.jsonl", "--removed", "cuts.jsonl", "--split_size", "2K"],
        *["--report", "cuts.html"],
    )
    cuts = oracles.cuts(documents, unit, min_words)
    kept = oracles.left_after(documents, cuts)
    assert read_rows(folder / "cuts.jsonl") == cuts
    assert read_rows(folder / "kept.jsonl") == kept
    assert outcome.counters["removed"] == len(documents) - len(kept) > 0
    assert outcome.counters["shortened"] == len(set(kept) - set(documents)) > 0
    assert outcome.counters["passage_characters"] == sum(end - start for _, start, end, _ in cuts)
    totals = f"Cuts: {len(cuts):,}. Characters cut: {outcome.counters['passage_characters']:,}."
    assert totals in (folder / "cuts.html").read_text()


@dataclasses.dataclass(frozen=True)
class Page:
    url: int
    body: str


def test_own_rows_are_in_the_order_of_their_ids(pipeline, monkeypatch):
    monkeypatch.setattr(input_order, "SPLIT_BYTES", 3000)
    documents = oracles.patchwork(3, count=40)
    cuts = oracles.cuts(documents, "words", 5)
    shapes = [
        Page,
        lambda url, body: {"url": url, "body": body},
        lambda u, b: beam.Row(url=u, body=b),
    ]

    def shaped(rows):
        return [shapes[int(key) % 3](int(key), text) for key, text in rows]

    rows = pipeline | beam.Create(shaped(documents[::-1])).with_output_types(object)
    result = rows | RemovePassages(min_words=5, id="url", text="body", with_removed=True)
    assert_that(result.kept, equal_to(shaped(oracles.left_after(documents, cuts))), label="kept")
    assert_that(result.removed, equal_to(cuts))
    pipeline.run()


def test_later_transforms_see_the_cut_texts(pipeline, folder):
    texts = ["a b c\nd e", "a b c\nx y z 1", "d e\nz y x 1", "q x y z r s t", "u v\nd e\nw"]
    write_rows(folder / "in.jsonl", [(str(n), text) for n, text in enumerate(texts)])
    read = ReadDocuments("in.jsonl")
    cut = pipeline | read | "Lines" >> RemovePassages("line") | Deduplicate(1, ngram=1)
    tests = pipeline | beam.Create([("t", "u v w")])
    clean = {"corpus": cut | RemovePassages(min_words=3), "t": tests} | Decontaminate(min_words=3)
    clean | WriteRecords("out.jsonl", read)
    pipeline.run()
    assert read_rows(folder / "out.jsonl") == [("0", texts[0]), ("1", "x y z 1"), ("3", "q  r s t")]


LISTS = [["é menu <b>", "one"], ["two\né menu <b>", "é menu <b>", "three"], ["one"]]
CUT_LISTS = [LISTS[0], ["two\n", "", "three"]]


def test_the_entries_of_a_list_are_cut_and_reported(run, folder):
    write_rows(folder / "in.jsonl", enumerate(LISTS))
    flags = "--unit", "line", "--output", "out.jsonl", "--report", "cuts.html"
    run("passages", "--input", "in.jsonl", *flags)
    assert read_rows(folder / "out.jsonl") == list(enumerate(CUT_LISTS))
    page = (folder / "cuts.html").read_text()
    assert re.search(r'"number">2</td>.{,40}<td><small>as in 1</small>.{,20}é menu &lt;b&gt;', page)


def test_a_run_may_span_the_entries_of_an_own_row(pipeline):
    rows = [{"id": 1, "turns": ["a b c d"]}, {"id": 2, "turns": ["x a b", "c d y", "z"]}]
    kept = pipeline | beam.Create(rows) | RemovePassages(min_words=4, text="turns")
    assert_that(kept, equal_to([rows[0], {"id": 2, "turns": ["x ", " y", "z"]}]))
    pipeline.run()


def test_own_rows_with_one_id_have_no_order_and_are_refused(pipeline):
    pipeline | beam.Create([("a", "one"), ("a", "two")]) | RemovePassages()
    with pytest.raises(InputError, match="'a'"):
        pipeline.run()


def test_a_table_keeps_its_other_cells(run, folder):
    (folder / "in.csv").write_text(
        'id,text,x\r\n1,same," a"\r\n2,"one ""two""\nsame","b"\r\n', newline=""
    )
    run("passages", "--input", "in.csv", "--unit", "line", "--output", "out.csv")
    assert (folder / "out.csv").read_bytes().endswith(b'1,same," a"\r\n2,"one ""two""\n","b"\r\n')


@pytest.mark.parametrize(
    ("record", "flags", "message"),
    [
        ({"a": "x", "b": "y"}, ["--text_field", "a,b"], "one field, not into a, b"),
        ({"m": [{"c": "x"}]}, ["--text_field", "m.c"], "is not one text"),
        ({"text": "x"}, ["--format", "files"], "need --mirror"),
    ],
)
def test_a_text_that_cannot_go_back_is_refused(refused, folder, record, flags, message):
    (folder / "in.jsonl").write_text(json.dumps(record))
    assert message in refused("passages", "--input", "in.jsonl", "--output", "out/", *flags)
