import bz2
import gzip
import io
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to
from crawls import DATE, record, response
from wiki_dumps import HIDDEN, busy_dump, dump, page, revision, texts_in

from beam_ssj import ReadDocuments, RevisionDiff
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.read.splitting import plan_splits
from beam_ssj.io.storage.files import File, locations_of, open_file

EXAMPLE = Path(__file__).parents[2] / "examples" / "history.xml"
STORED = Path(__file__).parents[1] / "revisions" / "diffs-version-1.jsonl"


@pytest.fixture
def rows(run):
    def rows(job, source, *flags):
        run(job, "--input", source, "--output", "rows.parquet", *flags)
        assert not Path("rows.parquet.errors.tsv").exists()
        return pq.read_table("rows.parquet").to_pylist()

    return rows


def texts(rows):
    return {row["revision_id"]: row["text"] for row in rows}


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet"])
def test_every_format_round_trips(run, rows, extension):
    awkward = ["=1", "'=1", "''-", "\r", "\r\n\n", "", HIDDEN, '"a",\t', "\ufeffx", " ", "\u2028"]
    content = dump(page(1, *map(revision, range(99), awkward + ["x " * 30 + a for a in '="\r'])))
    Path("a.xml").write_bytes(content)
    run("revisions", "--input", "a.xml", "--output", f"d.{extension}")
    assert texts(rows("reconstruct", f"d.{extension}")) == dict(texts_in(io.BytesIO(content)))


@pytest.mark.parametrize(
    ("job", "flags"),
    [("revisions", []), ("revisions", ["--since", "2020-01-04"]), ("wikilinks", [])],
)
def test_splitting_changes_nothing(rows, monkeypatch, job, flags):
    monkeypatch.setattr("beam_ssj.revisions.diffs._CHAIN_LENGTH", 16)
    content = busy_dump()
    Path("a.xml").write_bytes(content)
    streams = (bz2.compress(content[at : at + 3001]) for at in range(0, len(content), 3001))
    Path("a.xml.bz2").write_bytes(b"".join(streams))
    whole = rows(job, "a.xml", *flags)
    assert len(whole) > 50
    for name, size in ("a.xml", 211), ("a.xml", 9000), ("a.xml.bz2", 4000):
        assert rows(job, name, "--split_size", size, *flags) == whole
    if job == "revisions" and not flags:
        Path("rows.parquet").rename("d.parquet")
        assert texts(rows("reconstruct", "d.parquet")) == dict(texts_in(io.BytesIO(content)))


def test_one_bz2_stream_is_split_and_its_damage_reported(rows, refused):
    packed = bz2.compress(busy_dump(words=400), 1)
    Path("a.xml.bz2").write_bytes(packed)
    assert rows("revisions", "a.xml.bz2", "--split_size", "16K") == rows("revisions", "a.xml.bz2")
    Path("a.xml.bz2").write_bytes(packed[:-200])
    message = refused("revisions", "--input", "a.xml.bz2", "--output", "-", "--split_size", "16K")
    assert "damaged .bz2" in message and "last good page: 'Page " in message


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("eslagunanegra_pages_full.xml.7z", 3529),
        ("enwiki-20140102.tiny.xml.gz", 106),
        ("commonswiki-sample.xml", 59),
        ("simplewiki-sample.xml", 33),
        ("pages-articles-p2566p2583.multistream.xml.bz2", 17),
        ("bgwiki-latest-pages-articles-shortened.xml.bz2", 3),
    ],
)
def test_real_dumps_round_trip(run, rows, data, name, count):
    path = data / "wiki" / name
    run("revisions", "--input", path, "--output", "d/", "--split_size", "20K")
    with open_file(File(name, str(path), 1)) as stream:
        expected = dict(texts_in(stream))
    assert len(expected) == count
    assert texts(rows("reconstruct", "d/")) == expected


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("mwbzutils-sample-stubs.xml.gz", "stub dump"),
        ("simplewiki-pages-logging.xml", "log dump"),
        ("pages-articles-p2566p2583.multistream-nofooter.xml.bz2", "truncated"),
    ],
)
def test_real_dumps_that_are_refused(refused, data, name, told):
    assert told in refused("revisions", "--input", data / "wiki" / name, "--output", "-")


