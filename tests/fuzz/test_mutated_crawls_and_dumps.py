"""Damaged crawls, dumps, diffs and counts give a clear error or a right result, nothing else."""

import random

import pytest
from fuzz.miner_files import SAMPLES, check
from fuzz.test_mutated_files import ROUNDS, mutated


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_refused_or_read_rightly(tmp_path, name):
    rng, (content, _, has_checksum) = random.Random(name), SAMPLES[name]
    sound, refusals = check(tmp_path, name, content), 0
    assert len(sound) >= 2
    for _ in range(ROUNDS):
        changed = mutated(content, rng)
        found = check(tmp_path, name, changed)
        refusals += found is None
        # A file that is cut between two records or gzip members is a sound, shorter one.
        if found is not None and not (content.startswith(changed) and ".xml" not in name):
            assert found == sound if has_checksum else len(found) >= len(sound) - 2, changed
    assert refusals
