"""The transforms of pairs refuse repeated ids and arguments that they would ignore."""

import apache_beam as beam
import pytest

from beam_ssj import (
    AttachTexts,
    EvaluateLsh,
    InputError,
    MatchRecords,
    ReadDocuments,
    ScorePairs,
    SimilarityJoin,
    SweepLsh,
    Tokenize,
    find_pairs,
    match_tables,
)

REPEATED = [("1", "red fox"), ("2", "brown hare"), ("1", "grey owl")]
DISTINCT = [("1", "red fox"), ("b", "grey owl")]
USES = {
    "match left": lambda bad, good, _: {"left": bad, "right": good} | MatchRecords(),
    "match right": lambda bad, good, _: {"left": good, "right": bad} | MatchRecords(top_k=1),
    "top_k": lambda bad, *_: bad | Tokenize() | SimilarityJoin(top_k=1),
    "one_to_one": lambda bad, good, _: (
        {"left": good, "right": bad} | Tokenize() | SimilarityJoin(one_to_one=True)
    ),
    "texts": lambda bad, _, pairs: {"pairs": pairs, "left": bad} | AttachTexts(),
    "score": lambda bad, _, pairs: {"pairs": pairs, "left": bad} | ScorePairs("gold.csv"),
    "evaluate": lambda bad, *_: bad | EvaluateLsh(),
    "sweep": lambda bad, *_: bad | SweepLsh(3, 3, 1),
}


@pytest.mark.parametrize("use", USES)
def test_a_repeated_id_is_refused(pipeline, folder, use):
    (folder / "gold.csv").write_text("1,2\n")
    given = enumerate([REPEATED, DISTINCT, [("1", "2")]])
    USES[use](*(pipeline | f"Rows{at}" >> beam.Create(rows) for at, rows in given))
    with pytest.raises(Exception, match="two documents have the id '1'"):
        pipeline.run()


def test_two_readers_may_each_have_an_id(pipeline, folder):
    (folder / "in.txt").write_text("red fox\n")
    both = [pipeline | name >> ReadDocuments("in.txt") for name in "AB"] | beam.Flatten()
    both | MatchRecords()
    with pytest.raises(Exception, match="two documents have the id '1'"):
        pipeline.run()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SimilarityJoin(method="lsh", num_hashes=8, rows_per_band=2, recall=0.9), "recall"),
        (lambda: SimilarityJoin(seed=3), "settings of LSH"),
        (lambda: SimilarityJoin(method="lsh", max_vocabulary=9), "max_vocabulary"),
        (lambda: SimilarityJoin(method="lsh", top_k=1), "LSH needs one"),
        (lambda: SimilarityJoin(with_findings=True, top_k=1), "report"),
        (lambda: EvaluateLsh(40, 5, recall=0.9), "recall has no use"),
        (lambda: match_tables(["fox"], right_id="key"), "one table"),
    ],
)
def test_no_argument_is_dropped(make, message):
    with pytest.raises(InputError, match=message):
        make()


FAINT = ["fox " + " ".join(f"w{n}" for n in range(300)), "fox owl", "hare"]


@pytest.mark.parametrize("measure", ["jaccard", "cosine", "overlap"])
def test_top_k_alone_has_no_threshold(measure):
    pairs = find_pairs(FAINT, measure=measure, top_k=1).to_pylist()
    assert [(pair["left"], pair["right"]) for pair in pairs] == [(0, 1)]


def test_the_command_has_a_threshold_only_if_it_is_given(run, folder):
    (folder / "in.txt").write_text("\n".join(FAINT))
    command = "join", "--input", "in.txt", "--top_k", 1, "--output", "-"
    assert [row[:2] for row in run(*command).rows] == [["1", "2"]]
    assert run(*command, "--threshold", 0.8).rows == []
