import random
from collections import Counter
from pathlib import Path

import pytest
from wiki_dumps import HIDDEN, busy_dump, dump, page, revision, revisions

from beam_ssj.revisions.authorship import matching
from beam_ssj.revisions.authorship.page import PageAuthors, reverts
from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of, tokens_of


def words_of(text):
    sentences = (each for paragraph in paragraphs_of(text) for each in sentences_of(paragraph))
    return [word for sentence in sentences for word in tokens_of(sentence)]


def origins(*texts):
    """The last text, with each word's revision after it."""
    tokens = PageAuthors(revisions(texts)).tokens()
    return " ".join(row.token + row.revision_id for row in tokens if row.token.isalpha())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The [[Mill|mills]]' €5", "the [[ mill | mills ]] ' € 5"),
        ("{{a}}<!--b--> [[[c]]]", "{{ a }} <!-- b --> [[ [ c ]] ]"),
        ("a\tb\r\nc xhttp://d.e f", "a b c x http : / / d . e f"),
        ("{{a|}}", "{{ a | } }"),
    ],
)
def test_tokens_are_wikiwhos(text, words):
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
        (["a b", "a b\n\na b"], "a0 b0 a1 b1"),
        (["a b " + "1 " * 600, "gone", "a c b " + "1 " * 600], "a0 c2 b0"),
    ],
)
def test_a_token_keeps_its_first_author(texts, expected):
    assert origins(*texts) == expected


@pytest.mark.parametrize("seed", range(30))
def test_counts_add_up_to_each_text(monkeypatch, seed):
    rng, texts = random.Random(seed), [""]
    monkeypatch.setattr("beam_ssj.revisions.authorship.tracker._SHORT_TEXT", 30)
    if seed % 2:
        monkeypatch.setattr(matching, rng.choice(["_LONG_PASSAGE", "_MAX_STEPS"]), 3)
    parts = ["a ", "b ", "word. ", "\n", "\n\n", "[[", "É", "{|", "<ref>", "; "]
    for _ in range(40):
        base = rng.choice(texts[-4:])
        at = rng.randint(0, len(base))
        inserted = "".join(rng.choices(parts, k=rng.choice([0, 1, 20])))
        texts.append(base[:at] + inserted + base[at + rng.choice([0, 3, 99]) :])
    found, size = PageAuthors(revisions(texts)), 0
    written = Counter(row.revision_id for row in found.tokens())
    assert [row.token for row in found.tokens()] == words_of(texts[-1])
    for text, row in zip(texts, found.effects(15), strict=True):
        size += row.added + row.restored - row.removed
        assert size == len(words_of(text))
        assert row.restored >= 0 and row.added >= row.surviving == written[row.revision_id]


@pytest.mark.parametrize("radius", [1, 2, 15])
def test_reverts_are_the_obvious_ones(radius):
    digests, expected = random.Random(radius).choices([None, *"abcdefgh"], k=300), {}
    for place, digest in enumerate(digests):
        same = [at for at in range(max(0, place - radius - 1), place) if digests[at] == digest]
        for reverted in range(same[-1] + 1, place) if digest and same else ():
            expected.setdefault(reverted, place)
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
    assert [row[5:] for row in rows("--by", "revision")] == [
        ["2", "0", "0", "2", ""],
        ["1", "1", "0", "0", "4"],
        ["", "", "", "", "4"],
        ["0", "1", "1", "0", ""],
        ["2", "0", "0", "2", ""],
    ]
    assert {row[-1] for row in rows("--by", "revision", "--radius", 1)} == {""}
    shares = [(row[2], int(row[3]), float(row[4])) for row in rows("--by", "contributor")]
    assert shares == [("Ann", 2, 0.5), ("Bob", 2, 0.5)]


def test_the_latest_text_is_the_latest_in_time():
    first, imported = revisions(["new", "old"])
    tokens = PageAuthors([first, imported._replace(timestamp="2001")]).tokens()
    assert [row.token for row in tokens] == ["new"]


def test_splitting_changes_nothing(run):
    Path("a.xml").write_bytes(busy_dump())
    job = "authors", "--input", "a.xml", "--by", "revision", "--output", "-"
    assert run(*job).rows == run(*job, "--split_size", 9000).rows != []


def test_a_page_past_the_limit_is_refused_or_listed(run, refused, monkeypatch):
    monkeypatch.setattr("beam_ssj.revisions.authorship.page.MAX_HELD_BYTES", 5000)
    long = (revision(number, f"w{number}") for number in range(1, 9))
    Path("a.xml").write_bytes(dump(page(1, *long), page(2, revision(9, "short"))))
    job = "authors", "--input", "a.xml", "--output", "out.tsv"
    assert "'Page 1' is past the limit" in refused(*job)
    assert "radius is only for" in refused(*job, "--radius", 3)
    assert run(*job, "--skip_bad_records").counters["rows"] == 1
    assert "Page 1" in Path("out.tsv.errors.tsv").read_text()
