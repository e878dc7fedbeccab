"""The index in users' own pipelines."""

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.testing.util import assert_that, equal_to
from indexes import change

from beam_ssj import Deduplicate, Index, InputError, MatchIndex, Tokenize, WriteIndex

OLD = [("1", "a b c d e"), ("2", "f g h i j")]


def test_own_rows_are_indexed(pipeline, tmp_path):
    rows = [{"url": url, "body": body} for url, body in OLD]
    with pipeline:
        made = (
            pipeline | beam.Create(rows) | WriteIndex(tmp_path, 0.5, ngram=2, id="url", text="body")
        )
        assert_that(made | beam.Map(lambda row: row[:3]), equal_to([(1, 2, 1)]))
    assert Index(tmp_path).query("a b c") == [("1", 0.5)]


def test_own_rows_are_deduplicated_and_added(pipeline, tmp_path):
    change(tmp_path, OLD, threshold="3/4", ngram=2)
    bodies = "a b c d", "k l m n", "k l m n o"
    rows = [{"url": f"u{number}", "body": body} for number, body in enumerate(bodies)]
    fields = {"id": "url", "text": "body", "keep": "longest", "with_removed": True}
    with pipeline:
        result = pipeline | beam.Create(rows) | Deduplicate(index=tmp_path, update=True, **fields)
        assert_that(result.kept, equal_to(rows[2:]), label="Kept")
        assert_that(result.removed, equal_to([("u0", "1", 0.75), ("u1", "u2", 0.75)]))
    assert Index(tmp_path).query("k l m n o") == [("u2", 1.0)]


def test_a_pipeline_keeps_the_version_that_it_was_built_on(pipeline, tmp_path):
    change(tmp_path, OLD)
    with pipeline:
        pairs = pipeline | beam.Create(OLD) | MatchIndex(tmp_path)
        change(tmp_path, delete=["1"], compact=True)
        assert_that(pairs | beam.Map(lambda pair: pair.right), equal_to(["1", "2"]))


def test_a_stream_is_answered_in_its_windows(tmp_path):
    change(tmp_path, OLD)
    stream = test_stream.TestStream().advance_watermark_to(3).add_elements([("x", "a b c d")])
    stream = stream.advance_watermark_to(14).add_elements([("y", "z"), ("z", "f g h i j")])

    def placed(pair, time=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam):
        return *pair[:3], float(time), float(window.start)

    options = PipelineOptions(streaming=True)
    with beam.Pipeline("BundleBasedDirectRunner", options) as pipeline:
        documents = pipeline | stream.advance_watermark_to_infinity()
        pairs = (
            documents
            | beam.WindowInto(beam.window.FixedWindows(10))
            | MatchIndex(tmp_path, top_k=1)
        )
        assert_that(
            pairs | beam.Map(placed), equal_to([("x", "1", 0.8, 3, 0), ("z", "2", 1, 14, 10)])
        )


def test_what_would_lose_pairs_is_refused(pipeline, tmp_path):
    change(tmp_path, OLD)
    with pytest.raises(InputError, match="leave Tokenize out"):
        pipeline | beam.Create(OLD) | Tokenize() | MatchIndex(tmp_path)
    with pytest.raises(InputError, match="made with ngram 1, not 3"):
        Deduplicate(index=tmp_path, tokenizer=Tokenize(ngram=3))
    with pytest.raises(InputError, match="would lose pairs"):
        MatchIndex(tmp_path, 0.5)
