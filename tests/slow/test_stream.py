"""`Deduplicate` on streams. `TestStream` runs on Prism if it is built, or on the direct runner."""

import datetime
import json
import os
import runpy
from collections import Counter

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms import trigger, window
from duplicate_oracle import Oracle, licensed_texts, shingled
from stream_oracle import FIELDS, Post, arrivals, decided, random_posts, stream_of

from beam_ssj import Decontaminate, Deduplicate, InputError, SimilarityJoin, WriteIndex
from beam_ssj.dedup.transforms import stateful

ON_PRISM = "BEAM_SSJ_TEST_PRISM" in os.environ
STORY = "the harbour bridge closes for repairs after the winter storm"


@pytest.fixture
def streaming():
    runner = "PrismRunner" if ON_PRISM else "BundleBasedDirectRunner"
    return TestPipeline(runner=runner, options=PipelineOptions(["--streaming"]))


def timed(row, time=beam.DoFn.TimestampParam):
    return time.micros / 1e6, row


def expect(result, kept, removed):
    """Checks the rows, and that each has its own time."""
    rows = result.kept | "Kept" >> beam.Map(timed)
    assert_that(rows, equal_to([(post.time, post._asdict()) for post in kept]), label="CheckKept")
    gone = result.removed | "Gone" >> beam.Map(timed) | beam.MapTuple(lambda t, r: (t, *r[:2]))
    assert_that(gone, equal_to(removed), label="CheckRemoved")


def counters_of(pipeline):
    result = pipeline.run()
    found = Counter()
    for each in result.metrics().query()["counters"]:
        found[each.key.metric.name] += each.attempted or each.committed or 0
    return found


def by_tenant(within, **more):
    return Deduplicate(
        within=within, ngram=1, with_removed=True, **{"group_by": "tenant"} | FIELDS | more
    )


@pytest.mark.parametrize(("seed", "within"), [(0, 3), (5, 600)])
def test_a_stream_gives_the_oracles_rows(streaming, seed, within):
    posts, before = random_posts(seed), stateful.CACHE.logged_bytes()
    expect(
        streaming | stream_of(arrivals(posts, seed)) | by_tenant(within), *decided(posts, within)
    )
    streaming.run()
    assert stateful.CACHE.logged_bytes() <= before


def test_every_stage_can_be_made_again_from_its_state(streaming, monkeypatch):
    monkeypatch.setattr(stateful.StageCache, "take", lambda self, version: None)
    monkeypatch.setattr(stateful, "CACHE", stateful.StageCache())
    monkeypatch.setattr(stateful, "_LOGGED_PER_LIVE", 0)
    monkeypatch.setattr(stateful, "_SPARE_ROWS", 8)
    posts = random_posts(3)
    expect(streaming | stream_of(arrivals(posts, 3)) | by_tenant(5), *decided(posts, 5))
    streaming.run()


def test_a_bounded_collection_gives_the_same(pipeline):
    posts = random_posts(0, count=200)
    rows = pipeline | beam.Create(posts)
    rows |= beam.Map(lambda post: window.TimestampedValue(post._asdict(), post.time))
    kept, removed = decided(posts, 3)
    expect(rows | by_tenant(datetime.timedelta(seconds=3)), kept, removed)
    counters = counters_of(pipeline)
    if not ON_PRISM:  # Prism can lose a counter's first report.
        found = [counters[name] for name in ("documents", "kept", "removed", "late_documents")]
        assert found == [len(posts), len(kept), len(removed), 0]


def test_rows_without_times_are_taken_by_id(pipeline):
    rows = [beam.Row(id=number, text=STORY, score=number / 2) for number in (10, 9, 11)]
    kept = pipeline | beam.Create(rows) | Deduplicate(within=60)
    assert_that(kept | beam.Map(lambda row: (row.id, row.score)), equal_to([(9, 4.5)]))
    pipeline.run()


def test_a_late_row_is_kept_and_removes_nothing(streaming):
    first, late = Post(10, "1", "a", STORY), Post(50, "2", "a", STORY)
    late_news, news = Post(60, "3", "a", "other news"), Post(100, "4", "a", "other news")
    copy = Post(100, "5", "a", STORY)
    steps = [([first], 100), ([late, news, late_news, copy, first], None)]
    kept = [first, first, late, late_news, news]
    expect(streaming | stream_of(steps) | by_tenant(600), kept, [(100, "5", "1")])
    counters = counters_of(streaming)
    if ON_PRISM:  # The direct runner keeps only the counts of a step's first bundle.
        assert counters["late_documents"] == 3


