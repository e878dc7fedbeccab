"""The output of the jobs that write the input's own records."""

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.read.read_documents import ReadDocuments
from beam_ssj.io.write.write_records import WriteRecords


def add_options(parser: Parser, can_annotate: bool = True) -> None:
    options.add_output(parser, formats=())
    add = parser.add_argument_group("output").add_argument
    add(
        "--mirror",
        action="store_true",
        help="write each input file under its own relative path, in the folder --output",
    )
    if can_annotate:
        add(
            "--annotate",
            action="store_true",
            help="remove nothing, and add duplicate_of, similarity and cluster_size to each record",
        )


def write_records(arguments: Arguments, read: ReadDocuments) -> WriteRecords:
    annotate = getattr(arguments, "annotate", False)
    return WriteRecords(arguments.output, read, mirror=arguments.mirror, annotate=annotate)