def test_bad_xml(refused, run):
    good = dump(page(1, revision(1, "a", more="<new>x</new>")), page(2, revision(2, "b")))
    Path("a.xml").write_bytes(b'<!DOCTYPE m [<!ENTITY e "x">]>' + good)
    assert "entities" in refused("revisions", "--input", "a.xml", "--output", "-")
    Path("a.xml").write_bytes(good.replace(b">b<", b">&e;<"))
    assert "last good page: 'Page 1'" in refused("revisions", "--input", "a.xml", "--output", "-")
    outcome = run("revisions", "--input", "a.xml", "--output", "-", "--skip_bad_records")
    assert (outcome.counters["rows"], outcome.counters["bad_records"]) == (1, 1)
    assert "Entity 'e' not defined" in Path("beam_ssj.errors.tsv").read_text()


def test_filters(rows):
    days = [revision(n, "x", day) for n, day in enumerate([2, 1, 7, 3, 6, 20])]
    others = page(2, revision(8, "y"), ns=1), page(3, revision(9, "z"), more="<redirect/>")
    Path("a.xml").write_bytes(dump(page(1, *days), *others))
    flags = "--namespaces 0 --skip_redirects --until 2020-01-19 --every week --emit pairs"
    found = rows("revisions", "a.xml", *flags.split())
    assert {row["revision_id"]: row["previous_id"] for row in found} == {"2": None, "3": "2"}


def test_stored_diffs_open_in_any_order(rows):
    lines = STORED.read_text().splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    Path("d.jsonl").write_text("".join(lines))
    assert texts(rows("reconstruct", "d.jsonl")) == dict(texts_in(EXAMPLE))
    assert set(texts(rows("reconstruct", "d.jsonl", "--at", "2020-02-10"))) == {"15", "12"}


@pytest.mark.parametrize("lost", ["11", "13", "17"])
def test_a_missing_diff_is_named(refused, lost):
    lines = STORED.read_text().splitlines(keepends=True)
    kept = [line for line in lines if json.loads(line)["revision_id"] != lost]
    Path("d.jsonl").write_text("".join(kept))
    assert f"revision {lost}" in refused("reconstruct", "--input", "d.jsonl", "--output", "t.tsv")


def test_reconstruct_can_skip_what_depends_on_a_bad_diff(run):
    texts_of_page = [f"{'word ' * 20}{end}" for end in "abc"]
    pages = (page(n, *map(revision, range(10 * n, 99), texts_of_page)) for n in (1, 2, 3))
    Path("a.xml").write_bytes(dump(*pages))
    run("revisions", "--input", "a.xml", "--output", "d.jsonl")
    lines = Path("d.jsonl").read_text().splitlines(keepends=True)
    lines[1], lines[5] = lines[1].replace('b\\"', 'x\\"'), "not JSON\n"
    Path("d.jsonl").write_text("".join(lines))
    flags = "reconstruct", "--input", "d.jsonl", "--output", "-", "--skip_bad_records"
    outcome = run(*flags)
    kept = {row[3]: row[-1] for row in outcome.rows}
    assert kept == {n: texts_of_page[int(n[1])] for n in ("10", "20", "21", "30", "31", "32")}
    assert outcome.counters["bad_records"] == 4
    listed = Path("beam_ssj.errors.tsv").read_text()
    assert all(told in listed for told in ("11 is damaged", "12 builds on", "22 is missing"))
    assert [row[3] for row in run(*flags, "--at", "2021-01-01").rows] == ["32"]


def test_captures_of_a_url_meet_across_files(rows):
    url, first, second = "http://a.org/", "word " * 20 + "é", "word " * 20 + "two"

    def captured(day, text, digest):
        body = text and text.encode("cp1252")
        made = (
            response(url, body, "text/html; charset=cp1252")
            if text
            else record("revisit", b"", url)
        )
        headers = f"2020-01-0{day}\r\nWARC-Record-ID: <{day}>\r\nWARC-Payload-Digest: {digest}"
        return made.replace(DATE.encode(), headers.encode())

    Path("crawl").mkdir()
    Path("crawl/a.warc").write_bytes(captured(4, None, "A") + captured(2, None, "A"))
    Path("crawl/b.warc.gz").write_bytes(gzip.compress(captured(3, second, "B")))
    Path("crawl/c.warc").write_bytes(captured(1, first, "A") + captured(3, second, "B"))
    found = [(row["revision_id"], row["kind"]) for row in rows("revisions", "crawl")]
    assert found == [("1", "text"), ("2", "unchanged"), ("3", "diff"), ("4", "revert")]
    Path("rows.parquet").rename("d.parquet")
    assert list(texts(rows("reconstruct", "d.parquet")).values()) == [first, first, second, first]


