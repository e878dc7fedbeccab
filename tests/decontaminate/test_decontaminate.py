"""The job `decontaminate` and its transform."""

import apache_beam as beam
import corpus_oracles as oracles
from apache_beam.testing.util import assert_that, equal_to
from corpus_oracles import read_rows, write_rows

from beam_ssj import Decontaminate

ROWS = oracles.patchwork(5, count=90, longest=12)
DOCUMENTS = ROWS[::2]
# Both files number their items from 0.
TESTS = {
    name: [(str(n), text) for n, (_, text) in enumerate(ROWS[start::4])]
    for name, start in (("a.jsonl", 1), ("b.jsonl", 3))
}


def test_the_job_is_the_oracle(run, folder):
    for name, rows in {"in.jsonl": DOCUMENTS, **TESTS}.items():
        write_rows(folder / name, rows)
    outcome = run(
        *["decontaminate", "--input", "in.jsonl", "--against", "a.jsonl", "--against", "b.jsonl"],
        *["--output", "kept.jsonl", "--removed", "hits.jsonl", "--short_items", "short.jsonl"],
    )
    hits, short = [], []
    for name, items in TESTS.items():
        found = oracles.leaks(DOCUMENTS, items)
        leaked = len({item for _, item, _ in found})
        assert leaked and f"{name}: {leaked} of {len(items)} items leaked" in outcome.stderr
        hits += [(key, item, name, share) for key, item, share in found]
        short += [
            (name, key, size) for key, text in items if (size := len(oracles.words_of(text))) < 5
        ]
    assert sorted(read_rows(folder / "hits.jsonl")) == sorted(hits)
    gone = {key for key, *_ in hits}
    assert read_rows(folder / "kept.jsonl") == [row for row in DOCUMENTS if row[0] not in gone]
    assert read_rows(folder / "short.jsonl") == short
    assert outcome.counters["short_items"] == len(short)
    assert f"{short[0][1]} in {short[0][0]}" in outcome.stderr


def test_annotations_name_the_item_that_is_held_most(run, folder):
    write_rows(folder / "in.jsonl", [("x", "so a b c d e f g"), ("y", "a b")])
    (folder / "a.csv").write_text("id,q\npart,a b c 1 2\n")
    (folder / "b.jsonl").write_text('{"prompt": "c d e f g"}\n')
    run(
        *["decontaminate", "--input", "in.jsonl", "--output", "out.jsonl", "--annotate", "--any"],
        *["--against", "a.csv", "--against_text_field", "q", "--ngram", 3],
        *["--against", "b.jsonl", "--against_text_field", "prompt"],
    )
    assert [row[2:] for row in read_rows(folder / "out.jsonl")] == [("1", 1, 3), (None, None, 1)]


def test_own_rows_come_back_whole(pipeline):
    rows = [{"url": key, "body": text, "n": 1} for key, text in DOCUMENTS]
    items = TESTS["a.jsonl"]
    hits = oracles.leaks(DOCUMENTS, items, 4, "0.9")
    given = {
        "corpus": pipeline | beam.Create(rows),
        "quiz": pipeline | "Items" >> beam.Create(items),
    }
    result = given | Decontaminate(0.9, ngram=4, id="url", text="body", with_removed=True)
    kept = [row for row in rows if row["url"] not in {key for key, *_ in hits}]
    assert 0 < len(kept) < len(rows)
    assert_that(result.kept, equal_to(kept), label="kept")
    assert_that(result.removed, equal_to([(key, item, "quiz", share) for key, item, share in hits]))
    pipeline.run()


def test_refusals_name_the_flag_to_give(refused, folder):
    write_rows(folder / "in.jsonl", DOCUMENTS)
    (folder / "t.jsonl").write_text('{"question": "why"}\n')
    (folder / "none.jsonl").touch()
    call = "decontaminate", "--input", "in.jsonl", "--output", "out.jsonl", "--against"
    assert "--against_text_field names another" in refused(*call, "t.jsonl")
    assert "no items" in refused(*call, "none.jsonl")
    assert "no use" in refused(*call, "in.jsonl", "--any", "--threshold", "0.5")
