"""Deduplicate on rows that are the user's own."""

import dataclasses
from typing import NamedTuple

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.typehints.trivial_inference import instance_to_type

from beam_ssj import Deduplicate, ReadDocuments, Tokenize

PAGES = [
    {"url": "a", "body": "one two three", "lang": "en"},
    {"url": "b", "body": "One, two, three!", "lang": "en"},
    {"url": "c", "body": None, "lang": "de"},
]


class Page(NamedTuple):
    url: str
    body: str | None
    lang: str


@dataclasses.dataclass
class Record:
    url: str
    body: str | None
    lang: str


@pytest.mark.parametrize("kind", [dict, beam.Row, Page, Record])
def test_rows_come_back_whole_and_under_their_hint(pipeline, kind):
    def length(row):
        return len((row["body"] if kind is dict else row.body) or "")

    rows = [kind(**page) for page in PAGES]
    hint = instance_to_type(beam.Row(url="", body=object(), lang="")) if kind is beam.Row else kind
    with pipeline:
        given = (
            pipeline
            | beam.Create(PAGES)
            | beam.Map(lambda page: kind(**page)).with_output_types(hint)
        )
        kept = given | Deduplicate(0.8, id="url", text="body", keep=length)
        assert kept.element_type == given.element_type
        assert_that(kept | beam.Map(repr), equal_to(list(map(repr, rows[1:]))))


def test_the_id_the_text_and_the_tokenizer_may_be_functions(pipeline):
    rows = [(1, "a|b c", "x"), (2, "b c|a", "y"), (3, "a b|c", "z")]
    own = {"id": lambda row: row[0], "text": lambda row: row[1]}
    own["tokenizer"] = lambda text: text.split("|")
    with pipeline:
        given = pipeline | beam.Create(rows)
        assert_that(given | Deduplicate(ngram=1, **own), equal_to([rows[0], rows[2]]), label="kept")
        tokens = given | Tokenize(**own) | beam.Map(lambda row: (row.id, list(row.tokens)))
        assert_that(tokens, equal_to([(str(n), text.split("|")) for n, text, _ in rows]))


def test_a_bad_row_becomes_a_dead_letter(pipeline):
    rows = [*PAGES[:2], {"url": "d", "body": 7}, {"body": "no id"}]
    with pipeline:
        given = pipeline | beam.Create(rows)
        result = given | Deduplicate(id="url", text="body", with_errors=True)
        sets = given | Tokenize(id="url", text="body", with_errors=True)
        assert_that(result.kept, equal_to(PAGES[:1]), label="kept")
        for name, errors in ("dedup", result.errors), ("tokenize", sets.errors):
            sources = errors | name >> beam.Map(lambda bad: bad.source)
            assert_that(sources, equal_to(list(map(repr, rows[2:]))), label=f"bad {name}")


def test_first_means_input_order_whatever_lies_between(pipeline, folder):
    (folder / "in.csv").write_text("id,text\n9,a b\n1,A b\n")
    with pipeline:
        read = pipeline | ReadDocuments("in.csv")
        moved = read | beam.Map(lambda row: row) | beam.Reshuffle()
        for name, rows in ("read", read), ("moved", moved):
            assert_that(rows | name >> Deduplicate(), equal_to([("9", "a b")]), label=f"{name}?")


@pytest.mark.parametrize("id_field", ["url", "body"])
def test_dicts_keep_their_keys_in_order_and_their_types(pipeline, id_field):
    rows = [
        {"url": "a", "body": "one"},
        {"body": "two", "url": "b"},
        {"url": 3, "body": "three"},
        {"url": "d", "body": "fünf"},
        {"url": "e", "body": "six", "lang": None},
    ]
    kept = pipeline | beam.Create(rows) | Deduplicate(0.8, id=id_field, text="body")
    assert_that(kept | beam.Map(repr), equal_to(list(map(repr, rows))))
