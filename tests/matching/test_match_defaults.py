"""What `match` does with cells, blocks, ties and strangers, by every way of calling it."""

import csv
import json
from datetime import UTC, datetime

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import InputError, MatchRecords, ReadDocuments, match_tables
from beam_ssj.matching.cutoff import likely_cutoff

NAMES = "id", "name", "phone", "email", "town"
OURS = [
    ("a1", "Ida Quill", "NULL", r"\N", "N/A"),
    ("a2", "C++ Developer", "NaN", "", ""),
    ("a3", "C# Developer", "", "", "NULL"),
    ("a4", "Alder Bakery", "5550102.0", "", ""),
    ("a5", "Alder Bakery", "5550102", "NULL", ""),
]
THEIRS = [
    ("b1", "Ida Quill", "555 0177", "postbox9@ferry.example", "Eastwick"),
    ("b2", "C# Developer", "", "", ""),
    ("b3", "C++ Developer", "", "", ""),
    ("b4", "Sam Teck", "NULL", r"\N", "N/A"),
    ("b5", "Alder Bakery Ltd", "5550102", "", ""),
]
PAIRS = [("a1", "b1"), ("a2", "b3"), ("a3", "b2"), ("a4", "b5"), ("a5", "b5")]


def dicts(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def ids(table):
    return list(zip(table["left"].to_pylist(), table["right"].to_pylist(), strict=True))


@pytest.fixture
def files(folder):
    with open("ours.csv", "w", newline="") as file:
        csv.writer(file).writerows([NAMES, *OURS])
    (folder / "theirs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in dicts(THEIRS)))
    return "ours.csv", "theirs.jsonl"


@pytest.mark.parametrize("fields", ["*", "name,phone,email,town"])
def test_the_command(run, files, fields):
    given = "--input", files[0], "--right", files[1], "--text_field", fields
    rows = run("match", *given, "--output", "-").rows
    assert [tuple(row[:2]) for row in rows] == PAIRS
    assert rows[1][2] == "1"


@pytest.mark.parametrize("fields", ["*", "tags,note,name"])
def test_only_a_whole_cell_is_missing(run, folder, fields):
    rows = {
        "ours": [{"tags": ["é", "b"], "note": "NULL", "name": "NOT NULL"}],
        "theirs": [{"tags": ["é", "b"], "note": "", "name": name} for name in ("NOT", "NOT NULL")],
    }
    for name, records in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in records))
    given = "--input", "ours.jsonl", "--right", "theirs.jsonl", "--text_field", fields
    assert run("match", *given, "--output", "-").rows == [["1", "2", "1"]]


def test_the_transform(pipeline, files):
    with pipeline:
        own = [
            pipeline | f"Own{at}" >> beam.Create(dicts(x)) for at, x in enumerate((OURS, THEIRS))
        ]
        read = [pipeline | name >> ReadDocuments(name, text_field="*") for name in files]
        moved = [each | f"Move{at}" >> beam.Reshuffle() for at, each in enumerate(read)]
        for label, (left, right) in {"Own": own, "Read": read, "Moved": moved}.items():
            pairs = {"left": left, "right": right} | f"Match{label}" >> MatchRecords()
            shown = pairs | f"Ids{label}" >> beam.Map(lambda pair: pair[:2])
            assert_that(shown, equal_to(PAIRS), label=f"Assert{label}")


def test_the_function():
    ours, theirs = (pa.Table.from_pylist(dicts(rows)) for rows in (OURS, THEIRS))
    assert ids(match_tables(ours, theirs)) == PAIRS
    assert ids(match_tables(ours, theirs, top_k=1)) == PAIRS
    assert ids(match_tables(ours, theirs, one_to_one=True))[:4] == PAIRS[:4]


def test_within_one_table_every_copy_is_paired_with_the_first():
    assert ids(match_tables(["owl", "red fox", "red fox", "red  fox"])) == [(1, 2), (1, 3)]


def test_a_block_is_a_value(run, folder):
    noon = datetime(2024, 5, 1, 12, tzinfo=UTC)
    ours = {"zip": [4006381333931.0, np.nan], "town": ["NEW  YORK", "x"]}
    theirs = {"zip": [4006381333931, None], "town": [" newyork", "x"]}
    for name, columns, unit in ("ours", ours, "ms"), ("theirs", theirs, "ns"):
        at = pa.array([noon, noon], pa.timestamp(unit, "UTC"))
        pq.write_table(pa.table({"name": ["fox", "owl"], "at": at, **columns}), f"{name}.parquet")
    given = "--input", "ours.parquet", "--right", "theirs.parquet", "--output", "-"
    outcome = run("match", *given, "--block_on", "zip,town,at")
    assert [row[:2] for row in outcome.rows] == [["1", "1"]]
    assert outcome.counters["without_block"] == 2
    assert "share no block" not in outcome.stderr
    assert "share no block" in run("match", *given, "--block_on", "zip=town").stderr


@pytest.mark.parametrize("gold", ["l|r\na1|b1\nx,y|b2\n", "sep=#\na1#b1\nx#b2\n", "a1 b1\nx b2\n"])
def test_gold_finds_its_separator(run, files, folder, gold):
    (folder / "gold.txt").write_text(gold)
    given = "--input", files[0], "--right", files[1], "--gold", "gold.txt"
    assert "recall 0.500 (1/2)" in run("match", *given, "--output", "-").stderr


def sample(rng, count, partners):
    """The best three of many strangers. The first `partners` rows have a partner too."""
    rows = -np.sort(-rng.exponential(0.025, (count, 300)))[:, :3]
    rows[:partners] = np.column_stack([rng.uniform(0.5, 1, partners), rows[:partners, :2]])
    return rows


@pytest.mark.parametrize("partners", [0, 20, 300, 1000])
def test_the_cutoff_lies_between_strangers_and_partners(partners):
    rows = sample(np.random.default_rng(partners), 1000, partners)
    is_kept = rows[:, 0] >= likely_cutoff(rows)
    assert is_kept[:partners].all()
    assert is_kept[partners:].sum() <= 5


def test_a_few_pairs_lose_only_the_faintest():
    assert 0.05 < likely_cutoff(np.array([[0.3, 0.25, 0.02], [0.6, 0, 0], [0.04, 0, 0]])) < 0.2


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"right_id": "key"}, "no use with one table"), ({"gold_delimiter": ";"}, "without gold")],
)
def test_no_argument_is_dropped(pipeline, settings, message):
    with pytest.raises(InputError, match=message):
        pipeline | beam.Create(dicts(OURS)) | MatchRecords(**settings)
