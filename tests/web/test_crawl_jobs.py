import csv
import subprocess
import sys
from pathlib import Path

import pytest
from crawls import record, response, wat, zipped

from beam_ssj.steps import shuffle

ODD = "=1+1", "'=quoted", '"a", b', "-", "null"
PAGES = [
    wat("http://a.com/p?id=1", *[("//x.org", "Footer")] * 3, ("//y.org", "news", "nofollow")),
    wat("http://www.b.com/", ("//x.org", "news"), *(("//w.y.org", text) for text in ODD)),
    wat("http://a.com/p?id=1", ("//x.org", "footer"), ("//x.org", ""), ("/own", "own")),
    wat("http://c.com/id", ("//x.org", "News\t"), *(("//y.org", text) for text in ODD)),
]


@pytest.fixture
def crawl(folder):
    (folder / "1.wat.gz").write_bytes(zipped(*PAGES[:2]))
    (folder / "2.wat.gz").write_bytes(zipped(*PAGES[2:]))
    return "--input", "1.wat.gz", "2.wat.gz", "--output", "-"


def test_the_known_answers_of_a_real_file(data, run):
    real = "--input", data / "web" / "cc2026.wat.gz", "--output", "-"
    anchors = run("anchors", *real)
    assert (len(anchors.rows), anchors.rows[0]) == (3972, ["youtube", "119"])
    assert sum(int(row[1]) for row in anchors.rows) == 6003
    wanted = {"files": 1, "records": 400, "pages": 133, "external_links": 9790, "bad_records": 0}
    assert wanted.items() <= anchors.counters.items()
    assert anchors.counters["shuffled_rows"] == 3972
    by_hosts = run("anchors", *real, "--count", "hosts")
    assert by_hosts.rows[:2] == [["facebook", "7"], ["twitter", "6"]]
    sizes = [int(row[1]) for row in run("links", *real, "--min_links", 5).rows]
    assert (len(sizes), sum(size > 5 for size in sizes)) == (49, 39)


def test_a_crawls_warc_and_wat_give_the_same_links(data, run):
    files = [data / "web" / name for name in ("cc2014.wat", "cc2014.warc", "cc2017-nolinks.wat")]
    rows = run("edges", "--input", *files, "--output", "-").rows
    shared = [row for row in rows if row[0].endswith("photo=496")]
    assert [row[4][:16] for row in shared] == ["", "", "creative commons", "creative commons"]
    assert shared[::2] == shared[1::2]


def test_min_count_waits_for_the_final_sums(crawl, run, monkeypatch):
    monkeypatch.setattr(shuffle, "_MOST_CUT_BYTES", 0)  # every batch is shuffled by itself
    outcome = run("anchors", *crawl, "--min_count", 3)
    assert outcome.stdout == "anchor\tcount\nfooter\t4\nnews\t3\n"
    assert outcome.counters["shuffled_rows"] == 14


def test_targets_hosts_and_nofollow(crawl, run):
    outcome = run("anchors", *crawl, "--by_target", "--count", "hosts", "--min_count", 2)
    assert outcome.stdout == "target_url\tanchor\tcount\nhttp://x.org/\tnews\t2\n"
    outcome = run("anchors", *crawl, "--track_hosts", "--skip_nofollow")
    assert outcome.stdout.startswith("host\tanchor\tcount\na.com\tfooter\t4\nc.com\t")
    assert outcome.counters["skipped_nofollow"] == 1


def test_links_gives_a_url_once_and_merges(crawl, run):
    assert run("links", *crawl).rows == [["http://c.com/id", "6"], ["http://www.b.com/", "6"]]
    for name in "12":
        run("links", "--input", f"{name}.wat.gz", "--min_links", 1, "--output", f"s{name}.tsv")
    chosen = "--min_links", 2, "--url_pattern", r"com|\?id"
    merged = run("aggregate", "--input", "s*.tsv", "--output", "-", *chosen)
    assert merged.stdout == "url\texternal_links\nhttp://a.com/p?id=1\t4\n"
    assert len(run("aggregate", "--input", "s*.tsv", "--output", "-").rows) == 2


def test_the_domain_graph(crawl, run):
    header, *rows = run("edges", *crawl, "--level", "domain").stdout.replace("\t", " ").splitlines()
    assert header == "source target weight"
    assert rows[:3] == ["a.com x.org 5", "b.com y.org 5", "c.com y.org 5"]
    assert rows[3:] == ["a.com y.org 1", "b.com x.org 1", "c.com x.org 1"]


@pytest.mark.parametrize("formats", [("1.csv", "2.parquet"), ("1.jsonl", "2/")])
def test_merged_segments_equal_one_run(crawl, run, formats):
    for name in formats:
        run("anchors", "--input", f"{name[0]}.wat.gz", "--track_hosts", "--output", f"s{name}")
    options = ("--count", "hosts") if "2/" in formats else ("--min_count", 2)
    whole = run("anchors", *crawl, *options)
    assert len(whole.rows) == 7
    assert run("aggregate", "--input", "s*", "--output", "-", *options).stdout == whole.stdout


