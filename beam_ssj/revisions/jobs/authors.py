"""The job `authors`."""

from argparse import ArgumentTypeError

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.write.write_table import Output
from beam_ssj.revisions.authorship.effects import RADIUS
from beam_ssj.revisions.jobs import history_options
from beam_ssj.revisions.transforms.authors import ROW_TYPES, Authors

COUNTERS = history_options.COUNTERS
_SETTINGS = ("by", "at", "radius", "format", *history_options.PAGE_SETTINGS)
_ORDERS = {
    "token": ("position",),
    "revision": ("title", "timestamp", "revision_id"),
    "contributor": ("title", "contributor"),
}


def _named_pattern(text: str) -> tuple[str, str]:
    name, _, pattern = text.partition("=")
    if not pattern:
        raise ArgumentTypeError(f"must be NAME=REGEX, such as refs=<ref, not {text!r}")
    return name, pattern


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    add = parser.add_argument_group("authors").add_argument
    history_options.add_format(add)
    add("--by", choices=ROW_TYPES, default="token", help="what a row is about (default: token)")
    add("--at", metavar="TIME", help="take each page as it stood then; a date is its midnight")
    reach = f"with --by revision: the most revisions that a revert undoes (default: {RADIUS})"
    add("--radius", type=positive, metavar="N", help=reach)
    add(
        "--count",
        action="append",
        type=_named_pattern,
        metavar="NAME=REGEX",
        help="with --by revision: count the matches that each added and removed; may be repeated",
    )
    history_options.add_page_filters(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    count = dict(arguments.count or ())
    if len(count) < len(arguments.count or ()):
        raise InputError("each --count needs a name of its own")
    authors = Authors(count=count, **{name: getattr(arguments, name) for name in _SETTINGS})
    rows = history_options.input_paths(pipeline, arguments) | authors
    return [options.table_output(rows, arguments, "page_id", *_ORDERS[arguments.by])]
