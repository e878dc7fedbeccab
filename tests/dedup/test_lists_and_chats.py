"""A list is text wherever something is removed, and a system message makes no duplicates."""

import json

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import Deduplicate, ReadDocuments, Tokenize

CHOICES = ["yes", "no", "both", "neither", "unknown", "never", "always", "often"]
QUIZ = [
    {"id": "a", "question": "Which of these planets lies nearest to the sun?", "choices": CHOICES},
    {"id": "b", "question": "Do owls hunt mostly at night?", "choices": CHOICES},
    {"id": "c", "question": "do owls hunt mostly at night", "choices": CHOICES},
]
PROMPT = {"role": "system", "content": " ".join(f"rule{number}" for number in range(200))}
CHATS = [
    {"id": name, "messages": [PROMPT, {"role": "user", "content": content}]}
    for name, content in [
        ("a", "Do tulips like shade?"),
        ("b", "When do I prune roses?"),
        ("c", [{"type": "text", "text": "When do I prune roses?"}]),
    ]
]
CASES = pytest.mark.parametrize(
    ("rows", "names"), [(QUIZ, "question,choices"), (CHATS, "messages.content")]
)


def saved(folder, rows):
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "a.jsonl"


def expect_ids(rows, label, ids):
    found = rows | f"Ids{label}" >> beam.Map(lambda row: row["id"] if "id" in row else row[0])
    assert_that(found, equal_to(list(ids)), label=f"Check{label}")


@CASES
def test_only_the_true_copy_goes(pipeline, folder, rows, names):
    with pipeline:
        own = pipeline | beam.Create(rows)
        read = pipeline | ReadDocuments(saved(folder, rows), text_field=names)
        expect_ids(own | "Own" >> Deduplicate(text=names), "Own", "ab")
        expect_ids(read | "Read" >> Deduplicate(tokenizer=Tokenize()), "Read", "ab")


@CASES
def test_only_the_true_copy_is_clustered(run, folder, rows, names):
    found = run("cluster", "--input", saved(folder, rows), "--text_field", names, "--output", "-")
    assert [row[0] for row in found.rows] == ["b", "c"]


def test_ready_tokens_on_request_and_in_a_plain_tokenize(pipeline):
    tags = [("a", ["new york", "rome"]), ("b", ["rome", "new york"]), ("c", ["new", "york rome"])]
    with pipeline:
        rows = pipeline | beam.Create(tags)
        expect_ids(rows | Deduplicate(tokenizer="ready", ngram=1), "Ready", "ac")
        sets = rows | Tokenize() | beam.MapTuple(lambda id, tokens: (id, list(tokens)))
        assert_that(sets, equal_to(tags))
