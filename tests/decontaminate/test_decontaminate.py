"""The job `decontaminate` and its transform."""

import json

import apache_beam as beam
import corpus_oracles as oracles
from apache_beam.testing.util import assert_that, equal_to
from corpus_oracles import read_rows, write_rows

from beam_ssj import Decontaminate, ReadDocuments

# Without line ends and labels, an item has one variant, as in the oracle.
ROWS = [(key, " ".join(oracles.words_of(text))) for key, text in oracles.patchwork(5, 90, 12)]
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
        "--count_boilerplate",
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
    result = given | Decontaminate(
        0.9, ngram=4, count_boilerplate=True, id="url", text="body", with_removed=True
    )
    kept = [row for row in rows if row["url"] not in {key for key, *_ in hits}]
    assert 0 < len(kept) < len(rows)
    assert_that(result.kept, equal_to(kept), label="kept")
    assert_that(result.removed, equal_to([(key, item, "quiz", share) for key, item, share in hits]))
    pipeline.run()


QUESTION = "when do the ferry and the tram next leave together"
ITEMS = [
    {"id": "long", "q": QUESTION, "a": " ".join(f"step{n}" for n in range(40))},
    {"id": "quiz", "q": "Größter Planet?", "a": ["Mars", "Venus", "Jupiter", "<b>"]},
]
CHATS = [
    {"id": name, "messages": [{"role": role, "content": text}, {"role": "user", "content": "hi"}]}
    for name, role, text in [
        ("system", "system", QUESTION),
        (
            "parts",
            "user",
            [{"type": "text", "text": "Größter Planet? A Mars B Venus C Jupiter D <b>"}],
        ),
        ("clean", "user", "Mars or Venus?"),
    ]
]


def write_json(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_the_job_finds_items_of_several_fields_in_chats_and_reports_them(run, folder):
    write_json(folder / "in.jsonl", CHATS)
    write_json(folder / "t.jsonl", ITEMS)
    run(
        *["decontaminate", "--input", "in.jsonl", "--text_field", "messages.content"],
        *["--against", "t.jsonl", "--against_text_field", "q,a", "--output", "out.jsonl"],
        *["--report", "leaks.html"],
    )
    assert [row[0] for row in read_rows(folder / "out.jsonl")] == ["clean"]
    page = (folder / "leaks.html").read_text()
    assert "2 of 2 test items" in page and "quiz in t.jsonl" in page
    assert "Jupiter D &lt;b&gt;" in page


def test_the_fields_of_items_stay_apart_however_they_come(pipeline, folder):
    write_json(folder / "t.jsonl", ITEMS)
    chats, own = pipeline | beam.Create(CHATS), pipeline | "Items" >> beam.Create(ITEMS)
    read = pipeline | ReadDocuments("t.jsonl", text_field="q,a")
    cases = {
        "read": (read | beam.Filter(bool) | beam.Reshuffle(), {}),
        "own": (own, {"item_text": "q,a"}),
        "split": (own, {"item_text": "q,a", "tokenizer": oracles.words_of}),
    }
    for name, (items, settings) in cases.items():
        search = Decontaminate(text="messages.content", **settings)
        kept = {"corpus": chats, "t": items} | name >> search
        assert_that(kept, equal_to(CHATS[2:]), label=f"Check-{name}")
    pipeline.run()


def test_repeated_ids_merge_neither_rows_nor_items(pipeline):
    other = "how fast does light travel in a vacuum"
    rows = [("x", QUESTION), ("x", other), ("x", "clean")]
    items = [("q", QUESTION), ("q", other), ("q", "one that no document holds")]
    given = {"corpus": pipeline | beam.Create(rows), "t": pipeline | "T" >> beam.Create(items)}
    result = given | Decontaminate(with_annotations=True, with_shares=True)
    assert_that(result.kept, equal_to(rows[2:]), label="kept")
    assert_that(result.annotations, equal_to([("x", "q", 1, 2)] * 2), label="annotations")
    assert_that(result.shares, equal_to([("t", 3, 2, 0)]))
    pipeline.run()


def test_refusals_name_the_flag_to_give(refused, folder):
    write_rows(folder / "in.jsonl", DOCUMENTS)
    (folder / "t.jsonl").write_text('{"question": "why"}\n')
    (folder / "none.jsonl").touch()
    call = "decontaminate", "--input", "in.jsonl", "--output", "out.jsonl", "--against"
    assert "--against_text_field names another" in refused(*call, "t.jsonl")
    assert "no items" in refused(*call, "none.jsonl")
    assert "no use" in refused(*call, "in.jsonl", "--any", "--threshold", "0.5")
