"""An edit between ReadDocuments and WriteRecords is written or refused, and never dropped."""

import json

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_ssj import Deduplicate, Document, ReadDocuments, RemovePassages, WriteRecords

RECORDS = [
    {"id": "a", "text": "the code is secret", "note": "secret too"},
    {"id": "b", "text": "nothing to hide", "note": "none"},
    {"id": "c", "text": "nothing to hide", "note": "none"},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
REDACTED = LINES.replace("is secret", "is x")


def redact(row):
    return Document(row.id, row.text.replace("secret", "x"))


def with_edited_note(row):
    row.fields = {"note": "x"}
    return row


@pytest.fixture(autouse=True)
def source(folder):
    (folder / "in.jsonl").write_text(LINES)


def test_edits_are_written_wherever_they_are_made(pipeline, folder):
    read, identical = ReadDocuments("in.jsonl"), Deduplicate(method="identical")
    two = "".join(REDACTED.splitlines(keepends=True)[:2])
    with pipeline:
        rows = pipeline | read
        edited = rows | beam.Map(redact)
        ways = {
            "before": (edited | "Before" >> identical, two),
            "after": (rows | "After" >> identical | "Later" >> beam.Map(redact), two),
            "cut": (
                rows | RemovePassages("line") | beam.Reshuffle() | "Cut" >> beam.Map(redact),
                two,
            ),
            "dicts": (edited | beam.Map(Document._asdict), REDACTED),
            "twice": (edited | "Twice" >> beam.FlatMap(lambda row: [row, row]), REDACTED),
            "ids": (edited | "Ids" >> beam.Map(lambda row: (row.id, 0.5)), LINES),
            "pairs": (rows | "Pairs" >> beam.Map(tuple), LINES),
        }
        for name, (given, _) in ways.items():
            given | f"Write {name}" >> WriteRecords(f"{name}.jsonl", read)
        edited | "AsTheyWere" >> WriteRecords("same.jsonl", read, new_texts=False)
    for name, (_, expected) in ways.items():
        assert (folder / f"{name}.jsonl").read_text() == expected, name
    assert (folder / "same.jsonl").read_text() == LINES


def test_an_edit_reaches_every_format_of_a_mirror(pipeline, folder):
    (folder / "a.csv").write_text("id,text\n1,a secret\n2,open\n")
    pq.write_table(pa.table({"id": [3], "text": ["secret b"]}), "b.parquet")
    (folder / "c.txt").write_text("open\nsecret\n")
    read = ReadDocuments(["a.csv", "b.parquet", "c.txt"])
    with pipeline:
        pipeline | read | beam.Map(redact) | WriteRecords("out/", read, mirror=True)
    assert (folder / "out/a.csv").read_text() == "id,text\n1,a x\n2,open\n"
    assert pq.read_table("out/b.parquet").to_pylist() == [{"id": 3, "text": "x b"}]
    assert (folder / "out/c.txt").read_text() == "open\nx\n"


@pytest.mark.parametrize(
    ("edit", "settings", "message"),
    [
        (lambda row: Document(f"new {row.id}", row.text), {}, "no document has the id 'new"),
        (redact, {"text_field": "text,note"}, "goes back into one field"),
        (with_edited_note, {"fields": ["note"]}, "the field 'note' of '.' was edited"),
        (lambda row: tuple(redact(row)), {}, "the row 'a' has another text"),
        (lambda row: {"id": row.id, "body": redact(row).text}, {}, "the row 'a' has another text"),
    ],
)
def test_an_edit_that_cannot_be_written_is_refused(pipeline, folder, edit, settings, message):
    read = ReadDocuments("in.jsonl", **settings)
    pipeline | read | beam.Map(edit) | WriteRecords("out.jsonl", read)
    with pytest.raises(Exception, match=message):
        pipeline.run()
    assert not (folder / "out.jsonl").exists()


def test_the_text_of_another_field_is_no_edit(pipeline):
    rows = pipeline | ReadDocuments("in.jsonl", text_field="note")
    rows | WriteRecords("out.jsonl", ReadDocuments("in.jsonl"))
    with pytest.raises(Exception, match="has another text than its record"):
        pipeline.run()


@pytest.mark.parametrize("output", ["annotations", "removed"])
def test_rows_without_texts_are_refused_behind_an_edit(pipeline, output):
    read = ReadDocuments("in.jsonl")
    find = Deduplicate(method="identical", with_annotations=True, with_removed=True)
    rows = (pipeline | read | beam.Map(lambda row: (row.id, row.text.upper())) | find)[output]
    rows | WriteRecords("out.jsonl", read, annotate=output == "annotations")
    with pytest.raises(Exception, match="was edited, but these rows have no texts"):
        pipeline.run()
