"""The job `reconstruct`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.write.write_table import Output
from beam_ssj.revisions.transforms.read_diffs import ReadDiffs
from beam_ssj.revisions.transforms.reconstruct import Reconstruct

COUNTERS = ("diffs", "rows", "bad_records")


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    add = parser.add_argument_group("diffs").add_argument
    add("--format", choices=TABLE_FORMATS, help="of the diffs (default: by the extension)")
    add("--at", metavar="TIME", help="give each page as it stood then; a date is its midnight")


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    skip = arguments.skip_bad_records
    diffs = pipeline | ReadDiffs(
        arguments.input, arguments.format, skip_bad_records=skip, split_size=arguments.split_size
    )
    texts = diffs | Reconstruct(arguments.at, skip_bad_records=skip)
    return [options.table_output(texts, arguments, "page_id", "title", "timestamp", "revision_id")]
