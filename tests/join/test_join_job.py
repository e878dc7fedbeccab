import bz2
import gzip
import itertools
import random

import pyarrow.parquet as pq
import pytest
import reference

from beam_ssj.join.matches import Matches
from beam_ssj.join.sets import Sets
from beam_ssj.steps.batches import Rows
from beam_ssj.text.tokens import Tokens

HEADER = "left\tright\tsimilarity\toverlap\tleft_size\tright_size\n"


@pytest.fixture(autouse=True)
def lines(folder):
    (folder / "in.txt").write_text("a b c d\n\nA b c d e\nx\n")


def test_pairs_counters_and_summary(run):
    outcome = run("--input", "in.txt", "--output", "-")
    assert outcome.stdout == HEADER + "1\t3\t0.8\t4\t4\t5\n"
    assert outcome.counters == {
        "documents": 4,
        "empty_documents": 1,
        "bad_records": 0,
        "index_pairs": 1,
        "comparisons": 1,
        "pairs": 1,
    }
    assert "pairs" in outcome.stderr


@pytest.mark.parametrize("method", ["prefix", "pairwise"])
def test_two_collections_with_their_texts(run, folder, method):
    (folder / "r.jsonl").write_text('{"id":"0","text":["a","b","c"]}\n{"id":"4","text":"X"}')
    options = "--measure", "containment", "--with_text", "--method", method, "--num_shards", 3
    assert run("--input", "in.txt", "--right", "r.jsonl", "--output", "-", *options).rows == [
        ["1", "0", "1", "3", "4", "3", "a b c d", "a b c"],
        ["3", "0", "1", "3", "5", "3", "A b c d e", "a b c"],
        ["4", "4", "1", "1", "1", "1", "x", "X"],
    ]


def test_an_empty_input_gives_a_header(run, folder):
    (folder / "empty.txt").touch()
    assert run("--input", "empty.txt", "--output", "-").stdout == HEADER


def test_a_folder_of_parts_replaces_the_earlier_one(run, folder):
    run("--input", "in.txt", "--output", "out/", "--output_format", "parquet")
    assert pq.read_table("out")["right"].to_pylist() == ["3"]
    run("--input", "in.txt", "--output", "out/", "--threshold", 1)
    success, part = sorted((folder / "out").iterdir())
    assert (success.name, part.read_text()) == ("_SUCCESS", HEADER)


def test_worker_processes_give_the_same_bytes_and_counters(run, folder):
    text = "\n".join(" ".join(row) for _, row in reference.random_sets(5, 400))
    (folder / "in.txt").write_text(text)
    alone = run("--input", "in.txt", "--output", "a.tsv")
    shared = run("--input", "in.txt", "--output", "b.tsv", "--workers", 2, "--split_size", "1K")
    assert alone.counters == shared.counters
    assert alone.counters["pairs"] > 100
    assert (folder / "a.tsv").read_bytes() == (folder / "b.tsv").read_bytes()


@pytest.mark.parametrize("job", [["join", "--with_text"], ["preprocess"]])
def test_no_step_of_the_main_path_goes_row_by_row(run, monkeypatch, job):
    for batch_type, method in itertools.product((Rows, Tokens, Sets), ("rows", "from_rows")):
        monkeypatch.setattr(batch_type, method, None)
    assert run(*job, "--input", "in.txt", "--output", "o.tsv").counters["documents"] == 4


def test_3000_identical_lines_are_expanded_in_many_small_parts(run, folder, monkeypatch):
    sizes, expand = [], Matches.pairs

    def watched(*arguments):
        sizes.append(len(table := expand(*arguments)))
        return table

    monkeypatch.setattr(Matches, "pairs", watched)
    (folder / "in.txt").write_text("".join(f"the same line\nother{n} line\n" for n in range(3000)))
    outcome = run("--input", "in.txt", "--output", "out/", "--num_shards", 8)
    assert outcome.counters["pairs"] == sum(sizes) == 3000 * 2999 // 2
    assert max(sizes) < sum(sizes) / 16
    assert outcome.distributions["task_work"]["max"] < sum(sizes) / 4


def test_skipped_records_are_counted_and_listed(run, folder):
    (folder / "in.csv").write_bytes(b"id,text\n1,a\n2,\xff\n3,a,b\n1,a\n4,a\n")
    outcome = run("--input", "in.csv", "--output", "o.tsv", "--skip_bad_records", "--split_size", 9)
    assert (outcome.counters["documents"], outcome.counters["bad_records"]) == (2, 3)
    assert (folder / "o.tsv").read_text() == HEADER + "1\t4\t1\t1\t1\t1\n"
    listed = [line.split("\t") for line in (folder / "o.tsv.errors.tsv").read_text().splitlines()]
    assert [row[2] for row in listed] == ["position", "3", "4", "5"]
    assert "o.tsv.errors.tsv" in outcome.stderr


def test_preprocess_and_its_saved_frequencies(run, folder):
    (folder / "in.txt").write_text("b b b a\n\n" + "c a z\n" + "\n" * 6 + "d b\n")
    first = run("preprocess", "--input", "in.txt", "--output", "-", "--save_frequencies", "f.txt")
    assert (first.stdout, first.counters["lines"]) == ("1:a,b\n3:c,z,a\n10:d,b\n", 3)
    assert (folder / "f.txt").read_text() == "b\t4\na\t2\nc\t1\nd\t1\nz\t1\n"
    again = run("--job=preprocess", "--input", "in.txt", "--output", "-", "--frequencies", "f.txt")
    assert again.stdout == first.stdout


