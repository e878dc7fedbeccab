import functools
import json

import apache_beam as beam
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import InputError, LshBlock, PairwiseJoin, ReadDocuments, Tokenize, lsh_keys
from beam_ssj.lsh import blocks, signatures
from beam_ssj.runners.metrics import collect_metrics
from beam_ssj.text import transforms as tokenize


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize(
    ("shifted", "cap", "shards"), [(False, None, 1), (True, 6, 9), (False, 4, 3)]
)
def test_each_candidate_is_verified_once(pipeline, monkeypatch, two_sided, shifted, cap, shards):
    monkeypatch.setattr(signatures, "_HASHES_AT_ONCE", 300)
    rows = reference.random_sets(shards, 120) + [
        (f"long{key}", row) for key, row in reference.random_sets(1, 20, 300, 200)
    ]
    left, right = (rows[::2], rows[1::2]) if two_sided else (rows, None)
    keys_of = functools.partial(lsh_keys, num_hashes=8, rows_per_band=2, shifted=shifted)
    candidates = reference.candidates(reference.blocks(rows, keys_of), cap)
    sets = pipeline | "Left" >> beam.Create(left)
    if two_sided:
        sets = {"left": sets, "right": pipeline | "Right" >> beam.Create(right)}
        both_ways = candidates | {pair[::-1] for pair in candidates}
        candidates = {(a, b) for a, b in both_ways if a in dict(left) and b in dict(right)}
    true_pairs = reference.pairs(left, right, threshold=0.4)
    expected = [pair for pair in true_pairs if pair[:2] in candidates]
    assert 0 < len(expected) < len(true_pairs)

    block = LshBlock(8, 2, shifted=shifted, max_block_size=cap, num_shards=shards)
    pairs = sets | block | PairwiseJoin(0.4)
    assert_that(pairs | beam.Map(reference.without_score), equal_to(expected))
    counters = collect_metrics(pipeline.run(), [])["counters"]
    assert counters["comparisons"] == len(candidates)


@pytest.mark.parametrize("split_size", [900, 10**6])
def test_sets_that_are_read_again_keep_their_own_keys(pipeline, monkeypatch, tmp_path, split_size):
    monkeypatch.setattr(signatures, "_HASHES_AT_ONCE", 40)
    monkeypatch.setattr(tokenize, "BATCH_BYTES", 300)
    rows = reference.random_sets(5, 150)
    for part in 0, 1:  # a third are lists, which the tokenizer puts in batches of their own
        records = (
            {"id": key, "text": " ".join(row) if number % 3 else row}
            for number, (key, row) in enumerate(rows[part::2])
        )
        (tmp_path / f"{part}.jsonl").write_text("\n".join(map(json.dumps, records)))
    candidates = reference.candidates(reference.blocks(rows, lambda row: lsh_keys(row, 8, 2)), None)
    expected = [pair for pair in reference.pairs(rows, threshold=0.4) if pair[:2] in candidates]
    assert expected

    sets = pipeline | ReadDocuments(tmp_path, split_size=split_size) | Tokenize("whitespace")
    pairs = sets | LshBlock(8, 2, num_shards=3) | PairwiseJoin(0.4)
    assert_that(pairs | beam.Map(reference.without_score), equal_to(expected))
    assert collect_metrics(pipeline.run(), [])["counters"]["comparisons"] == len(candidates)


@pytest.mark.parametrize("compress", [False, True])
def test_blocks_as_rows(pipeline, monkeypatch, compress):
    monkeypatch.setattr(signatures, "_HASHES_AT_ONCE", 100)
    monkeypatch.setattr(blocks, "_SHRINK_EVERY", 5)
    rows = reference.random_sets(1, 150)
    found = reference.blocks(rows, lambda row: lsh_keys(row, 4, 2, seed=3, compress_keys=compress))
    sizes = [len(ids) for ids in found.values()]
    block = LshBlock(4, 2, seed=3, max_block_size=5, as_rows=True, compress_keys=compress)
    expected = [(key, ids if len(ids) <= 5 else ["-1"]) for key, ids in found.items()]
    assert_that(pipeline | beam.Create(rows) | block, equal_to(expected))
    metrics = collect_metrics(pipeline.run(), [])
    assert metrics["counters"] == {
        "blocks": len(sizes),
        "blocks_of_one": sizes.count(1),
        "oversized_blocks": sum(size > 5 for size in sizes),
    }
    spread = {"count": len(sizes), "sum": sum(sizes), "min": 1, "max": max(sizes)}
    assert metrics["distributions"]["block_size"] == spread


def test_near_copies_are_not_sent_to_a_task_for_every_band_that_they_share():
    rows = [(n, [f"{n // 2}/{k}" for k in range(n % 2, 200)]) for n in range(200)]

    def work(shards):
        pipeline = beam.Pipeline("FnApiRunner")
        pipeline | beam.Create(rows) | LshBlock(num_shards=shards) | PairwiseJoin()
        metrics = collect_metrics(pipeline.run(), [])
        assert metrics["counters"]["pairs"] == 100
        return metrics["distributions"]["task_work"]

    whole, cut = work(1), work(8)
    assert cut["count"] == 8
    assert cut["sum"] == whole["sum"]


def test_only_jaccard_is_served(pipeline):
    with pytest.raises(InputError, match="serve jaccard"):
        pipeline | beam.Create([]) | LshBlock() | PairwiseJoin(0.8, "cosine")
