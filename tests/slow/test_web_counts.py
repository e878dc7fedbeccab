import dataclasses

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from crawls import wat

from beam_ssj import CountAnchors, CountLinks, InputError, Link, LinkGraph, ReadCounts, WatAnchors

BETWEEN = {
    "nothing": lambda rows: rows,
    "a map": lambda rows: rows | beam.Map(lambda row: row),
    "a reshuffle": lambda rows: rows | beam.Reshuffle(),
    "dicts": lambda rows: rows | beam.Map(lambda row: row._asdict()),
    "rows": lambda rows: rows | beam.Map(lambda row: beam.Row(**row._asdict(), more=1)),
}
Mention = dataclasses.make_dataclass("Mention", Link._fields)
Mention.__module__ = __name__


def check(rows, expected, label):
    assert_that(rows | f"{label} as tuples" >> beam.Map(tuple), equal_to(expected), label)


@pytest.mark.parametrize("between", [*BETWEEN, "dataclasses"])
def test_links_in_any_form_give_the_same_counts(pipeline, folder, between):
    (folder / "x.wat").write_bytes(
        wat("http://w.a.com/", ("//x.org", "X"), ("//w.x.org", "x"), ("//y.org", ""))
        + wat("http://b.com/", ("//x.org", "x"))
    )
    step = BETWEEN.get(between, lambda rows: rows | beam.Map(lambda row: Mention(*row)))
    links = step(pipeline | beam.Create(["x.wat"]) | WatAnchors())
    check(links | CountAnchors(track_hosts=True), [("w.a.com", "x", 2), ("b.com", "x", 1)], "a")
    check(links | CountLinks(min_links=2), [("http://w.a.com/", 3)], "b")
    edges = [("a.com", "x.org", 2), ("a.com", "y.org", 1), ("b.com", "x.org", 1)]
    check(links | LinkGraph("domain"), edges, "c")
    pipeline.run()


@pytest.mark.parametrize("between", BETWEEN)
def test_stored_counts_in_any_form_merge(pipeline, folder, between):
    (folder / "x.tsv").write_text(
        "anchor\tcount\turl\texternal_links\tsource\ttarget\tweight\n"
        + "x\t2\tu\t7\tW.A.co.UK\tb.org\t3\n" * 2
        + "x\t1\tu\t6\ta.co.uk\tb.org\tmany\n"
    )
    paths = pipeline | beam.Create(["x.tsv"])

    def stored(*columns):
        read = paths | columns[0] >> ReadCounts(columns, with_errors=True)
        return read.counts | f"{columns}" >> beam.ptransform_fn(BETWEEN[between])(), read.errors

    check(stored("anchor", "count")[0] | CountAnchors(), [("x", 5)], "a")
    check(stored("url", "external_links")[0] | CountLinks(), [("u", 7)], "b")
    edges, errors = stored("source", "target", "weight")
    check(edges | LinkGraph("domain"), [("a.co.uk", "b.org", 6)], "c")
    check(errors, [("x.tsv", 4, "the count is not a whole number")], "d")
    pipeline.run()


@pytest.mark.parametrize(
    ("row", "message"),
    [({"text": "x"}, "the text anchor"), ({"anchor": "x", "count": "2"}, "whole number")],
)
def test_a_row_that_cannot_be_counted_is_named(pipeline, row, message):
    pipeline | beam.Create([row]) | CountAnchors()
    with pytest.raises(Exception, match=message):
        pipeline.run()


def test_arguments_are_checked_at_once():
    for make in lambda: LinkGraph("page"), lambda: ReadCounts(["count", "anchor"]):
        with pytest.raises(InputError, match="must be one of"):
            make()