def test_supplied_frequencies_in_any_layout(run, folder):
    (folder / "f.txt").write_text('\ufeffword,count\r\n"a",9\r\n\r\nb\t7\r\nc#8\r\n')
    outcome = run("preprocess", "--input", "in.txt", "--output", "-", "--frequencies", "f.txt")
    assert outcome.stdout == "1:d,b,c,a\n3:d,e,b,c,a\n4:x\n"
    assert "not among f.txt come first" in outcome.stderr


BAD_CALLS = {
    "--input nothing.txt": "nothing.txt: no such file",
    "--input in.txt --stopwords nothing.txt": "nothing.txt: no such file",
    "--input in.txt --frequencies in.txt": "in.txt, line 1: expected 'word count'",
    "--input in.txt --frequencies grouped.txt": "grouped.txt, line 1: expected",
    "preprocess --input in.txt --output o.parquet": "plain lines",
    "--input semicolons.csv": "say --delimiter ';'",
    "--input twice.csv --text_field body": "no column 'body' among 'id', 'text'",
    "--input twice.csv": "twice.csv, line 4: the id '007' is already used in twice.csv, line 2",
    "--input broken.jsonl": "broken.jsonl, line 2: not a JSON object",
    "--input utf16.txt": "--encoding",
    "--input in.txt --text_field title": "say --format",
    "--input in.txt --encoding klingon": "unknown encoding",
    "--input in.txt --threshold 0": "above 0 and at most 1",
    "--input in.txt --threshold 80": "above 0 and at most 1",
    "--input in.txt --threshold 0,8": "a number such as 0.8",
    "--input in.txt --threshold 1e-999999999": "a number such as 0.8",
    "--input in.txt --measure overlap": "a count from 1",
    "--input in.txt --ngram 0": "--ngram: must be a whole number",
    "--input in.txt --treshold 0.5": "did you mean --threshold?",
    "--inptu in.txt": "did you mean --input?",
    "--threshold 0.5": "--input must be given",
    "joim --input in.txt": "unknown job 'joim'",
    "--input old.tsv --format lines": "would overwrite an input",
    "--input in.txt --metrics in.txt": "would overwrite an input",
    "--input in.txt --save_frequencies old.tsv": "named for two outputs",
    "--input in.txt --output theirs/": "holds 'part-00000'",
    "--input in.txt --output theirs": "end the output's name in .tsv",
    "--input in.txt --output in.txt/o.tsv": "not a writable folder",
}


@pytest.mark.parametrize("call", BAD_CALLS)
def test_a_mistake_gets_one_line_and_leaves_earlier_output(refused, folder, call):
    (folder / "old.tsv").write_text("earlier")
    (folder / "grouped.txt").write_text("a 1,200")
    (folder / "semicolons.csv").write_text("id;body\n1;a")
    (folder / "twice.csv").write_text("id,text\n007,a\n7,a\n007,a")
    (folder / "broken.jsonl").write_text('{"text":"a"}\n{"text"')
    (folder / "utf16.txt").write_text("a\nb", "utf-16")
    (folder / "theirs").mkdir()
    (folder / "theirs" / "part-00000").touch()
    output = [] if "--output" in call else ["--output", "old.tsv"]
    assert BAD_CALLS[call] in refused(*call.split(), *output)


def articles(seed, count=60):
    """Unrelated texts, some that share a passage, near-copies, copies and empty ones."""
    rng, texts = random.Random(seed), []
    for _ in range(count):
        words = [f"w{rng.randrange(500)}" for _ in range(rng.choice([0, 3, 40, 80]))]
        if texts and rng.random() < 0.4:
            words = rng.choice(texts).split() + words[: rng.choice([0, 2, 40])]
        texts.append(" ".join(words))
    return texts


@pytest.mark.parametrize("extension", [".txt", ".gz", ".bz2"])
@pytest.mark.parametrize("two_sided", [False, True])
def test_sieved_shingles_give_every_pair(run, folder, extension, two_sided):
    texts = articles(1)
    sides = {"input": texts[::2], "right": texts[1::2]} if two_sided else {"input": texts}
    options, sets = [], []
    for flag, lines in sides.items():
        content = "".join(f"{line}\n" for line in lines).encode()
        path = folder / f"{flag}{extension}"
        path.write_bytes(
            {".txt": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}[extension](content)
        )
        options += f"--{flag}", path
        sets.append([(str(n), reference.tokens(line, ngram=4)) for n, line in enumerate(lines, 1)])
    outcome = run(*options, "--ngram", 4, "--split_size", 2000, "--output", "-")
    found = [(left, right, *map(int, sizes)) for left, right, _, *sizes in outcome.rows]
    assert sorted(found) == reference.pairs(*sets) != []
    assert outcome.counters["sieved_documents"] >= 10


def test_the_right_side_may_have_another_encoding(run, folder):
    (folder / "left.txt").write_text("Müller Straße\n", encoding="utf-8")
    (folder / "right.txt").write_text("Müller Straße\n", encoding="latin-1")
    options = "--input", "left.txt", "--right", "right.txt", "--right_encoding", "latin-1"
    assert run(*options, "--threshold", 1, "--output", "-").counters["pairs"] == 1
