"""Embedded Flink and Spark give what a local run gives."""

import apache_beam as beam
import pytest
import reference
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.testing.util import assert_that, equal_to
from job_commands import COMMANDS, EXAMPLES, result_in

from beam_ssj import (
    FrequencyOrder,
    Index,
    OrderedSet,
    PairwiseJoin,
    PrefixIndex,
    SimilarityJoin,
    Tokenize,
    TokenSet,
    pipeline_options,
)

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("case", COMMANDS)
def test_an_engine_gives_the_local_output_and_counters(engine, case, commands, run, folder):
    outcome = run(*commands.arguments(case), f"--runner={engine}Runner")
    assert result_in(folder, outcome.counters) == commands.local_result(case)
    if case == "hot list":  # all the pairs come from one token's list
        assert outcome.distributions["task_work"]["count"] > 7


def test_spark_can_keep_what_a_stage_made_on_disk(commands, run, folder):
    """As it must once that outgrows its memory."""
    on_disk = "--runner=SparkRunner", "--storage_level=DISK_ONLY"
    outcome = run(*commands.arguments("hot list"), *on_disk)
    assert result_in(folder, outcome.counters) == commands.local_result("hot list")


def test_a_full_heap_ends_the_job_with_advice():
    flags = ["--runner=SparkRunner", "--job_server_jvm_properties=-Xmx600m"]
    pipeline = beam.Pipeline(options=pipeline_options(flags))
    large = pipeline | beam.Create([1]) | beam.FlatMap(lambda _: [(0, bytes(10 << 20))] * 100)
    large | beam.GroupByKey()
    with pytest.raises(RuntimeError, match=r"lack of memory.*-Xmx"):
        pipeline.run().wait_until_finish()


def test_a_bundle_may_give_more_than_flinks_heap_holds():
    flags = ["--runner=FlinkRunner", "--job_server_jvm_properties=-Xmx1200m"]
    with beam.Pipeline(options=pipeline_options(flags)) as pipeline:
        large = pipeline | beam.Create([1]) | beam.FlatMap(lambda _: [bytes(1 << 20)] * 1500)
        # A side input puts the step in a stage of its own.
        unit = beam.pvalue.AsSingleton(pipeline | "Unit" >> beam.Create([1 << 20]))
        sizes = large | beam.Map(lambda each, unit: len(each) // unit, unit)
        assert_that(sizes | beam.CombineGlobally(sum), equal_to([1500]))


def test_an_index_is_updated_and_compacted(engine, run, folder):
    runner, index = f"--runner={engine}Runner", folder / "index"
    wire = "--input", EXAMPLES / "wire.csv", "--id_field=story", "--text_field=title"
    headlines = "--input", EXAMPLES / "headlines.csv", "--threshold=0.6", "--ngram=1"
    run("index", *headlines, "--output", index)
    run("dedup", *wire, "--index", index, "--update", "--output=kept.csv", runner)
    assert [name for name in ("w1", "w2", "w3", "w4") if name in Index(index)] == ["w2", "w4"]

    (folder / "ids.txt").write_text("8\nw4\n")
    run("index", "--output", index, "--delete=ids.txt", "--compact", runner)
    assert len(Index(index)) == 12
    assert Index(index).query("Faint comet spotted beyond Jupiter") == [("w2", 1.0)]
    assert Index(index).query("Museum opens a new wing for maps") == []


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
