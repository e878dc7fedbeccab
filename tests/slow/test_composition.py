"""What holds for every public transform, whatever pipeline it is put in."""

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import apache_beam as beam
import pytest
from apache_beam.testing import test_stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms.window import FixedWindows, TimestampedValue
from crawls import wat
from wiki_dumps import dump, page, revision

import beam_ssj
from beam_ssj import (
    AttachTexts,
    Authors,
    Cluster,
    CountAnchors,
    CountLinks,
    CountTokens,
    Decontaminate,
    Deduplicate,
    Document,
    EvaluateLsh,
    FrequencyOrder,
    InputError,
    LinkGraph,
    LshBlock,
    MatchIndex,
    MatchRecords,
    NumberedGraph,
    PairwiseJoin,
    PrefixIndex,
    ReadCounts,
    ReadDiffs,
    ReadDocuments,
    ReadManifest,
    Reconstruct,
    RemovePassages,
    Resolve,
    RevisionDiff,
    ScorePairs,
    SimilarityJoin,
    SweepLsh,
    Tokenize,
    WatAnchors,
    WatPages,
    WriteIndex,
    WriteRecords,
    WriteReport,
    WriteTable,
)


def documents(begin, word):
    return begin | beam.Create([Document(word, "same text"), Document("z", "same text")])


def sets(begin, word):
    return begin | beam.Create([(word, ["same", "text"]), ("z", ["same", "text"])])


def one_document(begin, word):
    return begin | beam.Create([("1", word)])


def one_set(begin, word):
    return begin | beam.Create([("1", [word])])


def ordered(begin, word):
    return sets(begin, word) | FrequencyOrder()


def pairs(begin, word):
    return begin | beam.Create([(word, "z")])


def crawl(begin, word):
    Path(f"{word}.wat").write_bytes(wat(f"http://{word}/", *[("//b.org", word)] * 6))
    return begin | beam.Create([f"{word}.wat"])


def links(begin, word):
    return crawl(begin, word) | WatAnchors()


def own_links(begin, word):
    return begin | beam.Create([{"source": word, "target": word}])


def captures(begin, word):
    return crawl(begin, word) | WatPages()


def listing(begin, word):
    Path(f"{word}.paths").write_text(word)
    return begin | beam.Create([f"{word}.paths"])


def counts(begin, word):
    Path(f"{word}.tsv").write_text(f"anchor\tcount\n{word}\t1\n")
    return begin | beam.Create([f"{word}.tsv"])


def history(begin, word):
    Path(f"{word}.xml").write_bytes(dump(page(1, revision(1, word))))
    return begin | beam.Create([f"{word}.xml"])


def diffs(begin, word):
    return history(begin, word) | RevisionDiff()


class Case(NamedTuple):
    """An input that is made around a word, and where that word is in each row of the result."""

    source: Callable
    word_in: Callable
    rows: int = 1
    gives_blocks: bool = False
    arguments: tuple = ()
    output: str = ""  # of a transform that gives several


CASES = {
    CountTokens: Case(one_set, attrgetter("word")),
    Tokenize: Case(one_document, lambda row: row.tokens[0]),
    FrequencyOrder: Case(one_set, lambda row: row.tokens[0]),
    PrefixIndex: Case(ordered, attrgetter("left"), gives_blocks=True),
    LshBlock: Case(sets, attrgetter("left"), gives_blocks=True),
    PairwiseJoin: Case(sets, attrgetter("left")),
    SimilarityJoin: Case(sets, attrgetter("left")),
    MatchRecords: Case(documents, attrgetter("left")),
    Resolve: Case(documents, attrgetter("entity"), rows=2),
    Cluster: Case(pairs, attrgetter("cluster"), rows=2),
    Deduplicate: Case(documents, attrgetter("id")),
    RemovePassages: Case(documents, attrgetter("id"), arguments=("line",)),
    WatAnchors: Case(crawl, attrgetter("anchor"), rows=6),
    WatPages: Case(crawl, lambda row: row.url[7:-1]),
    ReadManifest: Case(listing, lambda row: row.name[2:], arguments=(".",)),
    CountAnchors: Case(links, attrgetter("anchor")),
    CountLinks: Case(captures, lambda row: row.url[7:-1]),
    LinkGraph: Case(links, attrgetter("source")),
    NumberedGraph: Case(own_links, attrgetter("name"), output="vertices"),
    ReadCounts: Case(counts, attrgetter("anchor")),
    Authors: Case(history, attrgetter("token")),
    RevisionDiff: Case(history, attrgetter("text")),
    Reconstruct: Case(diffs, attrgetter("text")),
}
FILE_TRANSFORMS = ReadDocuments, ReadDiffs, WriteTable
WITH_DOCUMENTS = (
    Decontaminate,
    AttachTexts,
    ScorePairs,
    EvaluateLsh,
    SweepLsh,
    WriteRecords,
    WriteReport,
)


