"""The algorithm of `passages`, without Beam."""

import corpus_oracles as oracles
import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.passages.fingerprints import (
    Fingerprints,
    decisions,
    in_text_order,
    windows_to_compare,
)
from beam_ssj.passages.units import TextBatch, unit_named


def texts_of(documents):
    texts = pa.array([text for _, text in documents], pa.large_string())
    return TextBatch(texts, texts, np.arange(len(texts)), 0)


def cuts(documents, name, min_words, *settings):
    """The cuts, and the ids of the documents that have no word left."""
    unit, batch = unit_named(name, min_words, *settings), texts_of(documents)
    fingerprints = unit.fingerprints(batch)
    found = in_text_order(
        decisions(
            Fingerprints(fingerprints.rows[::-1].copy(), fingerprints.source_keys), name == "words"
        )
    )
    if name == "words":
        windows = decisions(unit.window_fingerprints(batch, windows_to_compare(found)), False)
        found = in_text_order(pa.concat_tables([found.filter(found["is_copy"]), windows]))
    if not len(found):
        return [], set()
    spans = unit.spans(batch, found)
    firsts = found["first_record_position"].to_numpy()[spans.copies]
    rows = zip(spans.rows, *spans.in_characters(batch.texts), firsts, strict=True)
    emptied = {str(row) for row in spans.rows if spans.is_emptied[row]}
    return [(str(row), start, end, str(first)) for row, start, end, first in rows], emptied


@pytest.mark.parametrize(
    ("unit", "min_words"),
    [("words", n) for n in (1, 2, 3, 4, 7, 12, 50, 140)]
    + [(unit, n) for unit in ("line", "paragraph") for n in (1, 3)],
)
def test_cuts_are_the_oracles(unit, min_words):
    total = 0
    for seed in range(12):
        documents = oracles.patchwork(seed, longest=max(30, 2 * min_words))
        expected = oracles.cuts(documents, unit, min_words)
        emptied = dict(documents).keys() - dict(oracles.left_after(documents, expected))
        assert cuts(documents, unit, min_words) == (expected, emptied)
        total += len(expected)
    assert total > 20


@pytest.mark.parametrize("unit", ["line", "paragraph"])
@pytest.mark.parametrize(
    ("one", "other", "is_cut"),
    [
        ("Return  X+1;", "\treturn x + 1 ;", True),
        ("ÉTÉ\xa0ΟΔΟΣ", "e\u0301té οδος", True),
        ("if x < y:", "if x > y:", False),
        ("f(a, b)", "f(a)(b)", False),
        ("Let's eat, Grandma.", "Let's eat Grandma?", False),
        ("1.5", "1,5", False),
        ("1 5", "15", False),
        ("x²", "x2", False),
        ("a_b", "a b", False),
        ("*/", "*/", False),
    ],
)
def test_lines_must_agree_in_all_but_case_and_spacing(unit, one, other, is_cut):
    assert bool(cuts([("0", one), ("1", other)], unit, 1)[0]) == is_cut


def test_lines_may_be_compared_by_their_words_or_without_accents():
    assert cuts([("0", "x < y"), ("1", "x > y")], "line", 1, "words")[1] == {"1"}
    assert cuts([("0", "Café!"), ("1", "cafe!"), ("2", "cafe")], "line", 1, "symbols", True)[1] == {
        "1"
    }


def test_signs_tell_runs_apart_but_make_none():
    numbers, rule = [str(n) for n in range(60)], "|---" * 30
    texts = [" ".join(numbers), " -".join(numbers), f"a {rule}", f"b {rule}", ", ".join(numbers)]
    assert [cut[0] for cut in cuts(list(zip("01234", texts, strict=True)), "words", 50)[0]] == ["4"]


def test_few_windows_are_marked():
    words = np.random.default_rng(0).integers(0, 1000, 20_000).astype(str)
    unit = unit_named("words", 50)
    assert len(unit.fingerprints(texts_of([("0", " ".join(words))]))) < 20_000 / 12
    assert len(unit.fingerprints(texts_of([("0", "0x00, 0xff, " * 10_000)]))) < 5


def test_a_thue_morse_text_is_no_copy_of_its_complement():
    texts = [" ".join("ab"[(at.bit_count() + flip) % 2] for at in range(4096)) for flip in (0, 1)]
    assert cuts(list(zip("01", texts, strict=True)), "words", 4096) == ([], set())
