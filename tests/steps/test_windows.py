"""Each window gets the result that a batch of its rows would get."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms import trigger
from apache_beam.transforms.window import FixedWindows, Sessions, SlidingWindows, TimestampedValue
from conftest import PRISM
from duplicate_oracle import licensed_texts
from timed_rows import timed, with_time, with_time_and_window

from beam_ssj import Cluster, Deduplicate, RemovePassages, SimilarityJoin, Tokenize
from beam_ssj.errors import InputError

# Two full windows that share texts, one with a single row, and one with only an empty text.
ROWS = [
    {"id": key, "text": text, "time": start + at % 9}
    for start, count in [(0, 130), (20, 40), (40, 1)]
    for at, (key, text) in enumerate(licensed_texts(3, 130, f"{start}-")[:count])
] + [{"id": "empty", "text": "", "time": 61}]


def sets_of(rows, **settings):
    return rows | Tokenize("symbols", ngram=5, **settings)


def halves(rows):
    parts = rows | beam.Partition(lambda row, _: int(row["time"] % 3 == 0), 2)
    return {"left": parts[0], "right": parts[1]}


ALL = {"with_removed": True, "with_annotations": True}
CASES = {
    "dedup": lambda rows, **by: rows | Deduplicate(keep="longest", **ALL, **by),
    "chains": lambda rows, **by: rows | Deduplicate(no_chains=False, count_boilerplate=True, **by),
    "identical": lambda rows, **by: rows | Deduplicate(method="identical", **ALL, **by),
    "reference": lambda rows, **by: halves(rows) | Deduplicate(**ALL, **by),
    "passages": lambda rows, **by: rows | RemovePassages(min_words=10, with_removed=True, **by),
    "lines": lambda rows, **by: rows | RemovePassages("line", **by),
    "join": lambda rows, **by: sets_of(rows, **by) | SimilarityJoin(0.7),
    "top_k": lambda rows, **by: sets_of(rows, **by) | SimilarityJoin(top_k=2),
    "one_to_one": lambda rows, **by: sets_of(halves(rows), **by) | SimilarityJoin(one_to_one=True),
    "cluster": lambda rows, **by: sets_of(rows, **by) | Cluster(SimilarityJoin()),
    "cluster pairs": lambda rows, **by: sets_of(rows, **by) | SimilarityJoin() | Cluster(),
}


def spelled(result):
    """Gives all the outputs as one collection of texts."""
    outputs = result if isinstance(result, dict) else {"main": result}
    return [
        rows | name >> beam.Map(lambda row, name: f"{name} {row}", name)
        for name, rows in outputs.items()
    ] | beam.Flatten()


@pytest.mark.parametrize("name", CASES)
def test_each_window_gets_the_result_of_a_batch(name):
    """The batch takes the windows as groups, which test_groups.py holds against separate runs."""

    def check(_, found, wanted):
        assert sorted(found) == sorted(wanted)
        assert found

    @beam.ptransform_fn
    def as_batch(rows):
        return spelled(CASES[name](rows, group_by=lambda row: row["time"] // 20))

    @beam.ptransform_fn
    def in_windows(rows):
        result = spelled(CASES[name](rows | beam.WindowInto(FixedWindows(20))))
        return result | "Together" >> beam.WindowInto(beam.window.GlobalWindows())

    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = timed(pipeline, ROWS)
        both = map(beam.pvalue.AsList, (rows | in_windows(), rows | as_batch()))
        pipeline | beam.Impulse() | beam.Map(check, *both)


SAME = "one two three four five six"
EVENTS = [
    {"id": key, "text": text, "time": time, "user": user}
    for key, text, time, user in [
        ("b", SAME, 1, "ann"),
        ("a", SAME, 4, "ann"),
        ("c", SAME, 5, "bob"),
        ("e", "something else", 8, "ann"),
        ("d", SAME, 12, "ann"),  # in the session of a and b, through e
        ("d", SAME, 13, "ann"),  # delivered twice
        ("f", SAME, 14, "bob"),
    ]
]


@pytest.mark.parametrize("runner", ["BundleBasedDirectRunner", *["PrismRunner"] * bool(PRISM)])
@pytest.mark.parametrize(
    ("windows", "kept", "starts", "pairs"),
    [
        (FixedWindows(10), [1, 2, 3, 4, 6], [0, 0, 0, 10, 10], ["ab"]),
        (Sessions(5), [1, 2, 3, 6], [4, 5, 8, 14], ["ab", "ad", "bd"]),
    ],
    ids=["fixed", "sessions"],
)
def test_a_stream_is_decided_by_group_and_window(runner, windows, kept, starts, pairs):
    if runner == "PrismRunner" and isinstance(windows, Sessions):
        pytest.skip("Prism's GroupByKey ends the sessions of a stream before they have merged")
    stream = test_stream.TestStream().advance_watermark_to(0)
    for some, watermark in (EVENTS[2::-1], 6), (EVENTS[3:5], 11), (EVENTS[5:], 30):
        stream = stream.add_elements([TimestampedValue(row, row["time"]) for row in some])
        stream = stream.advance_watermark_to(watermark)
    wanted = [
        (EVENTS[at], EVENTS[at]["time"], start) for at, start in zip(kept, starts, strict=True)
    ]
    with beam.Pipeline(runner, PipelineOptions([], streaming=True)) as pipeline:
        rows = pipeline | stream.advance_watermark_to_infinity() | beam.WindowInto(windows)
        for transform in Deduplicate(group_by="user"), RemovePassages("line", group_by="user"):
            label, result = transform.label, rows | transform
            assert (result.windowing, result.is_bounded) == (rows.windowing, False)
            placed = result | f"{label} placed" >> beam.Map(with_time_and_window)
            assert_that(placed, equal_to(wanted), label=f"{label} kept")
        found = sets_of(rows, group_by="user") | SimilarityJoin()
        assert_that(found | beam.Map(lambda pair: pair.left + pair.right), equal_to(pairs))
        members = rows | "Again" >> Tokenize(group_by="user") | Cluster(SimilarityJoin())
        assert_that(
            members | beam.Map(lambda member: member.id),
            equal_to(set("".join(pairs))),
            label="members",
        )


def test_smaller_windows_afterwards_lose_no_row(pipeline):
    with pipeline:
        rows = timed(pipeline, [*EVENTS[:4], {"time": 2}]) | beam.WindowInto(FixedWindows(10))
        result = rows | Deduplicate(with_removed=True, with_errors=True)
        later = result.kept | "Smaller" >> beam.WindowInto(FixedWindows(2))
        by_id = later | beam.Map(lambda row: (row["id"], 1)) | beam.CombinePerKey(sum)
        assert_that(by_id, equal_to([("a", 1), ("e", 1)]), label="kept")
        removed = result.removed | beam.Map(lambda row: row[:2]) | beam.Map(with_time)
        assert_that(removed, equal_to([(("b", "a"), 1), (("c", "a"), 5)]), label="removed")
        assert_that(result.errors | beam.Map(lambda bad: bad.source), equal_to(["{'time': 2}"]))


DISCARDING = {"accumulation_mode": trigger.AccumulationMode.DISCARDING}
EARLY = trigger.AfterWatermark(early=trigger.AfterCount(1))


@pytest.mark.parametrize(
    ("windows", "cause"),
    [
        (beam.WindowInto(SlidingWindows(10, 5)), "not in SlidingWindows"),
        (beam.WindowInto(FixedWindows(10), EARLY, **DISCARDING), "default trigger"),
        (beam.WindowInto(Sessions(10), trigger.AfterCount(2), **DISCARDING), "default trigger"),
        (beam.WindowInto(FixedWindows(10), allowed_lateness=5), "allowed_lateness"),
    ],
)
@pytest.mark.parametrize("kind", [Deduplicate, RemovePassages, SimilarityJoin, Cluster])
def test_windows_that_cannot_be_right_are_refused(pipeline, kind, windows, cause):
    with pytest.raises(InputError, match=cause):
        timed(pipeline, EVENTS) | windows | kind()


def test_what_needs_a_whole_batch_is_refused(pipeline):
    rows = timed(pipeline, EVENTS)
    windowed = rows | beam.WindowInto(FixedWindows(10))
    others = rows | "Others" >> beam.WindowInto(FixedWindows(5))
    for cause, given, transform in [
        ("no findings", windowed, Deduplicate(with_findings=True)),
        ("exact", windowed, Deduplicate(method="lsh")),
        ("same windows", {"left": windowed, "right": others}, Deduplicate()),
        ("on all its input", {"left": windowed, "right": rows}, Deduplicate()),
    ]:
        with pytest.raises(InputError, match=cause):
            given | cause >> transform
