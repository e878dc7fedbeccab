import bz2
import csv
import functools
import io
from collections import Counter

import pytest
import reference

from beam_ssj import lsh_keys

ROWS = reference.random_sets(7, 200)
KEYED = "--input", "in.txt", "--format", "keyed"
TRUTH = reference.pairs(ROWS, threshold=0.4)


@pytest.fixture(autouse=True)
def sets(folder):
    (folder / "in.txt").write_text("".join(f"{key}:{' '.join(row)}\n" for key, row in ROWS))


def table(outcome):
    return list(csv.DictReader(io.StringIO(outcome.stdout), delimiter="\t"))


def blocks_for(hashes, rows, shifted):
    keys_of = functools.partial(lsh_keys, num_hashes=hashes, rows_per_band=rows, shifted=shifted)
    return reference.blocks(ROWS, keys_of)


def test_lsh_writes_sorted_blocks(run):
    outcome = run("lsh", *KEYED, "--num_hashes", 4, "--rows_per_band", 2, "--output", "-")
    assert outcome.rows == sorted(
        [key, ",".join(ids)] for key, ids in blocks_for(4, 2, False).items()
    )


def test_sets_that_are_read_again_give_the_same_pairs_as_those_that_are_carried(run, folder):
    (folder / "in.bz2").write_bytes(bz2.compress((folder / "in.txt").read_bytes()))
    options = "--format", "keyed", "--method", "lsh", "--threshold", 0.5, "--output", "-"
    carried = run("--input", "in.bz2", *options)
    reread = run("--input", "in.txt", "--split_size", 700, "--num_shards", 5, *options)
    assert (reread.stdout, reread.counters) == (carried.stdout, carried.counters)
    exact = {pair[:2] for pair in reference.pairs(ROWS, threshold=0.5)}
    assert {tuple(row[:2]) for row in reread.rows} <= exact
    assert len(reread.rows) > 0.97 * len(exact)
    assert "105 hashes in 35 bands of 3 rows; expected recall at 0.5 is 0.9907" in reread.stderr


def test_threshold_one(run):
    found = run(*KEYED, "--method", "lsh", "--threshold", 1, "--output", "-").rows
    assert {tuple(row[:2]) for row in found} == {p[:2] for p in reference.pairs(ROWS, threshold=1)}


def test_reuters(run, data):
    options = "--input", data / "documents/reuters21578.jsonl.gz", "--ngram", 5, "--output", "-"
    found, exact = (
        set(run(*options, "--method", m).stdout.splitlines()) for m in ("lsh", "prefix")
    )
    assert found <= exact
    assert len(found) - 1 >= 490


def test_the_truth_layout(run, folder):
    (folder / "two.txt").write_text("a b c\na b\n")
    options = "--threshold", 0.5, "--output", "-", "--output_format", "truth"
    assert run("--input", "two.txt", *options).stdout == "1\t2\t0.7\t2/3\n"


@pytest.mark.parametrize("truth", [None, "t.txt", "t.tsv", "t.csv", "t.jsonl", "t.parquet"])
def test_evaluate_against_any_truth(run, truth):
    source = ["--threshold", 0.4]
    if truth:
        run(*KEYED, *source, "--output", truth, *["--output_format", "truth"] * (truth == "t.txt"))
        source = ["--truth", truth]
    statistics = table(run("evaluate", *KEYED, *source, "--num_hashes", 9, "--rows_per_band", 3))
    blocks = blocks_for(9, 3, False)
    candidates = reference.candidates(blocks)
    tenths = {pair[:2]: f"{10 * pair[2] // (sum(pair[3:]) - pair[2]) / 10:.1f}" for pair in TRUTH}
    total, found = Counter(tenths.values()), Counter(tenths[p] for p in candidates & set(tenths))
    expected = [("recall", at, found[at], total[at]) for at in sorted(total)]
    expected += [("precision", "all", found.total(), len(candidates))]
    expected += [("recall", "all", found.total(), len(TRUTH))]
    assert [
        (f["figure"], f["at"], int(f["found"]), int(f["total"])) for f in statistics[:-4]
    ] == expected
    theory = [1 - (1 - (p[2] / (sum(p[3:]) - p[2])) ** 3) ** 3 for p in TRUTH]
    assert float(statistics[-5]["predicted"]) == pytest.approx(sum(theory) / len(theory), abs=0.001)
    assert int(statistics[-1]["value"]) == max(map(len, blocks.values()))


