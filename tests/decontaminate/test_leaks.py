"""The algorithm of `decontaminate`, without Beam."""

from fractions import Fraction

import corpus_oracles as oracles
import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.decontaminate.item_grams import VARIANTS, LeakRule, item_grams, tokens_of
from beam_ssj.decontaminate.item_index import ItemIndex
from beam_ssj.decontaminate.variants import ALL_FIELDS, variants_of
from beam_ssj.fields.marked_text import system_message
from beam_ssj.rows import ready_text
from beam_ssj.text.tokenizer import Tokenizer

QUESTION = "A ferry leaves every twelve minutes and a tram every eighteen. When do both leave?"
ANSWER = " ".join(f"step{n}" for n in range(40))
INSTRUCTION = f"Read the problem below and think it over, {ANSWER}, and then give your answer."


def search(documents, variants, rule, test_sets=None, tokenizer="words"):
    """(document's row, item's row, coverage)"""
    tokenizer, variants = Tokenizer(tokenizer, view="text"), pa.array(variants, VARIANTS)
    halves = variants[:7], variants[7:]
    parts = [part for half in halves for _, part in item_grams(tokenizer, half, rule)]
    index = ItemIndex(parts, np.array(test_sets or [0] * len(variants)), rule)
    return [
        hit
        for each in tokens_of(tokenizer, pa.array(documents, pa.large_string()))
        for block in index.hits(each)
        for hit in zip(*block, strict=True)
    ]


def leaks(documents, items, ngram=8, threshold="0.7", min_words=5):
    """The plain rule, for (id, text) rows."""
    rule = LeakRule(ngram, Fraction(threshold), min_words, count_boilerplate=True)
    variants = [[(ALL_FIELDS, text)] for _, text in items]
    found = search([text for _, text in documents], variants, rule)
    return sorted((documents[row][0], items[item][0], share) for row, item, share in found)


def held(documents, items, threshold="0.7", **settings):
    """The rows of the items that each document holds. An item is its fields, and may have lists."""
    fields = [[each if isinstance(each, str) else ready_text(each) for each in i] for i in items]
    rule = LeakRule(8, Fraction(threshold), 5)
    found = search(documents, list(map(variants_of, fields)), rule, **settings)
    return [[item for row, item, _ in found if row == at] for at in range(len(documents))]


def problem(number, words=12):
    return " ".join(f"p{number}w{at}" for at in range(words))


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


def test_boilerplate_that_is_counted_counts_towards_each_item():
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
    assert leaks(documents, items) == leaks(documents, [("none", "")]) == []


@pytest.mark.parametrize("more", [[ANSWER], [ANSWER.split()], ["", ANSWER, "7"], [[ANSWER], "x"]])
def test_more_fields_hide_no_leak_of_the_first(more):
    assert held([f"So: {QUESTION} Soon.", "x"], [[QUESTION, *more]]) == [[0], []]
    assert held([QUESTION], [[[QUESTION, ANSWER], *more]]) == [[0]]


def test_more_fields_hide_no_leak_among_random_items_with_boilerplate():
    total = 0
    for seed in range(8):
        texts = [text for _, text in oracles.patchwork(seed, count=120, longest=15)]
        firsts = list(dict.fromkeys(texts[:40]))
        alone = held(texts[80:], [[first] for first in firsts])
        both = held(texts[80:], list(zip(firsts, texts[40:], strict=False)))
        assert all(set(one) <= set(other) for one, other in zip(alone, both, strict=True))
        total += sum(map(len, alone))
    assert total > 50


@pytest.mark.parametrize(
    "item",
    [
        ["Largest planet?", ["Mars", "Venus", "Jupiter", "the Earth"]],
        [
            "Largest planet?",
            ["Mars", "Venus", "Jupiter", "the Earth"],
            "The third, as it is a giant.",
        ],
        ["Largest planet?", ["(A)Mars", "(B)Venus", "(C)Jupiter", "(D)the Earth"]],
        ["Largest planet?", "Mars", "Venus", "Jupiter", "the Earth"],
        ["Largest", "planet?", "Mars", "Venus", "Jupiter", "the Earth"],
        ["Largest planet? a) Mars b) Venus c) Jupiter d) the Earth"],
        ["Largest planet?\nMars\nVenus\nJupiter\nthe Earth"],
    ],
)
def test_labels_between_options_hide_no_leak(item):
    shapes = (
        "Largest planet? {}Mars {}Venus {}Jupiter {}the Earth",
        "{}Mars {}Venus {}Jupiter {}the Earth",
    )
    labels = [[""] * 4, ["A. ", "B. ", "C. ", "D. "], [f"\n({n}) " for n in "1234"]]
    documents = [shape.format(*each) for shape in shapes for each in labels]
    assert held(documents, [item]) == [[0]] * 3 + [[]] * 3


@pytest.mark.parametrize("count", [3, 30, 300])
@pytest.mark.parametrize("layout", ["{} {}", "{1} {0}", None])
@pytest.mark.parametrize("threshold", ["0.7", "0"])
def test_an_instruction_that_many_items_share_is_boilerplate(count, layout, threshold):
    items = [[INSTRUCTION, problem(n)] for n in range(count)]
    items = [[layout.format(*item)] for item in items] if layout else items
    documents = [f"{problem(-1)} {INSTRUCTION} {problem(-2)}", " ".join(items[1]), problem(2)]
    assert held(documents, items, threshold) == [[], [1], [2]]


def test_an_item_with_few_words_of_its_own_needs_its_instruction():
    items = [[f"{INSTRUCTION} {n} + {n}"] for n in range(5)]
    assert held([f"{INSTRUCTION} 3 + 3", f"{INSTRUCTION} 3 + 9", "3 + 3"], items) == [[3], [], []]


def test_what_few_items_share_is_no_boilerplate():
    others = [[problem(n), "x"] for n in range(200)]
    passage = [[INSTRUCTION, f"why {n}"] for n in range(4)]
    assert held([INSTRUCTION], passage + others) == [[0, 1, 2, 3]]
    assert held([QUESTION], [[QUESTION]] * 12) == [list(range(12))]
    variants = [[f"{INSTRUCTION} {n}"] for n in range(3)]
    assert held([INSTRUCTION], variants, test_sets=[0, 1, 2]) == [[0, 1, 2]]


def test_a_stem_that_many_items_share_is_no_leak_of_them():
    stem = "Which of the following is true?"
    items = [[stem if n < 10 else problem(n), [f"x{n}", f"y{n}"]] for n in range(500)]
    assert held([f"{stem} A. up B. down", f"{stem} A. x3 B. y3"], items) == [[], [3]]


def test_system_messages_hide_no_leak():
    assert held([system_message(QUESTION)], [[QUESTION]]) == [[0]]
    assert held([QUESTION], [[f"{system_message(INSTRUCTION)} {QUESTION}"]]) == [[0]]


@pytest.mark.parametrize("tokenizer", ["words", "symbols", "chars"])
def test_min_words_allows_for_tokens_of_one_character(tokenizer):
    short = ["下列说法正确的是", "次のうち正しいのは", "ข้อใดถูกต้อง", "which one is true"]
    long = ["光在真空中的速度是多少", "แสงเดินทางในสุญญากาศเร็วเท่าใด", "how fast does light go"]
    found = held(short + long, [[text] for text in short + long], tokenizer=tokenizer)
    assert found == [[], [], [], [], [4], [5], [6]]


def test_more_hits_than_one_block_holds():
    rows = [(str(n), "the same five words again") for n in range(300)]
    assert len(leaks(rows, rows)) == 300 * 300