def test_headerless_files_merge_and_csv_holds_no_formula(folder, run, refused):
    (folder / "a.txt").write_text('"open\t2\n=cmd\t1\n"both"\t1\nbroken\nx\ty\n')
    (folder / "part-r-00000").write_text("h.com\t=cmd\t4\ni.com\t=cmd\t1\n")
    inputs = "aggregate", "--input", "a.txt", "part-r-00000", "--output", "o.csv"
    assert "a.txt, line 4" in refused(*inputs)
    assert "--track_hosts" in refused(*inputs, "--count", "hosts")
    assert run(*inputs, "--skip_bad_records").counters["bad_records"] == 2
    with open("o.csv", newline="") as lines:
        assert list(csv.reader(lines))[1:] == [["'=cmd", "6"], ['"open', "2"], ['"both"', "1"]]


def test_bad_records_and_urls_are_listed_and_end_nothing(folder, run):
    records = [
        record("metadata", b'{"Envelope": {', content_type="application/json"),
        wat("http://a.com/", ("http://[no", "bad"), ("//x.org", "good")),
        wat("http://not valid/", ("//x.org", "lost")),
    ]
    (folder / "in.wat.gz").write_bytes(zipped(*records))
    outcome = run("anchors", "--input", "in.wat.gz", "--output", "-", "--errors", "e.tsv")
    assert outcome.rows == [["good", "1"]]
    wanted = {"bad_records": 3, "unreadable_records": 2, "bad_urls": 1, "damaged_files": 0}
    assert wanted.items() <= outcome.counters.items()
    listed = [line.split("\t")[:3] for line in Path("e.tsv").read_text().splitlines()[1:]]
    offsets = [sum(map(len, records[:number])) for number in range(3)]
    assert listed == [["in.wat.gz", "byte", str(offset)] for offset in offsets]


def test_a_truncated_file_fails_unless_it_may_be_skipped(folder, run, refused):
    (folder / "cut.wat.gz").write_bytes(zipped(*PAGES[:2])[:-30])
    job = "anchors", "--input", "cut.wat.gz", "--output", "-"
    assert f"cut.wat.gz, byte {len(PAGES[0])}: truncated" in refused(*job)
    outcome = run(*job, "--skip_bad_records")
    assert outcome.rows == [["footer", "3"], ["news", "1"]]
    assert outcome.counters["damaged_files"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("anchors --input x.wet --skip_bad_records", "x.wet: a WET file"),
        ("anchors", "--input or --manifest"),
        ("anchors --manifest paths", "--base"),
        ("anchors --manifest paths --base . --segment 8", "no segment 8; it has 7"),
        ("anchors --manifest paths --base .", "segments/7/a.wat: no such file"),
        ("anchors --input x.wet --segment 7", "for --manifest"),
        ("anchors --input x.wet --track_hosts --count hosts", "every count 1"),
        ("links --input x.wet --url_pattern (", "not a regular expression"),
        ("aggregate --input paths --min_count 2 --min_links 2", "is for anchors"),
        ("aggregate --input paths", "not an output of anchors"),
    ],
)
def test_wrong_calls(folder, refused, arguments, message):
    (folder / "x.wet").write_bytes(record("conversion", b"text"))
    (folder / "paths").write_text("segments/7/a.wat\n")
    assert message in refused(*arguments.split(), "--output", "o.tsv")


def test_two_workers_agree_with_one(crawl, run):
    command = [sys.executable, "-m", "beam_ssj.main", "anchors", *crawl[:3]]
    done = subprocess.run([*command, "--output=o.tsv", "--workers=2"], capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert Path("o.tsv").read_text() == run("anchors", *crawl).stdout


def test_skipping_nofollow_warns_of_wat_files_that_never_recorded_it(data, crawl, run):
    old = run("anchors", "--input", data / "web" / "cc2014.wat", "--output", "-", "--skip_nofollow")
    assert "before August 2017" in old.stderr
    assert "2017" not in run("anchors", *crawl, "--skip_nofollow").stderr


def test_a_page_past_the_parsers_limits_is_listed_and_costs_no_other(folder, run):
    bold = "".join(f"<b x={number}>" for number in range(4000))
    pages = [f"<p>{bold}" + "<p>x</p>" * 4000, "<div>" * 200_000, "<a href=//b.org>Kept</a>"]
    records = (response("http://a.com/", page.encode()) for page in pages)
    (folder / "x.warc").write_bytes(b"".join(records))
    outcome = run("anchors", "--input", "x.warc", "--output", "o.tsv")
    assert (folder / "o.tsv").read_text() == "anchor\tcount\nkept\t1\n"
    assert outcome.counters["unreadable_records"] == 2
    assert (folder / "o.tsv.errors.tsv").read_text().count("limit of") == 2
