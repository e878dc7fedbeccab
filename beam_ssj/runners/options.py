"""Telling Beam's own flags from mistakes."""

import argparse
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import StandardOptions
from apache_beam.portability.api import beam_job_api_pb2

from beam_ssj.errors import InputError
from beam_ssj.runners.internals.argument_parsers import flags_of
from beam_ssj.runners.internals.beam_flags import beam_parser, given_flags

ENGINES = ("flink", "spark")

_WITH_JOB_SERVER = (*ENGINES, "portable")
_SURELY_A_TYPO = 0.8  # difflib's similarity to a known flag
_PERHAPS_A_TYPO = 0.7
_SYNONYMS = {"exact": "prefix", "minhash": "lsh", "approximate": "lsh"}


def runner_kind(name: str | None) -> str:
    """Reduces any spelling of a runner's name to a word such as "flink"."""
    return (name or "").rpartition(".")[2].lower().removesuffix("runner")


def check_beam_flags(flags: Sequence[str], ours: Mapping[str, argparse.Action]) -> None:
    """Refuses a flag that neither we nor Beam know. Beam alone would only log it."""
    if not flags:
        return
    parser = beam_parser()
    known, unknown = parser.parse_known_args(flags)
    if unknown and not unknown[0].startswith("-"):
        raise InputError(f"unexpected argument {unknown[0]!r}")
    for flag in _names(unknown):
        may_be_javas = runner_kind(known.runner) in _WITH_JOB_SERVER
        if not may_be_javas or difflib.get_close_matches(flag, list(ours), 1, _SURELY_A_TYPO):
            raise _unknown(flag, ours, list(flags_of(parser)))


def check_engine_flags(pipeline: beam.Pipeline) -> None:
    """Refuses a flag that the job server does not know either. Only it can list its flags."""
    options = pipeline.options
    if runner_kind(options.view_as(StandardOptions).runner) not in _WITH_JOB_SERVER:
        return
    server = pipeline.runner.create_job_service(options)
    request = beam_job_api_pb2.DescribePipelineOptionsRequest()
    described = server.job_service.DescribePipelineOptions(request, timeout=server.timeout).options
    if not described:  # as with --flink_submit_uber_jar, which passes everything on
        return
    parser = beam_parser()
    known = [*flags_of(parser), *(f"--{option.name}" for option in described)]
    for flag in _names(parser.parse_known_args(given_flags(options))[1]):
        if flag not in known:
            raise _unknown(flag, {}, known)


def _names(arguments: Sequence[str]) -> list[str]:
    return [word.partition("=")[0] for word in arguments if re.match(r"-\D", word)]


def _unknown(flag: str, ours: Mapping[str, argparse.Action], beams: list[str]) -> InputError:
    meant = next(_guesses(flag, ours, beams), None)
    advice = f"did you mean {meant}?" if meant else "--help lists the options"
    return InputError(f"unknown option {flag}; {advice}")


def _guesses(flag: str, ours: Mapping[str, argparse.Action], beams: list[str]) -> Iterator[str]:
    """Yields what may have been meant, the likeliest first.

    Beam's flags come late, since one of those hundreds is a little like any word.
    """
    word = flag.lstrip("-").replace("-", "_")
    choices = {each: f"{name} {each}" for name in ours for each in ours[name].choices or ()}
    yield from difflib.get_close_matches(flag, list(ours), 1, _SURELY_A_TYPO)
    yield from (choices[each] for each in (word, _SYNONYMS.get(word)) if each in choices)
    stems = {each.removesuffix("s") for each in word.split("_")} - {"num", "max", "min", "no"}
    yield from (name for name in ours if word in name[2:].split("_"))
    yield from (name for name in ours if name[2:].removesuffix("s") in stems)
    yield from difflib.get_close_matches(flag, beams, 1, _SURELY_A_TYPO)
    yield from difflib.get_close_matches(flag, list(ours), 1, _PERHAPS_A_TYPO)
