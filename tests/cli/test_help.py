import re
import shlex

import pytest

from beam_ssj import __version__
from beam_ssj.cli.job_table import EXAMPLES, JOBS
from beam_ssj.cli.parser import job_parser
from beam_ssj.main import main


@pytest.mark.parametrize("job", JOBS)
def test_help_opens_with_an_example_and_lists_each_flag_once(job):
    parser = job_parser(job)
    _, example, common, *others = parser.format_help().split("\n\n")
    flags = shlex.split(EXAMPLES[job])
    assert shlex.split(example.replace("\\\n", "")) == ["beam-ssj", job, *flags]
    parser.parse_args(flags)
    listed = [re.findall(r"^  (?:-h, )?(--\w+)", each, re.M) for each in (common, *others)]
    assert {flag for flag in flags if flag.startswith("--")} <= set(listed[0])
    everything = [flag for group in listed for flag in group]
    actions = set(parser._option_string_actions.values())  # a flag may have two spellings
    assert sorted(everything) == sorted(
        next(flag for flag in each.option_strings if flag != "-h") for each in actions
    )


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"beam-ssj {__version__}\n"
