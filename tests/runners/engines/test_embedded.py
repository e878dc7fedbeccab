"""Embedded Flink and Spark give what a local run gives."""

from pathlib import Path

import apache_beam as beam
import pytest
import reference
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import (
    FrequencyOrder,
    OrderedSet,
    PairwiseJoin,
    PrefixIndex,
    SimilarityJoin,
    Tokenize,
    TokenSet,
    pipeline_options,
)
from beam_ssj.cli.command import split_job
from beam_ssj.cli.job_table import JOBS
from beam_ssj.main import main

pytestmark = pytest.mark.engines

SAMPLE = "--input {data}/shakespeare/sample.txt --format keyed"
RECORDS = "--input {data}/records/DBLP2.csv --right {data}/records/ACM.csv --text_field title"
CRAWL = "--input {data}/web/cc2026.wat.gz"
HISTORY = "--input {examples}/history.xml"
EXAMPLES = Path(__file__).parents[3] / "examples"
# Each line runs locally and on both engines. `{data}` is the public files, `{made}` those of MADE.
COMMANDS = {
    "prefix": "--input {data}/shakespeare/preprocessed.txt --format keyed --split_size 1M"
    " --output pairs.tsv",
    "pairwise": f"{SAMPLE} --method pairwise --output parts/",
    "right": f"{RECORDS} --with_text --output pairs.csv",
    "hot list": "--input {made}/hot.txt --threshold 0.3 --max_task_tokens 500 --output parts/",
    "empty": "--input {made}/unlike.txt --output pairs.tsv",
    "bad records": "--input {made}/broken.csv --skip_bad_records --output pairs.jsonl",
    "lsh join": f"{SAMPLE} --method lsh --threshold 0.6 --output pairs.tsv",
    "dedup": f"dedup {SAMPLE} --threshold 0.5 --output kept.txt --removed removed.tsv",
    "sweep": f"sweep {SAMPLE} --threshold 0.7 --output sweep.tsv",
    "blocks": f"lsh {SAMPLE} --num_hashes 8 --rows_per_band 2 --max_block_size 5 --output b.jsonl",
    "evaluate": f"evaluate {SAMPLE} --threshold 0.5 --output figures.tsv --report report.html",
    "generate": "generate --words {data}/sets/top_words.txt --count 500 --output sentences.txt",
    "cluster": f"cluster {SAMPLE} --ngram 4 --threshold 0.5 --output members.tsv",
    "anchors": f"anchors {CRAWL} --count hosts --output anchors.csv",
    "links": f"links {CRAWL} --output links.tsv",
    "edges": f"edges {CRAWL} --level domain --output edges.tsv",
    "aggregate": "aggregate --input {examples}/anchor_counts.tsv --output anchors.tsv",
    "revisions": f"revisions {HISTORY} --output diffs.jsonl",
    "reconstruct": "reconstruct --input {made}/diffs.jsonl --output texts.jsonl",
    "wikilinks": f"wikilinks {HISTORY} --output changes.tsv",
    "preprocess": f"preprocess {SAMPLE} --output sets.txt --save_frequencies counts.txt",
}
MADE = {
    "hot.txt": "".join(f"everywhere kind{number % 7} own{number}\n" for number in range(400)),
    "unlike.txt": "one line\nanother sentence\n",
    "broken.csv": "id,text\n1,a\n2,a,b\n1,a\n4,a\n",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for name, text in MADE.items():
        (folder / name).write_text(text)
    history, diffs = EXAMPLES / "history.xml", folder / "diffs.jsonl"
    assert main(["revisions", "--input", str(history), "--output", str(diffs)]) == 0
    return folder


def test_every_job_has_a_command():
    assert {split_job(command.split())[0] for command in COMMANDS.values()} == set(JOBS)


def contents(folder):
    """Each file's bytes. A folder of parts counts as its headers, its rows and its other files."""
    found = {}
    for path in folder.iterdir():
        if path.is_dir():
            parts = [part.read_bytes().splitlines() for part in path.glob("part-*")]
            rows = sorted(row for part in parts for row in part[1:])
            others = {each.name for each in path.iterdir() if not each.name.startswith("part-")}
            found[path.name] = {part[0] for part in parts}, rows, others
        else:
            found[path.name] = path.read_bytes()
    return found


@pytest.mark.parametrize("case", COMMANDS)
def test_the_command_gives_the_local_output_and_counters(
    engine, case, run, data, made, folder, monkeypatch
):
    arguments = [
        word.format(data=data, made=made, examples=EXAMPLES) for word in COMMANDS[case].split()
    ]
    outcomes = []
    for runner in "Direct", engine:
        (folder / runner).mkdir()
        monkeypatch.chdir(folder / runner)
        outcomes.append(run(*arguments, f"--runner={runner}Runner"))
    local, on_engine = outcomes
    assert contents(folder / engine) == contents(folder / "Direct") != {}
    assert on_engine.counters == local.counters
    assert on_engine.distributions.keys() == local.distributions.keys()
    if case == "hot list":  # all the pairs come from one token's list
        assert on_engine.distributions["task_work"]["count"] > 7


def test_each_transform_in_a_pipeline_of_the_users(engine):
    left, right = reference.random_sets(1), reference.random_sets(2, private="right")
    pipeline = TestPipeline(options=pipeline_options(runner=engine))
    words = pipeline | beam.Create([("1", "Z z z b a"), ("2", "The y, b a")])
    words |= Tokenize(stopwords=["the"])
    expected = [TokenSet("1", list("zzzba")), TokenSet("2", list("yba"))]
    assert_that(words, equal_to(expected), "Tokens")
    expected = [OrderedSet("1", list("abz")), OrderedSet("2", list("yab"))]
    assert_that(words | "OrderWords" >> FrequencyOrder(), equal_to(expected), "Order")

    ours = pipeline | "Left" >> beam.Create(left)
    theirs = pipeline | "Right" >> beam.Create(right)
    joins = {
        "BruteForce": (ours | "BruteForce" >> PairwiseJoin(0.6), None),
        "Steps": (ours | FrequencyOrder() | PrefixIndex(0.6) | PairwiseJoin(0.6), None),
        "TwoSided": ({"left": ours, "right": theirs} | SimilarityJoin(0.6), right),
    }
    total = 0
    for name, (pairs, other) in joins.items():
        expected = reference.pairs(left, other, threshold=0.6)
        found = pairs | f"Plain{name}" >> beam.Map(lambda pair: (*pair[:2], *pair[3:]))
        assert_that(found, equal_to(expected), f"Check{name}")
        total += len(expected)
    ours_only = MetricsFilter().with_namespace("beam_ssj").with_name("pairs")
    counted = pipeline.run().metrics().query(ours_only)["counters"]
    assert sum(counter.result for counter in counted) == total > 0


def test_the_job_server_knows_its_own_flags_and_no_others(engine, refused, folder):
    (folder / "in.txt").write_text("a\n")
    javas = {"Flink": "--object_reuse", "Spark": "--app_name=mine"}[engine]
    arguments = "--input", "in.txt", "--output", "out.tsv", f"--runner={engine}Runner", javas
    line = refused(*arguments, "--files_to_stag=x")
    assert "unknown option --files_to_stag; did you mean --files_to_stage?" in line
