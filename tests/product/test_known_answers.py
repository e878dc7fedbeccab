"""Public inputs, whose answers come from a brute-force matrix product."""

import csv

import pytest

SAMPLE = "shakespeare/sample.txt --format keyed"
PLAYS = "shakespeare/preprocessed.txt --format keyed"
REUTERS = "documents/reuters21578.jsonl.gz --ngram 5"
ANSWERS = {
    f"{SAMPLE} --method pairwise": {"pairs": 15, "comparisons": 499_500},
    f"{SAMPLE} --frequencies shakespeare/wordcount.txt": {"pairs": 15, "index_pairs": 275},
    f"{SAMPLE} --measure cosine": {"pairs": 18},
    f"{SAMPLE} --measure dice": {"pairs": 18},
    f"{SAMPLE} --measure containment": {"pairs": 94},
    f"{SAMPLE} --measure braun_blanquet": {"pairs": 16},
    f"{SAMPLE} --measure overlap --threshold 4": {"pairs": 23},
    PLAYS: {"pairs": 248_218},
    f"{PLAYS} --threshold 0.5 --num_shards 7": {"pairs": 542_371},
    "shakespeare/pg100.txt --stopwords shakespeare/stopwords.csv --split_size 1M": {
        "documents": 124_787,
        "empty_documents": 124_787 - 114_462,
        "pairs": 243_491,
    },
    "sets/retail.dat --tokenizer whitespace": {"pairs": 568_171},
    "sets/retail.dat --tokenizer whitespace --threshold 0.5": {"pairs": 5_081_632},
    "sets/chess.dat --tokenizer whitespace --threshold 0.9": {"pairs": 5_675},
    REUTERS: {"documents": 21_578, "empty_documents": 2_535, "pairs": 493},
    f"{REUTERS} --threshold 0.5 --num_shards 5 --max_vocabulary 1000": {"pairs": 784},
}


@pytest.mark.parametrize("call", ANSWERS)
def test_counts(run, data, folder, call):
    arguments = [data / word if "/" in word else word for word in call.split()]
    counters = run("--input", *arguments, "--output", "out/").counters
    assert {name: counters[name] for name in ANSWERS[call]} == ANSWERS[call]
    written = sum(part.read_bytes().count(b"\n") - 1 for part in folder.glob("out/part-*"))
    assert written == counters["pairs"]


def test_braun_blanquet_gives_the_published_pairs(run, data):
    options = "--format", "keyed", "--measure", "braun_blanquet", "--output", "-"
    rows = run("--input", data / "shakespeare/sample.txt", *options).rows
    published = (data / "shakespeare/published_pairs.txt").read_text().splitlines()
    expected = {frozenset(line.split("\t")[0].split(":")) for line in published}
    assert {frozenset(row[:2]) for row in rows} == expected


def test_dblp_with_acm(run, data):
    sides = "--input", data / "records/DBLP2.csv", "--right", data / "records/ACM.csv"
    options = "--text_field", "title,authors,year", "--threshold", 0.5, "--output", "-"
    found = {tuple(row[:2]) for row in run(*sides, *options).rows}
    with open(data / "records/DBLP-ACM_perfectMapping.csv", newline="") as mapping:
        assert (len(found), len(found & set(map(tuple, csv.reader(mapping))))) == (2520, 2191)
