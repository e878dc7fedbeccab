"""Each job gives the same result when pairs of ids have the same 64-bit hash."""

import random
import shutil

import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.native import hashing

IDS = [f"id-{number}" for number in range(24)]
JOBS = {
    "dedup": ["dedup", "--ngram", 1],
    "identical": ["dedup", "--method", "identical"],
    "index": ["dedup", "--index", "index", "--update"],
    "one to one": ["join", "--right", "in.csv", "--one_to_one"],
    "match": ["match", "--right", "in.csv"],
    "passages": ["passages", "--min_words", 8],
    "resolve": ["resolve", "--labels", "labels.csv", "--previous", "old.csv", "--gold", "old.csv"],
}


@pytest.mark.parametrize("job", JOBS)
def test_colliding_ids_change_nothing(run, folder, monkeypatch, job):
    rng = random.Random(0)
    texts = [" ".join(f"{rng.getrandbits(24):x}" for _ in range(12)) for _ in range(8)]
    rows = [f"{name},{texts[number // 3]}\n" for number, name in enumerate(IDS)]
    (folder / "in.csv").write_text("id,text\n" + "".join(rows))
    (folder / "first.csv").write_text("id,text\n" + "".join(rows[:5]))
    (folder / "labels.csv").write_text("left,right,match\nid-0,id-1,yes\nid-2,id-3,no\n")
    (folder / "old.csv").write_text("id,entity\nid-2,id-2\nid-1,id-2\nid-3,id-3\nid-4,id-3\n")

    def outcome():
        if job == "index":
            run("index", "--input", "first.csv", "--output", "index")
        found = run(*JOBS[job], "--input", "in.csv", "--output", "-")
        found.counters.pop("pairs_compared", None)  # Among equal candidates, the hash chooses.
        return found.stdout, found.counters

    expected, hash_runs = outcome(), hashing.hash_runs
    assert expected[0].count("\n") > 5
    usual = hashing.hash_strings(pa.array(IDS))

    def colliding(*arguments):
        hashes = hash_runs(*arguments)
        for one, other in usual.reshape(-1, 2):  # Some are copies of each other, and some not.
            np.putmask(hashes, hashes == other, one)
        return hashes

    monkeypatch.setattr(hashing, "hash_runs", colliding)
    assert len(set(hashing.hash_strings(pa.array(IDS)))) == len(IDS) // 2
    shutil.rmtree(folder / "index", ignore_errors=True)
    assert outcome() == expected
