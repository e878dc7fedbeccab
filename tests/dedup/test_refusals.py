"""Arguments that would be dropped, and ids that would make the wrong document go."""

import apache_beam as beam
import pytest

from beam_ssj import (
    Cluster,
    Deduplicate,
    FrequencyOrder,
    InputError,
    LshBlock,
    PairwiseJoin,
    PrefixIndex,
    ReadDocuments,
    SimilarityJoin,
    Tokenize,
)
from beam_ssj.steps.metadata import upstream_of

OF_JOIN = {"threshold": 0.9, "measure": "dice", "recall": 0.9, "seed": 1, "num_shards": 2}
OF_TOKENIZE = {"ngram": 5, "stopwords": ["a"], "fold_accents": True}


@pytest.mark.parametrize(
    ("overriding", "overridden"),
    [
        ({"join": SimilarityJoin(0.5)}, OF_JOIN | {"method": "identical"}),
        ({"tokenizer": Tokenize()}, OF_TOKENIZE),
        ({"method": "identical"}, OF_JOIN | OF_TOKENIZE | {"tokenizer": "words"}),
    ],
)
def test_an_argument_that_another_overrides(overriding, overridden):
    for name, value in overridden.items():
        with pytest.raises(InputError, match=f"^{name} has no use beside"):
            Deduplicate(**overriding, **{name: value})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"tokenizer": Tokenize(id="a"), "id": "b"}, "id is given twice"),
        ({"tokenizer": Tokenize(text="a"), "text": "b"}, "text is given twice"),
        ({"tokenizer": Tokenize(with_errors=True)}, "give with_errors to Deduplicate"),
        ({"tokenizer": Tokenize(str.split), "index": "any"}, "cannot record a function"),
        ({"join": SimilarityJoin(with_findings=True)}, "give with_findings to Deduplicate"),
        ({"join": SimilarityJoin(top_k=1)}, "must be applied by itself"),
        ({"join": SimilarityJoin(one_to_one=True)}, "must be applied by itself"),
    ],
)
def test_a_setting_of_a_part_that_would_be_ignored(pipeline, arguments, cause):
    with pytest.raises(InputError, match=cause):
        pipeline | beam.Create([("1", "a")]) | Deduplicate(**arguments)


# The id 2 would connect the strangers 1 and 3.
REPEATED = [(1, "a"), (2, "a"), (2, "b"), (3, "b")]
STEPS = {
    "Deduplicate": lambda rows: rows | Deduplicate(),
    "identical": lambda rows: rows | Deduplicate(method="identical"),
    "Cluster(join)": lambda rows: rows | Tokenize() | Cluster(SimilarityJoin()),
    "pairs": lambda rows: rows | Tokenize() | SimilarityJoin() | Cluster(),
    "bare sets": lambda rows: rows | Tokenize() | PairwiseJoin() | Cluster(),
    "prefixes": lambda rows: rows | Tokenize() | FrequencyOrder() | PrefixIndex() | PairwiseJoin(),
    "bands": lambda rows: rows | Tokenize() | LshBlock(threshold=0.8) | Cluster(PairwiseJoin()),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_repeated_id(pipeline, name):
    with pytest.raises(Exception, match="two documents have the id '2'"), pipeline:
        STEPS[name](pipeline | beam.Create(REPEATED))


def test_the_ids_of_a_reader_are_not_checked_again(pipeline, folder):
    (folder / "in.txt").write_text("a\n")
    sets = pipeline | ReadDocuments("in.txt") | Tokenize()
    assert upstream_of(sets | SimilarityJoin()).checks == upstream_of(sets).checks
