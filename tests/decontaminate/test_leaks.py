"""The algorithm of `decontaminate`, without Beam."""

from fractions import Fraction

import corpus_oracles as oracles
import pyarrow as pa
import pytest

from beam_ssj.decontaminate.leaks import ItemIndex, LeakRule, item_grams, words_of
from beam_ssj.text.tokenizer import Tokenizer


def words(rows):
    return words_of(Tokenizer(), pa.array([text for _, text in rows], pa.large_string()))


def leaks(documents, items, ngram=8, threshold="0.7", min_words=5):
    rule = LeakRule(ngram, Fraction(threshold), min_words)
    parts = [item_grams(each, rule) for half in (items[:7], items[7:]) for each in words(half)]
    index = ItemIndex(parts, rule)
    return sorted(
        (documents[row][0], items[item][0], share)
        for each in words(documents)
        for block in index.hits(each)
        for row, item, share in zip(*block, strict=True)
    )


@pytest.mark.parametrize(
    "rule", [(8, "0.7", 5), (13, "0", 5), (3, "1", 1), (1, "0.9", 1), (4, "0.5", 9), (6, "0.3", 2)]
)
def test_hits_are_the_oracles(rule):
    total = 0
    for seed in range(6):
        rows = oracles.patchwork(seed, count=60, longest=12)
        items, documents = rows[::2] + rows[1:20:2], rows[21::2]
        expected = oracles.leaks(documents, items, *rule)
        assert leaks(documents, items, *rule) == expected
        total += len(expected)
    assert total > 10


def test_a_prompt_that_all_items_share_counts_towards_each():
    prompt = "answer the following question as well as you can and show all your work"
    items = [(str(n), f"{prompt} q{n} r{n} s{n} t{n}") for n in range(40)]
    documents = [("prompt", prompt), ("most", f"x {prompt} q3 r3"), ("whole", items[5][1])]
    assert leaks(documents, items, threshold="0.8") == [("most", "3", 9 / 11), ("whole", "5", 1)]
    assert len(leaks(documents, items, threshold="0.6")) == 3 * 40


def test_an_item_does_not_run_from_one_document_into_the_next():
    documents = [("a", "one two three four five"), ("b", "six seven eight nine")]
    items = [
        ("long", "one two three four five six seven eight"),
        ("short", "one two three four five six"),
    ]
    assert leaks(documents, items) == leaks(documents, []) == []


def test_more_hits_than_one_block_holds():
    rows = [(str(n), "the same five words again") for n in range(300)]
    assert len(leaks(rows, rows)) == 300 * 300
