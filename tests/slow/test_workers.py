"""Every job on worker processes, as it would run on a large input."""

import pytest
from job_commands import COMMANDS, result_in

from beam_ssj.runners.internals.local import runner
from beam_ssj.runners.own_steps import OwnSteps


@pytest.mark.parametrize("case", COMMANDS)
def test_workers_give_the_output_of_one_process(case, commands, run, folder, monkeypatch):
    expected, include, kept_back = commands.local_result(case), OwnSteps.include, []

    def noting(self, steps):
        kept_back.extend(step for step in steps if not include(self, [step]))
        return True

    monkeypatch.setattr(OwnSteps, "include", noting)
    monkeypatch.setattr(runner, "LARGE_RUN_BYTES", 0)
    monkeypatch.setenv("BEAM_SSJ_THREADS", "3")
    outcome = run(*commands.arguments(case), "--num_shards", 3)
    assert result_in(folder, outcome.counters) == expected
    assert kept_back == []
