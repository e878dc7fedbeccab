import apache_beam as beam
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, GlobalWindows

from beam_ssj import (
    Document,
    FrequencyOrder,
    InputError,
    LshBlock,
    OrderedSet,
    PairwiseJoin,
    PrefixIndex,
    SimilarityJoin,
    SimilarPair,
    Tokenize,
    TokenSet,
)
from beam_ssj.text import transforms as tokenize

JOINS = {
    "brute force": lambda *rule, **cut: PairwiseJoin(*rule, **cut),
    "one step": lambda *rule, **cut: SimilarityJoin(*rule, max_vocabulary=5, **cut),
    "three steps": lambda *rule, **cut: (
        FrequencyOrder() | PrefixIndex(*rule, **cut) | PairwiseJoin(*rule)
    ),
    "foreign counts": lambda *rule, **cut: SimilarityJoin(
        *rule, frequencies={"t3": 1, "t0": 2, "t7": 900, "elsewhere": 5}, **cut
    ),
}


def check_pairs(pairs, expected):
    assert expected
    assert_that(pairs | beam.Map(reference.without_score), equal_to(expected))


def test_tokenize_keeps_repeats_and_empty_documents(pipeline):
    documents = [Document("a", "To be, or not to BE"), (7, "The"), {"id": "c", "text": ""}]
    with pipeline:
        sets = pipeline | beam.Create(documents) | Tokenize(stopwords=["the", "or"])
        expected = [("a", ["to", "be", "not", "to", "be"]), ("7", []), ("c", [])]
        assert_that(sets, equal_to([TokenSet(*row) for row in expected]))


def test_frequency_order_counts_repeats_and_breaks_ties_by_the_word(pipeline):
    with pipeline:
        sets = pipeline | beam.Create([("1", ["z", "z", "z", "b", "a"]), ("2", ["y", "b", "a"])])
        expected = [OrderedSet("1", ["a", "b", "z"]), OrderedSet("2", ["y", "a", "b"])]
        assert_that(sets | FrequencyOrder(), equal_to(expected))


def test_prefix_index_takes_ordered_sets_that_a_person_typed(pipeline):
    rows = [OrderedSet("10", ["q", "z", "a"]), OrderedSet("9", ["z", "a"]), OrderedSet("x", ["a"])]
    with pipeline:
        pairs = pipeline | beam.Create(rows) | PrefixIndex(0.5) | PairwiseJoin(0.6)
        assert_that(pairs, equal_to([SimilarPair("9", "10", 2 / 3, 2, 2, 3)]))


@pytest.mark.parametrize("name", JOINS)
@pytest.mark.parametrize("two_sided", [False, True])
def test_every_composition_gives_the_same_pairs(pipeline, name, two_sided):
    left = reference.random_sets(1)
    right = reference.random_sets(2, private="right") if two_sided else None
    with pipeline:
        sets = pipeline | "Left" >> beam.Create(left)
        if two_sided:
            sets = {"left": sets, "right": pipeline | "Right" >> beam.Create(right)}
        pairs = sets | JOINS[name](0.6, "cosine", num_shards=5, max_task_tokens=300)
        check_pairs(pairs, reference.pairs(left, right, "cosine", 0.6))


@pytest.mark.parametrize("name", JOINS)
def test_an_empty_create_gives_no_pairs(pipeline, name):
    with pipeline:
        assert_that(pipeline | beam.Create([]) | JOINS[name](0.8), equal_to([]))


def test_shingles_in_small_batches(pipeline, monkeypatch):
    monkeypatch.setattr(tokenize, "BATCH_BYTES", 200)
    texts = [(key, " ".join(sorted(row))) for key, row in reference.random_sets(3)]
    shingled = [(key, reference.tokens(text, ngram=2)) for key, text in texts]
    with pipeline:
        pairs = pipeline | beam.Create(texts) | Tokenize(ngram=2) | SimilarityJoin(0.5)
        check_pairs(pairs, reference.pairs(shingled, threshold=0.5))


