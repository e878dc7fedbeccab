import pickle
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import apache_beam as beam
import plain_authors
import pytest
from apache_beam.testing.util import assert_that, equal_to
from wiki_dumps import HIDDEN, busy_dump, dump, page, revision, revisions

from beam_ssj import Authors
from beam_ssj.revisions.authorship import tokens, tracker
from beam_ssj.revisions.authorship.attribution import Attribution
from beam_ssj.revisions.authorship.effects import effects, reverts
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of
from beam_ssj.revisions.authorship.tokens import tokenized


def final_tokens(found):
    rows = (row for table in found.tokens() for row in table.to_pylist())
    return [(row["token"], int(row["revision_id"])) for row in rows]


def words_of(text):
    sentences = (each for paragraph in paragraphs_of(text) for each in sentences_of(paragraph))
    found = tokenized(sentences)
    return found.spellings.take(found.words).to_pylist()


def origins(*texts):
    """The last text, with each word's revision after it."""
    written = final_tokens(Attribution([PageHistory(revisions(texts), "T")]))
    return " ".join(f"{word}{origin}" for word, origin in written if word.isalpha())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The [[Mill|mills]]' €5", "the [[ mill | mills ]] ' € 5"),
        ("{{a}}<!--b--> [[[c]]]", "{{ a }} <!-- b --> [[ [ c ]] ]"),
        ("a\tb\r\nc xhttp://d.e f", "a b c x http : / / d . e f"),
        ("{{a|}}", "{{ a | } }"),
        ("<!--->A--->b °c…«d»", "<!-- - > a - --> b °c… « d »"),
    ],
)
def test_tokens_are_wikiwhos(text, words):
    assert words_of(text) == words.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("磨坊mill，在1920年。", "磨 坊 mill ， 在 1920 年 。"),
        ("ミルは𠮷\U000e0100x", "ミ ル は 𠮷 x"),
        ("น้ำมันoil", "น้ ำ มั น oil"),
        ("물레 방아 चक्की", "물레 방아 चक्की"),
    ],
)
def test_scripts_without_spaces_are_cut_into_characters(text, words):
    assert words_of(text) == words.split()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a b c", "a X c d"], "a0 x1 c0 d1"),
        (["a b\n\nc d", "c d\n\na b"], "c0 d0 a0 b0"),
        (["one. two. \n\nc", "two. \n\nc\none."], "two0 c0 one0"),
        (["a b\n\nc", "c", "c\n\ne", "c\n\ne\n\na b"], "c0 e2 a0 b0"),
        (["a b c", "a c", "a b c"], "a0 b0 c0"),
        (["a b", "", "a b"], "a0 b0"),
        (["每年秋天", "每年夏天"], "每0 年0 夏1 天0"),
        (["a b", "a b\n\na b"], "a0 b0 a1 b1"),
        (["a b " + "1 " * 600, "gone", "a c b " + "1 " * 600], "a0 c2 b0"),
    ],
)
def test_a_token_keeps_its_first_author(texts, expected):
    assert origins(*texts) == expected