def test_a_row_comes_out_once_the_watermark_has_passed_it(streaming, tmp_path):
    log = tmp_path / "log"

    def note(row, step):
        with log.open("a") as lines:
            lines.write(f"{step} {row['id']}\n")
        return row

    posts = [Post(10 * number, str(number), "a", f"news {number}") for number in (1, 2, 3)]
    rows = streaming | stream_of([(posts[:1], 10), (posts[1:2], 10.2), (posts[2:], None)])
    rows | "In" >> beam.Map(note, "in") | Deduplicate(within=600, **FIELDS) | beam.Map(note, "out")
    streaming.run()
    assert log.read_text().splitlines()[:4] == ["in 1", "in 2", "out 1", "in 3"]


def counts_by_window(rows):
    counts = rows | beam.Map(lambda _: ("", 1)) | beam.GroupByKey()
    return counts | beam.Map(lambda g, w=beam.DoFn.WindowParam: (int(w.start), len(list(g[1]))))


def test_later_windows_get_every_row(streaming):
    posts = random_posts(4)
    kept = (streaming | stream_of(arrivals(posts, 4, steps=12)) | by_tenant(3)).kept
    expected = Counter(post.time // 5 * 5 for post in decided(posts, 3)[0])
    windowed = kept | beam.WindowInto(window.FixedWindows(5))
    assert_that(counts_by_window(windowed), equal_to(list(expected.items())))
    streaming.run()


def test_rows_at_the_very_end_of_a_window(streaming):
    """The watermark stops on their millisecond, and on each of the next two."""
    posts = [Post(9.999, key, "a", STORY) for key in "321"] + [Post(10, "0", "a", STORY)]
    steps = [(posts[:1], 9.999), (posts[1:3], 10), (posts[3:], 10.001), ([], 10.002)]
    result = streaming | stream_of(steps) | by_tenant(5)
    expect(result, posts[2:3], [(9.999, "2", "1"), (9.999, "3", "1"), (10, "0", "1")])
    windowed = result.kept | beam.WindowInto(window.FixedWindows(5))
    assert_that(counts_by_window(windowed), equal_to([(5, 1)]))
    streaming.run()


def test_each_fixed_window_is_a_group_and_keeps_its_rows(streaming):
    posts, windows = random_posts(6), beam.WindowInto(window.FixedWindows(10, offset=3))
    kept = (streaming | stream_of(arrivals(posts, 6)) | windows | by_tenant(6)).kept
    stay, _ = decided(posts, 6, group=lambda post: (post.tenant, (post.time - 3) // 10))
    assert stay != decided(posts, 6)[0]
    expected = Counter((post.time - 3) // 10 * 10 + 3 for post in stay)
    assert_that(counts_by_window(kept), equal_to(list(expected.items())))
    streaming.run()


def test_bad_rows_are_set_aside(streaming):
    rows = [{"id": "1", "body": STORY, "tenant": "a"}, {"id": "2", "body": STORY}, {"id": "3"}]
    stream = test_stream.TestStream().add_elements(
        [window.TimestampedValue(row, 7) for row in rows]
    )
    result = streaming | stream.advance_watermark_to_infinity() | by_tenant(9, with_errors=True)
    assert_that(result.kept, equal_to(rows[:1]))
    causes = result.errors | beam.Map(timed) | beam.MapTuple(lambda t, bad: (t, bad.cause[:17]))
    expected = [(7, "no field 'tenant'"), (7, "no field 'body' i")]
    assert_that(causes, equal_to(expected), label="Errors")
    streaming.run()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream") / "index"
    with TestPipeline(runner="FnApiRunner", argv=[]) as pipeline:
        pipeline | beam.Create(licensed_texts(1, prefix="old")) | WriteIndex(folder)
    return folder


@pytest.mark.parametrize("within", [None, 30])
def test_an_index_goes_first_and_knows_the_boilerplate(streaming, index, within):
    old, new = shingled(licensed_texts(1, prefix="old")), licensed_texts(2)
    oracle = Oracle(list(old.values()), least_clusters=20)
    indexed = oracle.removed_against(shingled(new), old)
    assert {} != indexed != Oracle([]).removed_against(shingled(new), old)
    posts = [Post(float(time), key, "", text) for time, (key, text) in enumerate(new)]
    kept, removed = [post for post in posts if post.id not in indexed], []
    if within:
        kept, removed = decided(kept, within, oracle, ngram=5)
        assert removed
    removed += [(post.time, post.id, indexed[post.id]) for post in posts if post.id in indexed]
    deduplicate = Deduplicate(index=index, within=within, with_removed=True, **FIELDS)
    expect(streaming | stream_of(arrivals(posts, 0)) | deduplicate, kept, removed)
    streaming.run()


def test_decontaminate_takes_a_stream_in_windows(streaming):
    posts = [Post(1, "1", "a", f"so {STORY}"), Post(7, "2", "a", "news"), Post(8, "3", "a", 5)]
    rows = streaming | stream_of([(posts, None)]) | beam.WindowInto(window.FixedWindows(5))
    given = {"corpus": rows, "quiz": streaming | beam.Create([("q", STORY)])}
    result = given | Decontaminate(with_removed=True, with_errors=True, **FIELDS)
    expect(result, posts[1:2], [(1, "1", "q")])
    assert_that(counts_by_window(result.kept), equal_to([(5, 1)]), label="Windows")
    assert_that(result.errors | "When" >> beam.Map(timed) | beam.Keys(), equal_to([8]))
    streaming.run()
    with pytest.raises(InputError, match="need the whole corpus"):
        given | "Shares" >> Decontaminate(with_shares=True)


def test_the_example_with_stand_ins_for_its_source_and_tables(streaming, checkout):
    def message(key, time):
        post = {"event_id": key, "tenant": "a", "body": STORY}
        return window.TimestampedValue(json.dumps(post).encode(), time)

    @beam.ptransform_fn
    def check(rows, name):
        assert_that(rows, equal_to(expected[name]))

    published = "1970-01-01T00:00:05Z"
    expected = {
        "posts": [{"event_id": "1", "tenant": "a", "body": STORY, "published": published}],
        "copies": [{"id": "2", "kept_id": "1", "similarity": 1.0}],
        "bad_messages": [{"message": "{}", "cause": "KeyError('event_id')"}],
    }
    stream = test_stream.TestStream().add_elements([message("2", 9), message("1", 5), b"{}"])
    build = runpy.run_path("examples/stream_to_table.py")["build"]
    build(streaming | stream.advance_watermark_to_infinity(), check)
    streaming.run()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keep": "longest"}, "the earliest row stays"),
        ({"no_chains": False}, "no_chains=False is not possible"),
        ({"method": "lsh"}, "method='lsh' is not possible"),
        ({"method": "identical"}, "method='identical' is not possible"),
        ({"join": SimilarityJoin(0.8)}, "give threshold and measure"),
        ({"with_findings": True}, "a report needs the whole input"),
        ({"with_annotations": True}, "use with_removed"),
        ({"count_boilerplate": False}, "no corpus in which to find boilerplate"),
        ({"group_by": 3}, "group_by must be a field's name"),
        *(({"within": each}, "number of seconds") for each in (-1, "10m", True, float("nan"))),
        ({"within": 1e15}, "more than Beam can count"),
    ],
)
def test_arguments_that_a_stream_cannot_honour(arguments, message):
    with pytest.raises(InputError, match=message):
        Deduplicate(**{"within": 600} | arguments)


def test_inputs_that_cannot_be_right(streaming, index):
    rows = streaming | stream_of([])
    discarding = {"accumulation_mode": trigger.AccumulationMode.DISCARDING}
    early = trigger.AfterWatermark(early=trigger.AfterCount(1))
    counted = trigger.Repeatedly(trigger.AfterCount(1))
    windows = {
        "not Sessions": beam.WindowInto(window.Sessions(5)),
        "not SlidingWindows": beam.WindowInto(window.SlidingWindows(10, 5)),
        "trigger AfterWatermark": beam.WindowInto(window.FixedWindows(5), early, **discarding),
        "trigger Repeatedly": beam.WindowInto(window.GlobalWindows(), counted, **discarding),
    }
    cases = {
        **{key: (rows | f"Into {key}" >> each, {"within": 9}) for key, each in windows.items()},
        "needs within": (rows, {}),
        "takes one collection": ({"left": rows, "right": rows}, {"within": 9}),
        "update=True is not possible": (rows, {"index": index, "update": True}),
        "keep='longest' is not possible": (rows, {"index": index, "keep": "longest"}),
        "knows no groups": (rows, {"index": index, "within": 9, "group_by": "tenant"}),
    }
    for message, (given, arguments) in cases.items():
        with pytest.raises(InputError, match=message):
            given | message >> Deduplicate(**arguments)
