"""The index in users' own pipelines."""

import shutil

import apache_beam as beam
import pyarrow as pa
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.testing.util import assert_that, equal_to
from indexes import change

from beam_ssj import (
    Deduplicate,
    Index,
    InputError,
    MatchIndex,
    ReadDocuments,
    Tokenize,
    WriteIndex,
    WriteTable,
    drop_duplicates,
)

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


def test_one_transform_serves_several_pipelines(tmp_path):
    change(tmp_path, OLD)
    for transform in WriteIndex(tmp_path, update=True), Deduplicate(index=tmp_path, update=True):
        for _ in range(2):
            word = f"w{len(Index(tmp_path))}"
            with beam.Pipeline("FnApiRunner") as pipeline:
                pipeline | beam.Create([(word, word)]) | transform
    assert len(Index(tmp_path)) == 6


def test_each_run_of_one_graph_works_on_the_latest_version(folder):
    change("index", OLD)
    pipeline = beam.Pipeline("FnApiRunner")
    documents = pipeline | ReadDocuments("*.csv")
    documents | MatchIndex("index") | WriteTable("pairs.tsv")
    documents | Deduplicate(index="index", update=True)
    for rows, pairs in ("3,k l\n", []), ("4,k l\n5,m n\n", [["4", "3"]]):
        (folder / "new.csv").write_text("id,text\n" + rows)
        pipeline.run()
        lines = (folder / "pairs.tsv").read_text().splitlines()[1:]
        assert [line.split()[:2] for line in lines] == pairs
    assert [number in Index("index") for number in "345"] == [True, False, True]


def test_a_second_run_makes_no_index_over_the_first(tmp_path):
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | beam.Create(OLD) | WriteIndex(tmp_path)
    pipeline.run()
    with pytest.raises(Exception, match="is an index already"):
        pipeline.run()


def test_of_two_updates_in_one_pipeline_none_is_lost_in_silence(pipeline, tmp_path):
    change(tmp_path, OLD)
    update = WriteIndex(tmp_path, update=True)
    for name in "xy":
        pipeline | name >> beam.Create([(name, name)]) | f"Add {name}" >> update
    with pytest.raises(Exception, match="another update changed the index first"):
        pipeline.run()


def test_an_index_made_anew_with_other_settings_is_refused(pipeline, tmp_path):
    change(tmp_path / "index", OLD)
    pipeline | beam.Create(OLD) | MatchIndex(tmp_path / "index")
    shutil.rmtree(tmp_path / "index")
    change(tmp_path / "index", OLD, ngram=2)
    with pytest.raises(Exception, match="made anew with other settings"):
        pipeline.run()


@pytest.mark.parametrize(
    ("indexed", "number_rows", "kept"),
    [
        ({"1": "a b"}, False, ["c d"]),
        ({"new.txt:1": "a b"}, True, ["a b", "c d"]),
        ({"new.txt:1": "a b", "new.txt:2": "of another batch"}, True, ["c d"]),
    ],
)
def test_a_row_number_alone_names_no_document(pipeline, folder, indexed, number_rows, kept):
    change("index", indexed.items())
    (folder / "new.txt").write_text("a b\nc d\n")
    with pipeline:
        rows = pipeline | ReadDocuments("new.txt", number_rows=number_rows) | beam.Filter(bool)
        texts = rows | Deduplicate(index="index") | beam.Map(lambda row: row.text)
        assert_that(texts, equal_to(kept))


def test_bare_row_numbers_are_not_added(folder, refused):
    change("index", OLD)
    (folder / "new.txt").write_text("\n\nk l\n")
    call = "dedup", "--input", "new.txt", "--index", "index", "--update", "--output", "o.txt"
    assert "--number_rows" in refused(*call)


def test_a_table_is_looked_up_and_stored_by_its_own_ids(tmp_path):
    change(tmp_path, [("0", "a b c"), ("1", "d e f")], threshold="3/4")
    assert drop_duplicates(["a b c d", "d e f", "x"], index=tmp_path) == ["x"]
    with pytest.raises(InputError, match="needs id"):
        drop_duplicates(["x"], index=tmp_path, update=True)
    table = pa.table({"key": [70, 9, 8], "text": ["a b c", "x y", "y x"]})
    for _ in range(2):
        kept = drop_duplicates(table, id="key", index=tmp_path, update=True)
        assert kept["key"].to_pylist() == [9]
    assert Index(tmp_path).query("x y") == [("9", 1.0)]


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