def test_captures_are_revisions_in_date_order(rows, data):
    kinds = [row["kind"] for row in rows("revisions", data / "web" / "aut-revisits.warc")]
    assert (len(kinds), kinds.count("unchanged")) == (15, 5)
    dated = rows("revisions", data / "web" / "ipwb-dates.warc")
    assert [row["timestamp"][:10] for row in dated] == ["2014-01-01"] + ["2014-02-10"] * 3


class Growth(NamedTuple):
    revision_id: str
    grew: bool


def growth(previous, current) -> Iterator[Growth]:
    yield Growth(current.revision_id, previous is None or current.length > previous.length)


def test_own_rule_and_extractor(pipeline):
    read = RevisionDiff(significant=lambda _, new: new.comment == "Revert", extract=growth)
    with pipeline:
        found = pipeline | beam.Create([str(EXAMPLE)]) | read | beam.Map(tuple)
        assert_that(found, equal_to([("14", True), ("17", True), ("16", True)]))


def test_documents_are_latest_texts(pipeline):
    known = dict(texts_in(EXAMPLE))
    with pipeline:
        found = pipeline | ReadDocuments(EXAMPLE, split_size=300) | beam.Map(tuple)
        assert_that(found, equal_to([("Canal", known["17"]), ("Lock", known["16"])]))


@pytest.mark.parametrize("pattern", ["bgwiki-*.xml.bz2", "*.multistream.xml.bz2"])
def test_the_pages_of_a_bz2_dump_are_the_same_documents_in_ranges(run, data, folder, pattern):
    (path,) = (data / "wiki").glob(pattern)
    (folder / "plain.xml").write_bytes(bz2.decompress(path.read_bytes()))
    join = "join", "--threshold", 0.05, "--with_text", "--output", "-"
    plain = run(*join, "--input", "plain.xml")
    in_ranges = run(*join, "--input", path, "--split_size", path.stat().st_size)
    assert plain.counters["pairs"] > 0
    assert (in_ranges.stdout, in_ranges.counters) == (plain.stdout, plain.counters)


def test_a_bz2_dump_is_read_as_documents_in_several_ranges(tmp_path):
    pages = [page(n, revision(n, f"w{n} " * 99)) for n in range(1, 601)]
    path = tmp_path / "d.xml.bz2"
    path.write_bytes(bz2.compress(dump(*pages), 1))
    with beam.Pipeline("FnApiRunner") as pipeline:
        splits = plan_splits(pipeline, locations_of(path), ReadOptions(), path.stat().st_size)
        assert_that(splits | beam.combiners.Count.Globally(), equal_to([8]), label="ranges")
        titles = pipeline | ReadDocuments(path, split_size=999) | beam.Map(lambda row: row.id)
        assert_that(titles, equal_to([f"Page {n}" for n in range(1, 601)]))


def test_headers_texts_and_deleted_text_agree(run, checkout):
    def rows(*flags):
        run("revisions", "--input", "examples/history.xml", "--output", "o.jsonl", *flags)
        return [json.loads(line) for line in (checkout / "o.jsonl").read_text().splitlines()]

    texts = rows("--emit", "texts")
    headers = [{name: row[name] for name in row if name != "text"} for row in texts]
    assert headers == rows("--emit", "headers")
    stored = {row["revision_id"]: (row["text"] or "").encode() for row in texts}
    deletions = [
        (stored[diff["base_id"]][position:], text.encode())
        for diff in rows("--with_deleted_text")
        for position, text in json.loads(diff["deleted_text"] or "[]")
    ]
    assert deletions
    assert all(before.startswith(text) for before, text in deletions)


@pytest.mark.parametrize("split_size", [300, 1 << 20])
def test_a_page_in_pieces_is_one_document(folder, pipeline, split_size):
    first = page(1, revision(1, "a")), page(2, revision(5, "e", 2)), page(1, revision(3, "c", 3))
    second = (
        page(1, revision(2, "b", 2)),
        page(2, revision(6, "f", 4)),
        page(1, revision(4, HIDDEN, 4)),
    )
    Path("a.xml").write_bytes(dump(*first))
    Path("b.xml.gz").write_bytes(gzip.compress(dump(*second, second[1])))
    with pipeline:
        documents = pipeline | ReadDocuments(["a.xml", "b.xml.gz"], split_size=split_size)
        found = documents | beam.Map(lambda row: (row.id, row.text))
        assert_that(found, equal_to([("Page 1", "c"), ("Page 2", "f")]))