def test_small_batches_are_routed_together_to_many_tasks(pipeline, monkeypatch):
    monkeypatch.setattr(tokenize, "BATCH_BYTES", 200)
    texts = [(key, " ".join(sorted(row))) for key, row in reference.random_sets(5)]
    with pipeline:
        pairs = pipeline | beam.Create(texts) | Tokenize() | SimilarityJoin(0.5, num_shards=30)
        words = [(key, reference.tokens(text)) for key, text in texts]
        check_pairs(pairs, reference.pairs(words, threshold=0.5))


def test_a_users_steps_may_sit_between_ours(pipeline):
    rows = reference.random_sets(4)
    with pipeline:
        ordered = pipeline | beam.Create(rows) | FrequencyOrder() | beam.Reshuffle()
        pairs = ordered | beam.Filter(lambda row: "d" in row.id) | PrefixIndex() | PairwiseJoin()
        check_pairs(pairs, reference.pairs([row for row in rows if "d" in row[0]]))


@pytest.mark.parametrize("derived", [False, True])
def test_one_ordered_collection_on_both_sides_matches_its_unique_tokens(pipeline, derived):
    with pipeline:
        ordered = pipeline | beam.Create([("1", ["once"])]) | FrequencyOrder()
        right = ordered | beam.Filter(bool) if derived else ordered
        pairs = {"left": ordered, "right": right} | PrefixIndex() | PairwiseJoin()
        check_pairs(pairs, [("1", "1", 1, 1, 1)])


def test_rows_from_finish_bundle_are_not_lost(pipeline):
    class Late(beam.DoFn):
        def process(self, _):
            return []

        def finish_bundle(self):
            for number in range(5000):
                yield GlobalWindows.windowed_value(Document(str(number), "a"))

    with pipeline:
        documents = pipeline | beam.Impulse() | beam.ParDo(Late()).with_output_types(Document)
        assert_that(documents | Tokenize() | beam.combiners.Count.Globally(), equal_to([5000]))


def create(pipeline, label="Create"):
    return pipeline | label >> beam.Create([TokenSet("1", ["a"])])


def ordered_apart(pipeline):
    return {side: create(pipeline, side) | f"Order {side}" >> FrequencyOrder() for side in SIDES}


SIDES = "left", "right"
LOSING = {
    "would lose pairs": lambda p: create(p) | FrequencyOrder() | PrefixIndex() | PairwiseJoin(0.7),
    "at dice 0.9": lambda p: (
        create(p) | FrequencyOrder() | PrefixIndex() | PairwiseJoin(0.9, "dice")
    ),
    "apply FrequencyOrder first": lambda p: create(p) | PrefixIndex(),
    "needs OrderedSet": lambda p: p | beam.Create([("1", "a")]) | Tokenize() | PrefixIndex(),
    "ordered apart": lambda p: ordered_apart(p) | PrefixIndex(),
    "one FrequencyOrder": lambda p: ordered_apart(p).values() | beam.Flatten() | PrefixIndex(),
    "made apart": lambda p: (
        {side: sets | f"Index {side}" >> PrefixIndex() for side, sets in ordered_apart(p).items()}
        | PairwiseJoin()
    ),
    "bands chosen for": lambda p: create(p) | LshBlock(threshold=0.9) | PairwiseJoin(0.3),
    "leave out as_rows": lambda p: create(p) | LshBlock(as_rows=True) | PairwiseJoin(),
    "OrderedSet rows": lambda p: (
        create(p)
        | FrequencyOrder()
        | beam.Map(TokenSet._make).with_output_types(TokenSet)
        | PrefixIndex()
    ),
    "apply Tokenize first": lambda p: p | beam.Create([Document("1", "a")]) | SimilarityJoin(),
    "global window": lambda p: create(p) | beam.WindowInto(FixedWindows(5)) | PairwiseJoin(),
    "'left'": lambda p: {"ours": create(p)} | SimilarityJoin(),
}


@pytest.mark.parametrize("message", LOSING)
def test_a_composition_that_would_lose_pairs_is_refused_as_it_is_built(pipeline, message):
    with pytest.raises(InputError, match=message):
        LOSING[message](pipeline)


def test_a_string_is_not_taken_for_a_list_of_tokens(pipeline):
    with pytest.raises(Exception, match="must be a list, not str"), pipeline:
        pipeline | beam.Create([("1", "abc")]) | PairwiseJoin()
