"""The options of the jobs that read revision histories."""

import dataclasses
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

import apache_beam as beam

from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.read.paths import create_paths
from beam_ssj.io.storage.files import locations_of
from beam_ssj.revisions.selection import PERIODS, Significance
from beam_ssj.revisions.transforms.history_tasks import FORMATS
from beam_ssj.revisions.transforms.revision_diff import RevisionDiff

COUNTERS = ("pages", "filtered_pages", "revisions", "filtered_revisions", "rows", "bad_records")
PAGE_SETTINGS = ("namespaces", "skip_redirects", "skip_bad_records", "split_size")
_SETTINGS = (*PAGE_SETTINGS, "since", "until", "every")
_THRESHOLDS = {
    "small_change": "a change of length under this fraction is not significant",
    "large_change": "a change of length over this fraction is",
    "min_similarity": "between the two, an edit is if the words' Jaccard is below this",
}


def _namespaces(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"must be numbers such as 0,14, not {text!r}") from None


def add_format(add: Callable[..., object]) -> None:
    add("--format", choices=FORMATS, help="default: warc for .warc, .arc and .wet, or else wiki")


def add_page_filters(parser: Parser) -> Callable[..., object]:
    """Adds the flags that choose pages, and returns their group's `add_argument`."""
    add = parser.add_argument_group("filters").add_argument
    add("--namespaces", type=_namespaces, metavar="N,N", help="0 is the articles (default: all)")
    add("--skip_redirects", action="store_true", help="leave out pages that are redirects")
    return add


def add_filters(parser: Parser) -> None:
    add = add_page_filters(parser)
    add("--since", metavar="TIME", help="the first time to keep, such as 2020-01-31T12:00:00Z")
    add("--until", metavar="TIME", help="the last time to keep; a date is its midnight, in UTC")
    add("--every", choices=PERIODS, help="keep the last revision of each")
    add("--significant", action="store_true", help="keep the last of each run of small edits")
    for field in dataclasses.fields(Significance):
        meaning = f"{_THRESHOLDS[field.name]} (default: {field.default})"
        add(f"--{field.name}", type=float, metavar="X", help=meaning)


def input_paths(pipeline: beam.Pipeline, arguments: Arguments) -> beam.PCollection:
    return create_paths(pipeline, locations_of(arguments.input))


def read_history(pipeline: beam.Pipeline, arguments: Arguments, **more: Any) -> beam.PCollection:
    given = {name: value for name in _THRESHOLDS if (value := getattr(arguments, name)) is not None}
    if given and not arguments.significant:
        raise InputError(f"--{next(iter(given))} needs --significant")
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    rule = Significance(**given) if arguments.significant else False
    return input_paths(pipeline, arguments) | RevisionDiff(significant=rule, **settings, **more)
