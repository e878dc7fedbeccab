"""The catalogue for Beam YAML, which needs Beam's extra `yaml`."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import pytest
import reference
import yaml
from apache_beam.yaml.main import run as run_yaml

CATALOGUE = Path(__file__).parents[2] / "transforms"
PROVIDERS = [{"include": "providers.yaml"}]
PAIRS = [("1", "3"), ("1", "5"), ("2", "7"), ("3", "5"), ("4", "12"), ("6", "9")]
WORDS = [
    word
    for line in (CATALOGUE.parent / "examples/headlines.csv").read_text().splitlines()[1:]
    for word in reference.words(line.partition(",")[2])
]
# A pipeline's name, the columns to look at, and their rows.
EXPECTED = {
    "count_tokens": ("word occurrences", sorted(Counter(WORDS).items())),
    "score_pairs": ("gold hits", [(3, 3)]),
    "tokenize": ("id", [(str(n),) for n in range(1, 13)]),
    "frequency_order": ("id", [(str(n),) for n in range(1, 13)]),
    "prefix_index": ("left right", PAIRS),
    "pairwise_join": ("left right", PAIRS),
    "lsh_block": ("left right", PAIRS),
    "similarity_join": ("left right", PAIRS),
    "deduplicate": ("id", [(key,) for key in ["2", "3", "4", "6", "8", "10", "11"]]),
}
HEADLINES = "--input examples/headlines.csv --threshold 0.6"
# Pipelines that write another kind of file, and the flags that make the job write the same.
SAME_FILE = {
    "write_records.csv": f"dedup {HEADLINES} --ngram 1 --output",
    "decontaminate.jsonl": "decontaminate --input examples/shards --against examples/quiz.jsonl"
    " --against_text_field question --output",
    "write_report.html": f"dedup {HEADLINES} --ngram 1 --output kept.csv --report",
}
WITH_AN_INDEX = "write_index", "match_index"
LIKE_A_JOB = {
    "match_records": "match --input examples/shop.csv --right examples/catalogue.csv --top_k 2",
    "evaluate_lsh": f"evaluate {HEADLINES} --num_hashes 20 --rows_per_band 2",
    "sweep_lsh": f"sweep {HEADLINES} --min_rows 2 --max_rows 3 --runs 2",
    "attach_texts": f"join {HEADLINES} --with_text",
    "wat_anchors": "edges --input examples/crawl.wat.gz",
    "count_anchors": "anchors --input examples/crawl.wat.gz --count hosts",
    "count_links": "links --input examples/crawl.wat.gz --min_links 1",
    "link_graph": "edges --input examples/crawl.wat.gz --level domain",
    "read_counts": "aggregate --input examples/anchor_counts.tsv --min_count 5",
    "read_manifest": "edges --input examples/crawl.wat.gz",
    "authors": "authors --input examples/history.xml --by contributor --namespaces 0",
    "revision_diff": "revisions --input examples/history.xml --namespaces 0",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_pipeline(checkout, name):
    run_yaml([f"--yaml_pipeline_file=transforms/{name}.yaml"])
    columns, expected = EXPECTED[name]
    rows = map(json.loads, (checkout / f"{name}.jsonl").read_text().splitlines())
    assert [tuple(row[column] for column in columns.split()) for row in rows] == expected


@pytest.mark.parametrize("name", LIKE_A_JOB)
def test_a_pipeline_that_a_job_can_check(checkout, run, name):
    run_yaml([f"--yaml_pipeline_file=transforms/{name}.yaml"])
    run(*LIKE_A_JOB[name].split(), "--output", "job.jsonl")
    written, expected = (
        (checkout / f"{each}.jsonl").read_text().splitlines() for each in (name, "job")
    )
    written = [re.sub(r'"place":\d+,', "", line) for line in written]  # a job only sorts by it
    assert sorted(written) == sorted(expected) != []


@pytest.mark.parametrize("name", SAME_FILE)
def test_a_pipeline_that_writes_a_jobs_file(checkout, run, name):
    run_yaml([f"--yaml_pipeline_file=transforms/{Path(name).stem}.yaml"])
    run(*SAME_FILE[name].split(), f"job-{name}")
    assert (checkout / name).read_text() == (checkout / f"job-{name}").read_text()


def test_shards_are_mirrored(checkout, run):
    run_yaml(["--yaml_pipeline_file=transforms/remove_passages.yaml"])
    run("passages", "--input=examples/shards", "--min_words=12", "--output=job/", "--mirror")
    written, expected = (
        {path.name: path.read_text() for path in (checkout / each).iterdir()}
        for each in ("remove_passages", "job")
    )
    assert written == expected
    assert "".join(written.values()).count("weekly letter") == 1


def test_an_index_is_written_and_then_matched(checkout):
    for name in WITH_AN_INDEX:
        run_yaml([f"--yaml_pipeline_file=transforms/{name}.yaml"])
    rows = map(json.loads, (checkout / "match_index.jsonl").read_text().splitlines())
    assert [(row["left"], row["right"]) for row in rows] == [("w1", "1"), ("w3", "6")]


def run_spec(spec, folder):
    (folder / "transforms/spec.yaml").write_text(yaml.safe_dump(spec))
    run_yaml(["--yaml_pipeline_file=transforms/spec.yaml"])


def table(stem, **more):
    return {"type": "WriteToJson", "config": {"path": f"{stem}.out"}, **more}


def rows_of(name):
    files = Path().glob(f"{name}.out*")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def test_the_stream_with_stand_ins_for_its_source_and_sinks(checkout):
    spec = yaml.safe_load((CATALOGUE / "deduplicate_stream.yaml").read_text())
    _, deduplicate, *sinks = spec["pipeline"]["transforms"]
    posts = [("1", "a", 0), ("2", "a", 600), ("3", "b", 5), ("4", "a", 601), (None, "a", 9)]
    rows = [
        {"event_id": key, "tenant": tenant, "body": "the bridge is closed", "time": time}
        for key, tenant, time in posts
    ]
    timed = {"language": "python", "timestamp": "time"}
    spec["pipeline"]["transforms"] = [
        {"type": "Create", "config": {"elements": rows}},
        {"type": "AssignTimestamps", "name": "Posts", "input": "Create", "config": timed},
        deduplicate,
        *(table(sink["name"], name=sink["name"], input=sink["input"]) for sink in sinks),
    ]
    del spec["options"]
    run_spec(spec, checkout)
    assert sorted(row["event_id"] for row in rows_of("Kept")) == ["1", "3", "4"]
    ((element, message, stack),) = (row.values() for row in rows_of("Bad"))
    assert set(element) == set(rows[-1].values())  # WriteToJson makes a list of a nested row
    assert message == "an id must be a string or an integer, not None"
    assert "Traceback" in stack


@pytest.mark.parametrize("name", ["Tokenize", "Deduplicate", "RemovePassages", "Decontaminate"])
def test_error_handling_gives_the_whole_row(checkout, name):
    rows = [{"id": "1", "text": "a b c d e f"}, {"id": None, "text": "long " * 100}]
    source = {"corpus": "Rows", "quiz": "Quiz"} if name == "Decontaminate" else "Rows"
    steps = [
        {"type": "Create", "name": "Rows", "config": {"elements": rows}},
        {"type": "Create", "name": "Quiz", "config": {"elements": [rows[0] | {"text": "g h"}]}},
        {"type": name, "input": source, "config": {"error_handling": {"output": "bad"}}},
        table("good", name="Good", input=name),
        {"type": "StripErrorMetadata", "input": f"{name}.bad"},
        table("bad", name="Bad", input="StripErrorMetadata"),
    ]
    if name == "Decontaminate":
        steps[1]["config"]["elements"].append({"id": None, "text": "a bad item"})
    run_spec({"pipeline": {"transforms": steps}, "providers": PROVIDERS}, checkout)
    assert [row["id"] for row in rows_of("good")] == ["1"]
    assert rows[1] in rows_of("bad")
    assert len(rows_of("bad")) == 1 + (name == "Decontaminate")


def test_error_handling_of_a_reader_names_the_record(checkout):
    Path("in.jsonl").write_text('{"id": 1, "text": "a"}\n{"id": 2\n')
    config = {"paths": "in.jsonl", "error_handling": {"output": "bad"}}
    steps = [{"type": "ReadDocuments", "config": config}, table("bad", input="ReadDocuments.bad")]
    run_spec({"pipeline": {"transforms": steps}, "providers": PROVIDERS}, checkout)
    assert [row["element"] for row in rows_of("bad")] == [{"source": "in.jsonl", "position": 2}]


def test_each_pipeline_is_checked():
    assert {path.stem for path in CATALOGUE.glob("*.yaml")} == {
        "providers",
        "remove_passages",
        "deduplicate_stream",
        *WITH_AN_INDEX,
        *(Path(name).stem for name in SAME_FILE),
        *EXPECTED,
        *LIKE_A_JOB,
    }


def test_every_public_transform_is_listed():
    made = runpy.run_path(str(CATALOGUE / "make_providers.py"))["providers"]()
    listed = (CATALOGUE / "providers.yaml").read_text()
    assert listed == made, "run: python transforms/make_providers.py"
