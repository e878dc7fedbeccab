"""Which flags Beam knows, so that a mistyped one can be refused.

Beam only logs an unknown flag, and its public `get_all_options` does not give the spellings.
"""

import argparse
from typing import NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

from beam_ssj.errors import InputError
from beam_ssj.runners.internals.checks import require_uses

require_uses(PipelineOptions.get_all_options, "_add_argparse_args", "_flags")


class _RefusingParser(_BeamArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def beam_parser(*classes: type[PipelineOptions]) -> argparse.ArgumentParser:
    """Makes a parser of the flags of these options, or by default of all that are loaded."""
    parser = _RefusingParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for options in classes or PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return parser


def given_flags(options: PipelineOptions) -> list[str]:
    return list(options._flags)
