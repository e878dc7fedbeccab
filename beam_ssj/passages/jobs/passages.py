"""The job `passages`."""

import apache_beam as beam

from beam_ssj.cli import options, record_options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.io.write.write_records import WriteRecords
from beam_ssj.io.write.write_table import Output
from beam_ssj.passages.transforms.remove_passages import RemovePassages
from beam_ssj.passages.units import TOKENIZERS, UNITS

COUNTERS = (
    "documents",
    "bad_records",
    "kept",
    "removed",
    "shortened",
    "passages",
    "passage_characters",
)


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    record_options.add_options(parser, can_annotate=False)
    add = parser.add_argument_group("passages").add_argument
    add(
        "--unit",
        choices=UNITS,
        default="words",
        help="cut any run of words that came before (default), or whole lines or paragraphs",
    )
    add(
        "--min_words",
        type=positive,
        metavar="N",
        help="the shortest passage to cut (default: 50 for words, and otherwise 1)",
    )
    options.add_group_by(add)
    add("--removed", metavar="FILE", help="list the cuts: id, start, end and first_id")
    options.add_tokenizer(options.add_fields(parser), TOKENIZERS, "symbols")
    options.add_report(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    read = options.read_documents(arguments.input, arguments)
    write = WriteRecords(arguments.output, read, mirror=arguments.mirror, new_texts=True)
    documents = pipeline | "Read" >> read
    result = documents | RemovePassages(
        arguments.unit,
        arguments.min_words,
        tokenizer=arguments.tokenizer,
        fold_accents=arguments.fold_accents,
        group_by=arguments.group_by,
        with_removed=bool(arguments.removed),
        with_findings=bool(arguments.report),
    )
    return [
        write.output(result["kept"] if arguments.removed or arguments.report else result),
        *([Output(result["removed"], arguments.removed)] if arguments.removed else []),
        *options.report_output(result, documents, arguments),
    ]
