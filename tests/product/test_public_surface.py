"""What programs may rely on. A line may be added to the list, or gain an optional argument."""

import inspect
from pathlib import Path

import beam_ssj
from beam_ssj.cli.job_table import JOBS
from beam_ssj.cli.parser import job_parser


def call_of(name):
    public = getattr(beam_ssj, name)
    if public is beam_ssj.InputError:
        return name
    parameters = inspect.signature(public).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters]
    return f"{name}{inspect.Signature(plain)}"


def surface():
    calls = [call_of(name) for name in sorted(beam_ssj.__all__)]
    flags = [
        " ".join([job, *sorted(job_parser(job)._option_string_actions)]) for job in sorted(JOBS)
    ]
    return calls + flags


def test_names_arguments_and_flags_are_those_listed():
    assert surface() == Path(__file__).with_name("public_surface.txt").read_text().splitlines()
