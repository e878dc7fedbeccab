"""The Flex template's entry point. Google's launcher passes each parameter as --name=value."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence

from apache_beam.options.pipeline_options import S3Options

from beam_ssj.cli.command import split_job
from beam_ssj.cli.parser import PROGRAM, job_parser
from beam_ssj.errors import InputError
from beam_ssj.main import main
from beam_ssj.runners.internals.argument_parsers import flags_of, is_repeatable
from beam_ssj.runners.internals.beam_flags import beam_parser

# The service has a meaning of its own for these names.
RENAMED = {"--update": "--update_index", "--labels": "--known_pairs"}


def is_switch(action: argparse.Action) -> bool:
    return action.nargs == 0


def takes_several(action: argparse.Action) -> bool:
    return action.nargs not in (None, 0, "?") or is_repeatable(action)


def s3_actions() -> dict[str, argparse.Action]:
    """The service takes no parameter that the template does not list, but for its own."""
    return flags_of(beam_parser(S3Options))


def command_line(parameters: Sequence[str]) -> list[str]:
    """The parameters as they would be typed. Beam's own pass through."""
    job, rest = split_job([each for each in parameters if not _is_blank(each)])
    actions = flags_of(job_parser(job)) | s3_actions()
    flags = {name: flag for flag, name in RENAMED.items()}
    typed = [job]
    if image := os.environ.get("BEAM_SSJ_IMAGE"):
        typed.append(f"--sdk_container_image={image}")  # a later one replaces it
    for parameter in rest:
        name, equals, value = parameter.partition("=")
        if name == "--labels" and name in actions:
            typed.append(f"--label={value}")  # This is Beam's other name for the service's labels.
            continue
        flag = flags.get(name, name)
        typed += _typed(actions[flag], flag, value) if equals and flag in actions else [parameter]
    return typed


def _is_blank(parameter: str) -> bool:
    return parameter.partition("=")[1:] == ("=", "")


def _typed(action: argparse.Action, flag: str, value: str) -> list[str]:
    if is_switch(action):
        if value not in ("true", "false"):
            raise InputError(f"{flag} must be true or false, not {value!r}")
        return [flag] if value == "true" else []
    if not takes_several(action):
        return [f"{flag}={value}"]
    try:
        values = shlex.split(value)
    except ValueError as error:
        raise InputError(f"{flag}: {error} in {value!r}") from None
    return [flag, *values] if action.nargs else [f"{flag}={each}" for each in values]


if __name__ == "__main__":
    try:
        sys.exit(main(command_line(sys.argv[1:])))
    except InputError as error:
        print(f"{PROGRAM}: error: {error}", file=sys.stderr)
        sys.exit(2)
