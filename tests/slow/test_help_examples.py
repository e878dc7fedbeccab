import shlex

from beam_ssj.cli.job_table import EXAMPLES


def test_the_example_in_each_jobs_help_runs(checkout, run):
    for job, flags in EXAMPLES.items():  # in order, since some read an earlier one's output
        assert any(run(job, *shlex.split(flags)).counters.values()), job