def source(pipeline, make, word):
    return pipeline | f"Make {word}" >> beam.ptransform_fn(make)(word)


def test_no_public_transform_is_left_out():
    public = [getattr(beam_ssj, name) for name in beam_ssj.__all__]
    transforms = {
        each for each in public if isinstance(each, type) and issubclass(each, beam.PTransform)
    }
    assert transforms == {*CASES, *WITH_DOCUMENTS, *FILE_TRANSFORMS, MatchIndex, WriteIndex}


@pytest.mark.parametrize("kind", CASES)
def test_one_transform_applied_twice_keeps_its_two_inputs_apart(pipeline, folder, kind):
    case, transform = CASES[kind], kind(*CASES[kind].arguments)
    with pipeline:
        for word in "first", "second":
            rows = source(pipeline, case.source, word) | word >> transform
            rows = rows[case.output] if case.output else rows
            if case.gives_blocks:
                rows |= f"Join {word}" >> PairwiseJoin()
            words = rows | f"Words {word}" >> beam.Map(lambda row: case.word_in(row))
            assert_that(words, equal_to([word] * case.rows), label=f"Check {word}")


@pytest.mark.parametrize("kind", CASES)
def test_a_map_or_a_reshuffle_before_a_transform_changes_nothing(pipeline, folder, kind):
    case = CASES[kind]
    with pipeline:
        given = source(pipeline, case.source, "word")
        for name, step in ("Map", beam.Map(lambda row: row)), ("Reshuffle", beam.Reshuffle()):
            rows = given | name >> step | f"After {name}" >> kind(*case.arguments)
            rows = rows[case.output] if case.output else rows
            if case.gives_blocks:
                rows |= f"Join {name}" >> PairwiseJoin()
            words = rows | f"Words {name}" >> beam.Map(lambda row: case.word_in(row))
            assert_that(words, equal_to(["word"] * case.rows), label=f"Check {name}")


def test_steps_after_a_reader_change_nothing_in_the_transforms_that_use_its_documents(checkout):
    """A reader's own documents take a faster way than any others."""
    (checkout / "gold.csv").write_text("1,3\n2,4\n")
    steps = {"plain": None, "map": beam.Map(lambda row: row), "reshuffle": beam.Reshuffle()}
    for name, step in steps.items():
        with beam.Pipeline("FnApiRunner") as pipeline:

            def after(rows, label, step=step):
                return rows | label >> step if step else rows

            read = ReadDocuments("examples/headlines.csv")
            texts = after(pipeline | read, "Read")
            found = after(texts | Tokenize() | SimilarityJoin(0.6), "Found")
            result = texts | Deduplicate(0.6, ngram=1, with_findings=True)
            tables = {
                "texts": {"pairs": found, "left": texts} | AttachTexts(),
                "score": {"pairs": found, "left": texts} | ScorePairs("gold.csv"),
                "one": texts | EvaluateLsh(20, 2, threshold=0.6),
                "grid": texts | SweepLsh(2, 2, 1, threshold=0.6),
            }
            for table, rows in tables.items():
                rows | table >> WriteTable(f"{name}/{table}.tsv")
            after(result.kept, "Kept") | WriteRecords(f"{name}/kept.csv", read)
            report = {"findings": after(result.findings, "Findings"), "left": texts}
            report | WriteReport(f"{name}/report.html")
    plain, *others = (
        {path.name: path.read_text() for path in (checkout / name).iterdir()} for name in steps
    )
    assert len(plain) == 6
    assert others == [plain, plain]


@pytest.mark.parametrize("step", [beam.Map(lambda row: row), beam.Reshuffle()])
def test_steps_within_the_cleaning_of_shards_change_nothing(checkout, step):
    for name, between in ("plain", beam.ptransform_fn(lambda rows: rows)()), ("stepped", step):
        with beam.Pipeline() as pipeline:
            read = ReadDocuments("examples/shards")
            quiz = pipeline | "Quiz" >> ReadDocuments("examples/quiz.jsonl", text_field="question")
            cut = pipeline | read | "Read" >> between | RemovePassages(min_words=12)
            given = {"corpus": cut | "Cut" >> between, "quiz": quiz | "Items" >> between}
            result = given | Decontaminate(with_removed=True)
            result.kept | "Kept" >> between | WriteRecords(name, read, mirror=True)
            result.removed | WriteTable(f"{name}.tsv")
    plain, stepped = (
        [
            path.read_text()
            for path in [*sorted((checkout / name).iterdir()), checkout / f"{name}.tsv"]
        ]
        for name in ("plain", "stepped")
    )
    assert plain == stepped
    assert "".join(plain).count("weekly letter") == 1
    assert "homework\tq1\texamples/quiz.jsonl" in plain[-1]


