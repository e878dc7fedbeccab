"""The jobs that give a row for each site, against plain Python over the links."""

import gzip
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from crawls import wat

from beam_ssj.web.transforms import numbered_graph, sums

HOSTS = [f"{sub}{name}" for sub in ("", "w.") for name in ("a.com", "a-b.com", "b.co.uk", "c.org")]
HOSTS += [f"s{number}.net" for number in range(12)]


def site(host, level):
    return host.removeprefix("w.") if level == "domain" else host


@pytest.fixture
def links(folder):
    """Writes 1.wat and 2.wat, and returns their links as (source, target, anchor)."""
    rng = random.Random(0)
    pairs = (rng.sample(HOSTS + HOSTS[:8] * 3, 2) for _ in range(400))
    made = [(a, b, rng.choice("vwxyz")) for a, b in pairs if site(a, "domain") != site(b, "domain")]
    records = [wat(f"http://{a}/", (f"//{b}/{rng.randrange(3)}", text)) for a, b, text in made]
    Path("1.wat").write_bytes(b"".join(records[::2]))
    Path("2.wat").write_bytes(b"".join(records[1::2]))
    return made


CRAWL = "--input", "1.wat", "2.wat"


@pytest.mark.parametrize(("level", "count"), [("host", "links"), ("domain", "hosts")])
def test_the_commonest_anchors_of_each_site(links, run, level, count):
    named = [(source, site(target, level), anchor) for source, target, anchor in links]
    anchors = defaultdict(Counter)
    for _, target, anchor in set(named) if count == "hosts" else named:
        anchors[target][anchor] += 1
    expected = [
        [target, anchor, str(number)]
        for target in sorted(anchors)
        for anchor, number in sorted(anchors[target].items(), key=lambda x: (-x[1], x[0]))[:2]
    ]
    flags = "--by_target", "--level", level, "--top_k", 2, "--count", count, "--output", "-"
    whole = run("anchors", *CRAWL, *flags)
    assert whole.stdout.startswith(f"target_{level}\tanchor\tcount\n")
    assert whole.rows == expected
    finer = ("--level", "host") if level == "domain" else ()
    run("anchors", *CRAWL, "--by_target", *finer, "--track_hosts", "--output", "s.csv")
    assert run("aggregate", "--input", "s.csv", *flags).stdout == whole.stdout


def test_each_targets_sources_and_merged_graphs(links, run):
    weights = Counter(site(target, "domain") for _, target, _ in links)
    pairs = {(site(source, "domain"), site(target, "domain")) for source, target, _ in links}
    sources = Counter(target for _, target in pairs)
    order = sorted(sources, key=lambda target: (-sources[target], -weights[target], target))
    flags = "--level", "domain", "--by_target", "--output", "-"
    whole = run("edges", *CRAWL, *flags)
    assert whole.rows == [[each, str(sources[each]), str(weights[each])] for each in order]
    for name in "1.tsv", "2.parquet":
        run("edges", "--input", f"{name[0]}.wat", "--level", "host", "--output", f"s{name}")
    assert run("aggregate", "--input", "s*", *flags).stdout == whole.stdout
    merged = run("aggregate", "--input", "s*", "--output", "-")
    assert merged.stdout == run("edges", *CRAWL, "--level", "host", "--output", "-").stdout


@pytest.mark.parametrize(("level", "shards"), [("host", 50), ("domain", 3)])
def test_numbered_vertices_and_edges(links, run, monkeypatch, level, shards):
    def name(host):
        return ".".join(site(host, level).split(".")[::-1])

    monkeypatch.setattr(numbered_graph, "_SAMPLE_SIZE", 9)
    monkeypatch.setattr(sums, "_BATCH_ROWS", 3)
    hosts = Counter(map(name, {host for link in links for host in link[:2]}))
    ids = {each: number for number, each in enumerate(sorted(hosts))}
    edges = sorted({(ids[name(source)], ids[name(target)]) for source, target, _ in links})
    flags = "--vertices", "v.txt", "--output", "e.txt.gz", "--num_shards", shards
    run("edges", *CRAWL, "--level", level, *flags)
    assert Path("v.txt").read_text().splitlines() == [
        f"{number}\t{each}" + f"\t{hosts[each]}" * (level == "domain")
        for each, number in ids.items()
    ]
    written = gzip.decompress(Path("e.txt.gz").read_bytes()).decode()
    assert written == "".join(f"{source}\t{target}\n" for source, target in edges)


def test_an_empty_graph_is_numbered_and_a_table_has_its_header(folder, run):
    Path("s.tsv").write_text("source\ttarget\tweight\n")
    outcome = run("aggregate", "--input", "s.tsv", "--vertices", "v.csv", "--output", "-")
    assert (outcome.stdout, Path("v.csv").read_text()) == ("from_id\tto_id\n", "id,name\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("anchors --level host", "level needs by_target"),
        ("anchors --top_k 2", "top_k needs by_target"),
        ("anchors --by_target --top_k 2 --track_hosts", "cannot be tracked"),
        ("edges --by_target", "needs --level"),
        ("edges --level host --by_target --vertices v.txt", "cannot go with"),
        (
            "aggregate --vertices v.txt --top_k 2",
            "--top_k is for anchors, and --vertices for edges",
        ),
        ("aggregate", "with --level alone"),
    ],
)
def test_wrong_calls(folder, refused, arguments, message):
    Path("s.tsv").write_text("target\tsources\tweight\na.com\t1\t1\n")
    assert message in refused(*arguments.split(), "--input", "s.tsv", "--output", "o.tsv")
