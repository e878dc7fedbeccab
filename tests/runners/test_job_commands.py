from job_commands import COMMANDS

from beam_ssj.cli.command import split_job
from beam_ssj.cli.job_table import JOBS


def test_every_job_has_a_command_for_the_other_runners():
    assert {split_job(command.split())[0] for command in COMMANDS.values()} == set(JOBS)
