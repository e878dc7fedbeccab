"""The algorithm of `passages`, without Beam."""

import corpus_oracles as oracles
import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.passages.repeats import Marks, doubts, in_text_order, verdicts
from beam_ssj.passages.units import Texts, unit_named
from beam_ssj.text.tokenizer import Tokenizer


def texts_of(documents):
    texts = pa.array([text for _, text in documents], pa.large_string())
    return Texts(texts, np.arange(len(texts)), 0)


def cuts(documents, name, min_words):
    """The cuts, and the ids of the documents that have no word left."""
    unit, some = unit_named(name, min_words, Tokenizer()), texts_of(documents)
    marks = unit.marks(some)
    found = in_text_order(verdicts(Marks(marks.rows[::-1].copy(), marks.shelves), name == "words"))
    if name == "words":
        windows = verdicts(unit.window_marks(some, doubts(found)), False)
        found = in_text_order(pa.concat_tables([found.filter(found["is_copy"]), windows]))
    if not len(found):
        return [], set()
    spans = unit.spans(some, found)
    firsts = found["first_place"].to_numpy()[spans.copies]
    rows = zip(spans.rows, *spans.in_characters(some.texts), firsts, strict=True)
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


def test_few_windows_are_marked():
    words = np.random.default_rng(0).integers(0, 1000, 20_000).astype(str)
    unit = unit_named("words", 50, Tokenizer())
    assert len(unit.marks(texts_of([("0", " ".join(words))]))) < 20_000 / 12
    assert len(unit.marks(texts_of([("0", "0x00, 0xff, " * 10_000)]))) < 5


def test_a_thue_morse_text_is_no_copy_of_its_complement():
    texts = [" ".join("ab"[(at.bit_count() + flip) % 2] for at in range(4096)) for flip in (0, 1)]
    assert cuts(list(zip("01", texts, strict=True)), "words", 4096) == ([], set())
