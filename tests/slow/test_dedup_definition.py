"""The whole definition of a duplicate, against the plain oracle."""

import random

import apache_beam as beam
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to
from duplicate_oracle import Oracle, licensed_texts, shingled
from indexes import change

from beam_ssj import Cluster, Deduplicate, SimilarityJoin, Tokenize
from beam_ssj.dedup import boilerplate
from beam_ssj.dedup.transforms import deciding
from beam_ssj.join import probes

LEAST_CLUSTERS = boilerplate.LEAST_CLUSTERS
RULES = [
    ("jaccard", 0.8),
    ("jaccard", 0.6),
    ("cosine", 0.85),
    ("dice", 0.9),
    ("containment", 0.95),
    ("braun_blanquet", 0.8),
    ("overlap", 58),
]


def in_id_order(rows):
    return sorted(rows, key=lambda row: reference.id_key(row[0]))


def assert_removed(result, expected):
    assert_that(result.removed | beam.Map(lambda row: row[:2]), equal_to(list(expected.items())))


@pytest.fixture
def small_limits(request, monkeypatch):
    """By turns: sweeps in many windows, and keys that count as crowded."""
    seed = request.node.callspec.params["seed"]
    if seed % 2:
        monkeypatch.setattr(deciding, "_SHARE_OF_TASK", 10**9)
        monkeypatch.setattr(deciding, "_LEAST_TOKENS", 900)
    if seed % 3 == 1:
        monkeypatch.setattr(probes, "CROWDED_LEVEL", 4)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("chains", [False, True])
@pytest.mark.parametrize("seed", range(7))
def test_one_collection(pipeline, seed, chains):
    rows, (measure, threshold) = licensed_texts(seed, 130), RULES[seed]
    ngram, method = [5, 3, 2][seed % 3], "pairwise" if seed == 5 else "prefix"
    sets = shingled(in_id_order(rows), ngram)
    oracle = Oracle(list(sets.values()), measure, threshold, LEAST_CLUSTERS)
    expected = oracle.removed(sets, chains)
    assert len(expected) > 5
    if measure == "jaccard":
        assert len(Oracle([], measure, threshold).removed(sets, chains)) > len(expected)
    step = Deduplicate(
        threshold, measure, method=method, ngram=ngram, no_chains=not chains, with_removed=True
    )
    with pipeline:
        assert_removed(pipeline | beam.Create(rows) | step, expected)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("seed", range(4))
def test_against_a_reference(pipeline, seed):
    (measure, threshold), sides = RULES[seed], (licensed_texts(seed), licensed_texts(seed + 50))
    ours, theirs = map(shingled, sides)
    oracle = Oracle([*ours.values(), *theirs.values()], measure, threshold, LEAST_CLUSTERS)
    expected = oracle.removed_against(ours, theirs)
    assert len(expected) > 5
    with pipeline:
        left, right = (pipeline | f"{at}" >> beam.Create(side) for at, side in enumerate(sides))
        step = Deduplicate(threshold, measure, with_removed=True)
        assert_removed({"left": left, "right": right} | step, expected)


def test_in_a_crowded_reference_the_first_duplicate_is_named(pipeline, monkeypatch):
    monkeypatch.setattr(deciding, "_CROWDED_REFERENCE", 1)
    words = [f"w{number}" for number in range(100)]
    theirs = [(start, " ".join(words[start : start + 64])) for start in (0, 4, 8, 12)]
    with pipeline:
        left = pipeline | "Ours" >> beam.Create([("x", theirs[3][1])])
        result = {"left": left, "right": pipeline | beam.Create(theirs)} | Deduplicate(
            with_removed=True
        )
        assert_removed(result, {"x": "8"})


@pytest.mark.parametrize("seed", range(2))
def test_against_an_index(pipeline, tmp_path, seed):
    """The batch is too small to show any boilerplate by itself."""
    old, new = licensed_texts(seed, 150), licensed_texts(seed + 50, LEAST_CLUSTERS - 1, "new")
    change(tmp_path, old, tokenizer="symbols", ngram=5, count_boilerplate=False)
    ours, theirs = shingled(in_id_order(new)), shingled(old)

    def removed_by(oracle):
        gone = oracle.removed_against(ours, theirs)
        return gone | oracle.removed({key: ours[key] for key in ours if key not in gone})

    expected = removed_by(Oracle([*ours.values(), *theirs.values()], least_clusters=LEAST_CLUSTERS))
    assert 0 < len(expected) < len(removed_by(Oracle([])))
    with pipeline:
        step = Deduplicate(index=tmp_path, with_removed=True)
        assert_removed(pipeline | beam.Create(new) | step, expected)


@pytest.mark.parametrize("count_boilerplate", [False, True])
def test_clusters(pipeline, count_boilerplate):
    rows = licensed_texts(9, 130)
    sets = shingled(rows)
    oracle = Oracle(list(sets.values()), least_clusters=LEAST_CLUSTERS * (not count_boilerplate))
    with pipeline:
        members = (
            pipeline
            | beam.Create(rows)
            | Tokenize("symbols", ngram=5)
            | Cluster(SimilarityJoin(), count_boilerplate=count_boilerplate)
        )
        expected = list(oracle.components(sets).items())
        assert_that(members | beam.Map(lambda row: row[:2]), equal_to(expected))


def test_the_summary_counts_and_the_report_shows_the_boilerplate(run, folder):
    rows = licensed_texts(3, 130)
    random.Random(0).shuffle(rows)
    (folder / "in.tsv").write_text("".join(f"{k}\t{t}\n" for k, t in [("id", "text"), *rows]))
    sets = shingled(rows)
    removed = Oracle(list(sets.values()), least_clusters=LEAST_CLUSTERS).removed(sets)
    saved = Oracle([]).removed(sets).keys() - removed.keys()
    outcome = run("dedup", "--input", "in.tsv", "--output", "-", "--report", "report.html")
    assert [row[0] for row in outcome.rows] == [key for key in sets if key not in removed]
    assert outcome.counters["saved_from_boilerplate"] == len(saved) > 0
    assert f"so are no duplicates: {len(saved)};" in outcome.stderr
    header = next(text for _, text in rows if len(text.split()) == 60)
    assert header in (folder / "report.html").read_text()
