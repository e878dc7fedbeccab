"""The job `match` and its Python forms. tests/slow holds them against all pairs."""

import math
from dataclasses import dataclass

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import MatchRecords, match_tables

SHOP = "match", "--input", "examples/shop.csv", "--right", "examples/catalogue.csv"
SHOP_PAIRS = [["s1", "c2"], ["s2", "c1"], ["s3", "c5"], ["s4", "c3"], ["s5", "c6"]]


def test_fields_gold_and_report(run, checkout):
    (checkout / "gold.csv").write_text("ours,theirs\ns1,c2\ns2,c2\ns3,c5\ns6,c5\n")
    extras = "--with_fields", "name,price=brand", "--gold", "gold.csv", "--report", "r.html"
    outcome = run(*SHOP, *extras, "--output", "-")
    assert outcome.stdout.split()[3:7] == ["left_name", "left_price", "right_name", "right_brand"]
    assert [row[:2] for row in outcome.rows] == SHOP_PAIRS
    assert outcome.rows[2][3:] == ["Café press 8 cups", "24.50", "Cafe press for 8 cups", "Bruhl"]
    assert "precision 0.400 (2/5), recall 0.500 (2/4)" in outcome.stderr
    assert "recall at 1: 0.500, recall at 5: 1.000, recall at 10: 1.000" in outcome.stderr
    page = (checkout / "r.html").read_text()
    assert all(part in page for part in ("<polyline", "c1 (chosen)", "c2 (rival)", "<mark>"))
    advice = outcome.stderr.partition("only those pairs, add ")[2].split()[:3]
    best = outcome.stderr.partition("the best threshold")[2].split("/")[1].partition(")")[0]
    assert run(*SHOP, *advice, "--output", "-").counters["pairs"] == int(best)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--one_to_one", "needs --right"),
        ("--mutual --top_k 2", "neither"),
        ("--threshold 2", "at most 1"),
        ("--block_on maker", "no column 'maker' among 'id', 'name', 'brand', 'price'"),
        ("--block_on brand=name", "no second name"),
    ],
)
def test_mistakes(refused, checkout, flags, message):
    assert message in refused(*SHOP[:3], *flags.split(), "--output", "out.csv")


@dataclass
class Firm:
    key: int
    title: str
    postcode: float


def test_own_rows(pipeline):
    ours = [{"id": "a", "name": "Müller & Söhne", "zip": 10}, {"id": "b", "name": "X", "zip": None}]
    theirs = [Firm(1, "MULLER SOHNE", 10.0), Firm(2, "Muller Sohne", 20.0), Firm(3, "X", math.nan)]
    match = MatchRecords(right_id="key", block_on="zip=postcode", with_fields="name=title")
    with pipeline:
        left, right = pipeline | "L" >> beam.Create(ours), pipeline | "R" >> beam.Create(theirs)
        pairs = {"left": left, "right": right} | match | beam.Reshuffle()
        shown = pairs | beam.Map(lambda row: (*row[:3], row.left_name, row.right_title))
        assert_that(shown, equal_to([("a", "1", 1.0, "Müller & Söhne", "MULLER SOHNE")]))


def test_match_tables():
    ours = pa.table({"id": [30, 4], "name": ["red fox", "grey wolf"], "year": [1999, None]})
    theirs = pa.table({"title": ["wolf, grey", "owl", "Red Fox 1999"]})
    pairs = match_tables(ours, theirs, with_fields="name=title").drop_columns("similarity")
    assert [list(row.values()) for row in pairs.to_pylist()] == [
        [4, 0, "grey wolf", "wolf, grey"],
        [30, 2, "red fox", "Red Fox 1999"],
    ]
    alone = match_tables(["red fox", "owl", "red foxes"], top_k=1)
    assert (alone["left"].to_pylist(), alone["right"].to_pylist()) == ([0, 2], [2, 0])
