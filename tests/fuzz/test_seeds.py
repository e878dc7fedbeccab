"""The fuzz targets keep working, although no fuzzer runs with the tests."""

import pytest
from fuzz.target import all_targets

TARGETS = all_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_seeds(tmp_path, name):
    assert TARGETS[name].seeds
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(tmp_path, seed)
