"""Beam's own options: telling them from mistakes, and our defaults for them."""

import argparse
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    PipelineOptions,
    StandardOptions,
    _BeamArgumentParser,
)
from apache_beam.portability.api import beam_job_api_pb2

from beam_ssj.errors import InputError

ENGINES = ("flink", "spark")

_WITH_JOB_SERVER = (*ENGINES, "portable")
_SURELY_A_SLIP = 0.8  # how like a flag a word must be, to be taken for nothing else
_PERHAPS_A_SLIP = 0.7
_OUR_WORD = {"exact": "prefix", "minhash": "lsh", "approximate": "lsh"}


def runner_kind(name: str | None) -> str:
    """Such as "flink", from any of the spellings that Beam takes."""
    return (name or "").rpartition(".")[2].lower().removesuffix("runner")


def _beam_parser() -> argparse.ArgumentParser:
    parser = _BeamArgumentParser(allow_abbrev=False, add_help=False, conflict_handler="resolve")
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    parser.error = _refuse
    return parser


def _refuse(message: str) -> None:
    raise InputError(message)


def check_beam_flags(flags: Sequence[str], ours: Mapping[str, argparse.Action]) -> None:
    """Refuse what neither we nor Beam know. Beam alone would only log it."""
    if not flags:
        return
    parser = _beam_parser()
    known, unknown = parser.parse_known_args(flags)
    if unknown and not unknown[0].startswith("-"):
        raise InputError(f"unexpected argument {unknown[0]!r}")
    for flag in _names(unknown):
        may_be_javas = runner_kind(known.runner) in _WITH_JOB_SERVER
        if not may_be_javas or difflib.get_close_matches(flag, list(ours), 1, _SURELY_A_SLIP):
            raise _unknown(flag, ours, list(parser._option_string_actions))


def check_engine_flags(pipeline: beam.Pipeline) -> None:
    """Refuse what the job server does not know either. Only it can list its options."""
    options = pipeline.options
    if runner_kind(options.view_as(StandardOptions).runner) not in _WITH_JOB_SERVER:
        return
    server = pipeline.runner.create_job_service(options)
    request = beam_job_api_pb2.DescribePipelineOptionsRequest()
    described = server.job_service.DescribePipelineOptions(request, timeout=server.timeout).options
    if not described:  # as with --flink_submit_uber_jar, which passes everything on
        return
    parser = _beam_parser()
    known = [*parser._option_string_actions, *(f"--{option.name}" for option in described)]
    for flag in _names(parser.parse_known_args(options._flags)[1]):
        if flag not in known:
            raise _unknown(flag, {}, known)


def _names(arguments: Sequence[str]) -> list[str]:
    return [word.partition("=")[0] for word in arguments if re.match(r"-\D", word)]


def _unknown(flag: str, ours: Mapping[str, argparse.Action], beams: list[str]) -> InputError:
    meant = next(_guesses(flag, ours, beams), None)
    advice = f"did you mean {meant}?" if meant else "--help lists the options"
    return InputError(f"unknown option {flag}; {advice}")


def _guesses(flag: str, ours: Mapping[str, argparse.Action], beams: list[str]) -> Iterator[str]:
    """The likeliest first. Among Beam's hundreds of flags, one is a little like any word."""
    word = flag.lstrip("-").replace("-", "_")
    choices = {each: f"{name} {each}" for name in ours for each in ours[name].choices or ()}
    yield from difflib.get_close_matches(flag, list(ours), 1, _SURELY_A_SLIP)
    yield from (choices[each] for each in (word, _OUR_WORD.get(word)) if each in choices)
    stems = {each.removesuffix("s") for each in word.split("_")} - {"num", "max", "min", "no"}
    yield from (name for name in ours if word in name[2:].split("_"))
    yield from (name for name in ours if name[2:].removesuffix("s") in stems)
    yield from difflib.get_close_matches(flag, beams, 1, _SURELY_A_SLIP)
    yield from difflib.get_close_matches(flag, list(ours), 1, _PERHAPS_A_SLIP)