@pytest.mark.parametrize(("shards", "cap"), [(1, 1000), (12, 9)])
def test_sweep(run, folder, shards, cap):
    grid = "--min_rows", 1, "--max_rows", 3, "--runs", 4, "--recall", 0.4, "--threshold", 0.4
    limits = "--num_shards", shards, "--max_block_size", cap
    outcome = run("sweep", *KEYED, *grid, *limits, "--report", "r.html")
    settings = table(outcome)
    assert len(settings) == 3 * 4 * 2
    for row in settings:
        blocks = blocks_for(
            int(row["num_hashes"]), int(row["rows_per_band"]), row["shifted"] == "true"
        )
        candidates = reference.candidates(blocks, cap)
        assert int(row["comparisons"]) == len(candidates)
        assert int(row["found"]) == len(candidates & {pair[:2] for pair in TRUTH})
    (best,) = [row for row in settings if row["cheapest"] == "true"]
    enough = [int(row["comparisons"]) for row in settings if float(row["recall"]) >= 0.4]
    assert int(best["comparisons"]) == min(enough)
    assert (
        "--num_hashes {num_hashes} --rows_per_band {rows_per_band}".format(**best) in outcome.stderr
    )
    assert f"{int(best['comparisons']):,} comparisons" in (folder / "r.html").read_text()


@pytest.mark.parametrize("sample", [0.5, 100])
def test_a_sample_takes_the_same_part_of_the_input_and_of_the_truth(run, sample):
    run(*KEYED, "--output", "t.tsv")
    own = run("evaluate", *KEYED, "--sample", sample)
    assert 70 < own.counters["documents"] < 130
    assert run("evaluate", *KEYED, "--sample", sample, "--truth", "t.tsv").stdout == own.stdout


def test_no_documents_give_no_figures(run, folder):
    (folder / "in.txt").write_text("")
    statistics = table(run("evaluate", *KEYED, "--report", "r.html"))
    assert {row["value"] for row in statistics} == {""}


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (
            "\nx\ty\t0.5\t1/2\n",
            "t.txt, line 2: the input has no document with tokens and the id 'x'",
        ),
        ("1\t2\t0.5\t1/2\n1 2\n", "t.txt, line 2: expected id<TAB>id"),
        ("1\t2\t0.5\t3/2\n", "t.txt, line 1: not a possible overlap"),
    ],
)
def test_a_bad_truth_file(refused, folder, truth, message):
    (folder / "t.txt").write_text(truth)
    assert message in refused("evaluate", *KEYED, "--truth", "t.txt")


@pytest.mark.parametrize("words", ["c 1\na 9\nb 5\n", "a\r\nb\r\n\r\nc\r\n"])
def test_generate(run, refused, folder, words):
    (folder / "w.txt").write_text(words)
    options = "generate", "--words", "w.txt", "--count", 300, "--min_words", 2, "--output", "-"
    made = run(*options, "--top_words", 2, "--max_words", 4).stdout
    ids, sentences = zip(*(line.split(",") for line in made.splitlines()), strict=True)
    assert ids == tuple(map(str, range(300)))
    assert {len(sentence.split()) for sentence in sentences} == {2, 3, 4}
    assert set(" ".join(sentences).split()) == {"a", "b"}
    assert run(*options, "--top_words", 2, "--max_words", 4).stdout == made
    assert run(*options, "--top_words", 2, "--max_words", 4, "--seed", 1).stdout != made
    assert "has 3 words" in refused(*options)


def test_generated_sentences_have_about_17000_pairs(run, data):
    words = "--words", data / "sets/top_words.txt", "--top_words", 49, "--max_words", 9
    run("generate", *words, "--output", "in.txt")
    assert 16_000 < run(*KEYED, "--threshold", 0.7, "--output", "o/").counters["pairs"] < 18_000