@pytest.mark.parametrize("step", [beam.Map(lambda row: row), beam.Reshuffle()])
def test_a_step_before_the_transforms_of_an_index_changes_nothing(pipeline, checkout, step):
    read = ReadDocuments("examples/headlines.csv")
    with beam.Pipeline() as writing:
        writing | read | step | WriteIndex("index", 0.6, ngram=1)
    with pipeline:
        plain = pipeline | ReadDocuments("examples/wire.csv", id_field="story", text_field="title")
        for name, rows in ("plain", plain), ("after", plain | step):
            best = rows | f"Match {name}" >> MatchIndex("index", top_k=1)
            kept = rows | f"Deduplicate {name}" >> Deduplicate(index="index")
            for kind, found, expected in ("best", best, ["w1", "w3"]), ("kept", kept, ["w2", "w4"]):
                ids = found | f"{kind} {name}" >> beam.Map(lambda row: row[0])
                assert_that(ids, equal_to(expected), label=f"Check {kind} {name}")


def test_two_writers_and_two_readers_of_each_kind(pipeline, folder):
    words = "first", "second"
    with beam.Pipeline("FnApiRunner") as writing:
        for word in words:
            source(writing, diffs, word) | word >> WriteTable(f"{word}.jsonl")
    with pipeline:
        for word in words:
            for kind, options in (ReadDiffs, {}), (ReadDocuments, {"id_field": "revision_id"}):
                label = f"{kind.__name__} {word}"
                rows = pipeline | label >> kind(f"{word}.jsonl", **options)
                texts = rows | f"Texts of {label}" >> beam.Map(lambda row: row.text)
                assert_that(texts, equal_to([word]), label=f"Check {label}")


def windowed(pipeline):
    return pipeline | beam.Create([Document("1", "a")]) | beam.WindowInto(FixedWindows(5))


def unbounded(pipeline):
    return pipeline | test_stream.TestStream().add_elements([Document("1", "a")])


TAKE_WINDOWS = Tokenize, Deduplicate, RemovePassages, SimilarityJoin, Cluster


@pytest.mark.parametrize(
    ("kind", "stream"),
    [
        *((kind, windowed) for kind in [*CASES, WriteTable] if kind not in TAKE_WINDOWS),
        *(
            (kind, unbounded)
            for kind in [*CASES, WriteTable]
            if kind not in (Tokenize, Deduplicate)
        ),
    ],
)
def test_a_stream_is_refused_while_the_pipeline_is_built(pipeline, folder, kind, stream):
    transform = kind("file.tsv") if kind in FILE_TRANSFORMS else kind(*CASES[kind].arguments)
    with pytest.raises(InputError, match=f"{kind.__name__} needs a bounded collection"):
        stream(pipeline) | transform


@pytest.mark.parametrize("stream", [windowed, unbounded])
@pytest.mark.parametrize("kind", [ReadDocuments, ReadDiffs])
def test_a_reader_takes_no_collection(pipeline, kind, stream):
    with pytest.raises(InputError, match=f"{kind.__name__} starts a pipeline"):
        stream(pipeline) | kind("file.tsv")


@pytest.mark.parametrize("transform", [Cluster(), Reconstruct(), WriteTable("o.tsv")])
def test_what_is_not_one_collection_is_refused(pipeline, transform):
    for label, given in ("None", pipeline), ("Two", {"kept": pairs(pipeline, "a")}):
        with pytest.raises(InputError, match="takes one collection"):
            given | label >> transform


def test_tokenize_works_window_by_window(pipeline):
    times = range(0, 20, 3)
    with pipeline:
        sets = (
            pipeline
            | beam.Create(times)
            | beam.Map(lambda time: TimestampedValue(Document(str(time), "A b"), time))
            | beam.WindowInto(FixedWindows(5))
            | Tokenize()
        )
        placed = sets | beam.Map(
            lambda row, time=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam: (
                (row.id, list(row.tokens), int(time), int(window.start))
            )
        )
        assert_that(placed, equal_to([(str(t), ["a", "b"], t, t - t % 5) for t in times]))


def test_tokenize_leaves_a_stream_unbounded(pipeline):
    assert not (unbounded(pipeline) | Tokenize()).is_bounded
