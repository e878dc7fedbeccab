import random
from collections import Counter

import apache_beam as beam
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import (
    Cluster,
    ClusterMember,
    Deduplicate,
    Document,
    InputError,
    ReadDocuments,
    SimilarityJoin,
)

ROWS = reference.random_sets(11, 150)
DOCUMENTS = [(key, " ".join(row)) for key, row in ROWS]
CLUSTERS = reference.clusters(reference.pairs(ROWS, threshold=0.6))
PLAIN = {"tokenizer": "words", "ngram": 1, "no_chains": False, "count_boilerplate": True}


@pytest.mark.parametrize("through_pairs", [True, False])
def test_clusters_of_a_join(pipeline, through_pairs):
    sizes, join = Counter(CLUSTERS.values()), SimilarityJoin(0.6, num_shards=4)
    with pipeline:
        sets = pipeline | beam.Create(ROWS)
        of_sets = Cluster(join, count_boilerplate=True)
        members = sets | join | Cluster() if through_pairs else sets | of_sets
        expected = [ClusterMember(key, name, sizes[name]) for key, name in CLUSTERS.items()]
        assert_that(members, equal_to(expected))


def test_100000_copies_are_clustered_without_their_pairs(pipeline):
    with pipeline:
        sets = (
            pipeline | beam.Impulse() | beam.FlatMap(lambda _: [(n, ["a"]) for n in range(10**5)])
        )
        sizes = sets | Cluster(SimilarityJoin()) | beam.Map(lambda row: row.size)
        assert_that(sizes | beam.combiners.Count.PerElement(), equal_to([(10**5, 10**5)]))


def test_a_chain_of_100000_is_one_cluster(pipeline):
    def chain(_):
        return random.Random(0).sample([(n, n + 1) for n in range(99_999)], 99_999)

    with pipeline:
        members = pipeline | beam.Impulse() | beam.FlatMap(chain) | Cluster()
        counted = members | beam.Map(lambda row: row[1:]) | beam.combiners.Count.PerElement()
        assert_that(counted, equal_to([(("0", 100_000), 100_000)]))


@pytest.mark.parametrize("method", ["prefix", "pairwise", "lsh"])
def test_deduplicate_lists_true_similarities(pipeline, method):
    tokens = dict(ROWS)
    removed = [
        (key, name, reference.jaccard(tokens[key], tokens[name]))
        for key, name in CLUSTERS.items()
        if key != name
    ]
    assert min(similarity for *_, similarity in removed) < 0.6
    with pipeline:
        step = Deduplicate(0.6, method=method, recall=0.99999, with_removed=True, **PLAIN)
        result = pipeline | beam.Create(DOCUMENTS) | step
        kept = [row for row in DOCUMENTS if CLUSTERS.get(row[0], row[0]) == row[0]]
        assert_that(result["kept"], equal_to(kept), label="kept")
        assert_that(result["removed"], equal_to(removed), label="removed")


def test_deduplicate_twice_in_one_pipeline_and_against_a_reference(pipeline):
    with pipeline:
        ours = pipeline | "Ours" >> beam.Create([(1, "a b"), (2, "a, b!"), (3, "c"), (4, "")])
        theirs = pipeline | "Theirs" >> beam.Create([(1, "C"), (2, "")])
        once = ours | "Within" >> Deduplicate(keep="longest")
        twice = {"left": once, "right": theirs} | "Across" >> Deduplicate()
        assert_that(twice, equal_to([("2", "a, b!"), ("4", "")]))


def test_documents_are_not_taken_for_pairs(pipeline):
    with pytest.raises(InputError, match="apply a join first"):
        pipeline | beam.Create([Document("1", "a")]) | Cluster()


@pytest.mark.parametrize("shards", [1, 5])
def test_sets_that_are_held_meet_those_that_are_read_again(pipeline, tmp_path, shards):
    """A text that repeats itself waits as hashes. The chains run through both kinds."""
    words = [f"w{number}" for number in range(400)]
    texts = {
        f"{start:03}": words[start : start + 60] * (1 + 3 * (start % 8 == 0))
        for start in [*range(0, 60, 4), *range(200, 240, 4), 330]
    }
    sets = {key: set(zip(text, text[1:], text[2:], strict=False)) for key, text in texts.items()}
    (file := tmp_path / "texts.tsv").write_text(
        "id\ttext\n" + "".join(f"{key}\t{' '.join(text)}\n" for key, text in texts.items())
    )
    firsts = {
        key: "000" if key < "200" else "200" for key in texts if key not in ("000", "200", "330")
    }
    removed = [
        (key, first, reference.jaccard(sets[key], sets[first])) for key, first in firsts.items()
    ]
    with pipeline:
        step = Deduplicate(0.7, ngram=3, no_chains=False, num_shards=shards, with_removed=True)
        assert_that((pipeline | ReadDocuments(file) | step)["removed"], equal_to(removed))
