"""Prism is the runner that a plain `beam.Pipeline()` gets. `scripts/prism` builds it."""

import os

import pytest
from job_commands import COMMANDS, result_in

pytestmark = pytest.mark.skipif(
    "BEAM_SSJ_TEST_PRISM" not in os.environ, reason="BEAM_SSJ_TEST_PRISM names no binary"
)


@pytest.mark.parametrize("case", COMMANDS)
def test_prism_gives_the_local_output(case, commands, run, folder):
    outcome = run(*commands.arguments(case), "--runner=PrismRunner")
    found, local = result_in(folder, outcome.counters), commands.local_result(case)
    assert found.files == local.files
    # Of two bundles that report a counter for the first time at once, Prism keeps one.
    assert found.counters.keys() <= local.counters.keys()