def random_texts(rng):
    texts, parts = [""], ["a ", "b ", "word. ", "\n", "\n\n", "[[", "É", "{|", "<ref>", "; ", "\0"]
    parts += rng.choice([[], ["磨", "น", "\u0e49", "\ufe0f", "-->", "«", "\x01"]])
    parts = rng.choice([parts, ["a ", "b ", "c "], [*parts, *(f"w{n} " for n in range(99))]])
    for _ in range(30):
        base = rng.choice(texts[-4:])
        at = rng.randint(0, len(base))
        inserted = "".join(rng.choices(parts, k=rng.choice([0, 1, 1, 20, 20, 250])))
        edited = base[:at] + inserted + base[at + rng.choice([0, 3, 99, 999]) :]
        texts.append(rng.choice([edited] * 6 + [inserted, base[:at] + base[: at // 2]]))
    return texts


@pytest.mark.parametrize("seed", range(30))
def test_the_kernels_equal_the_obvious_python_in_any_order_of_the_dump(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(tracker, "_SHORT_TEXT", 100)
    monkeypatch.setattr(tokens, "_CHARACTERS_AT_ONCE", 3000)
    texts, pattern = random_texts(rng), re.compile(r"w\w*|\[\[|x?")
    shuffled = rng.sample(revisions(texts), len(texts))
    # The page before it has the same sentences, and none of its tokens may be passed on.
    earlier = PageHistory(revisions([*texts[::-3], ""]), "S")
    found = Attribution([earlier, PageHistory(shuffled, "T", {"m": pattern})])
    changes, last = plain_authors.track(texts, short_text=100)
    _, counted = found.counts()
    rows, written = list(effects(*counted, 15)), Counter(origin for _, origin in last)
    assert final_tokens(found) == last
    assert [row[5:9] for row in rows] == [(*each, written[n]) for n, each in enumerate(changes)]
    matches = [Counter(filter(None, pattern.findall(text))) for text in ["", *texts]]
    assert [(row.m_added, row.m_removed) for row in rows] == [
        ((new - old).total(), (old - new).total()) for old, new in pairwise(matches)
    ]
    assert pickle.loads(pickle.dumps(rows[-1])).m_added == rows[-1].m_added


def test_pages_that_are_tracked_together_stay_apart():
    histories = [["a b", "a b c"], [], ["x", "a b c"], [""], ["y", "z", "a b d"]]
    pages = [PageHistory(revisions(texts), "T") for texts in histories]
    (table,) = Attribution(pages).tokens()
    assert table["position"].to_pylist() == [0, 1, 2] * 3
    assert "".join(table["revision_id"].to_pylist()) == "001111222"


@pytest.mark.parametrize(
    ("limit", "value", "expected"),
    [
        ("_MAX_STEPS", 99, "a0 b0 c0 y1 z0"),
        ("_MAX_STEPS", 3, "a1 b1 c1 y1 z1"),
        ("_LONG_PASSAGE", 3, "a0 b0 c0 y1 z0"),
    ],
)
def test_words_that_are_not_matched_within_the_limits_are_new(monkeypatch, limit, value, expected):
    monkeypatch.setattr(tracker, "_MAX_STEPS", 3)
    monkeypatch.setattr(tracker, limit, value)
    assert origins("a b c x z", "a b c y z") == expected


@pytest.mark.parametrize("radius", [1, 2, 15])
def test_reverts_are_the_obvious_ones(radius):
    digests, expected = random.Random(radius).choices([None, *"abcdefgh"], k=300), {}
    for place, digest in enumerate(digests):
        same = [at for at in range(max(0, place - radius - 1), place) if digests[at] == digest]
        if digest and same and same[-1] < place - 1:
            expected[place] = range(same[-1] + 1, place)
    assert reverts(digests, radius) == expected != {}


def test_each_kind_of_row(run):
    edits = [("Ann", "a b"), ("Bob", "a x"), ("Cy", HIDDEN), ("Ann", "a b"), ("Bob", "a b c d")]
    by = "<contributor><username>{}</username></contributor>".format
    history = (revision(n, text, n, by(name)) for n, (name, text) in enumerate(edits, 1))
    Path("a.xml").write_bytes(dump(page(1, *history), page(2, revision(9, "talk"), ns=1)))

    def rows(*flags):
        return run("authors", "--input", "a.xml", "--namespaces", 0, "--output", "-", *flags).rows

    assert rows("--at", "2020-01-03") == [
        ["1", "0", "a", "1", "Ann", "2020-01-01T00:00:00Z"],
        ["1", "1", "x", "2", "Bob", "2020-01-02T00:00:00Z"],
    ]
    assert [row[5:11] for row in rows("--by", "revision")] == [
        ["2", "0", "0", "2", "", ""],
        ["1", "1", "0", "0", "4", ""],
        ["", "", "", "", "4", ""],
        ["0", "1", "1", "0", "", "2,3"],
        ["2", "0", "0", "2", "", ""],
    ]
    assert {row[9] for row in rows("--by", "revision", "--radius", 1)} == {""}
    shares = [(row[2], int(row[3]), float(row[4])) for row in rows("--by", "contributor")]
    assert shares == [("Ann", 2, 0.5), ("Bob", 2, 0.5)]


def test_a_row_by_revision_has_its_header_and_its_matches(run, refused):
    history = (
        revision(3, "abc", 3, '<contributor deleted="deleted"/>'),
        revision(4, HIDDEN, 2, "<contributor><ip>10.0.0.1</ip></contributor><minor/>"),
        revision(5, "a=b a=c", 1, "<contributor><username>Ann</username><id>7</id></contributor>"),
    )
    Path("a.xml").write_bytes(dump(page(1, *history, ns=2), page(2, revision(6, HIDDEN))))
    job = "authors", "--input", "a.xml", "--output", "-"
    found = run(*job, "--by", "revision", "--count", "pairs=a=(.)", "--count", "c=c")
    assert found.stdout.partition("\n")[0].split()[11:] == [
        *("namespace", "contributor_id", "anonymous", "minor", "length", "sha1"),
        *("pairs_added", "pairs_removed", "c_added", "c_removed"),
    ]
    assert [row[11:16] + row[17:] for row in found.rows] == [
        ["2", "7", "false", "false", "7", "2", "0", "1", "0"],
        ["2", "", "true", "true", "", "", "", "", ""],
        ["2", "", "", "false", "3", "0", "2", "0", "0"],
        ["0", "", "", "false", "", "", "", "", ""],
    ]
    assert int(found.rows[2][16], 36) == 0xA9993E364706816ABA3E25717850C26C9CD0D89D
    assert [row[2:4] for row in run(*job).rows] == [["abc", "3"]]
    assert "count is only for" in refused(*job, "--count", "a=b")
    for counts, message in {
        "a": "NAME=REGEX",
        "a=(": "not a regular expression",
        "1a=b": "cannot name a count",
        "a=b --count a=c": "a name of its own",
    }.items():
        assert message in refused(*job, "--by", "revision", "--count", *counts.split())


def test_the_sha1_is_the_one_that_a_wiki_gives(run, data):
    path = data / "wiki" / "simplewiki-sample.xml"
    rows = run("authors", "--input", path, "--by", "revision", "--output", "-").rows
    stated = set(re.findall(r"<sha1>(\w+)</sha1>", path.read_text()))
    assert {row[16] for row in rows if row[16]} == stated != set()


def test_rows_with_counts_survive_a_shuffle(pipeline, folder):
    Path("a.xml").write_bytes(dump(page(1, revision(1, "a a b"))))
    with pipeline:
        rows = pipeline | beam.Create(["a.xml"]) | Authors("revision", count={"a": "a"})
        found = rows | beam.Reshuffle() | beam.Map(lambda row: (row.added, row.a_added))
        assert_that(found, equal_to([(3, 2)]))


def test_splitting_changes_nothing(run):
    Path("a.xml").write_bytes(busy_dump())
    job = "authors", "--input", "a.xml", "--by", "revision", "--output", "-"
    assert run(*job).rows == run(*job, "--split_size", 9000).rows != []


def test_a_page_past_the_limit_is_refused_or_listed(run, refused, monkeypatch):
    monkeypatch.setattr("beam_ssj.revisions.authorship.budget.MAX_HELD_BYTES", 5000)
    long = (revision(number, f"w{number}") for number in range(1, 9))
    Path("a.xml").write_bytes(dump(page(1, *long), page(2, revision(9, "short"))))
    job = "authors", "--input", "a.xml", "--output", "out.tsv"
    assert "'Page 1' is past the limit" in refused(*job)
    assert "radius is only for" in refused(*job, "--radius", 3)
    assert run(*job, "--skip_bad_records").counters["rows"] == 1
    assert "Page 1" in Path("out.tsv.errors.tsv").read_text()
