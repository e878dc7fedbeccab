"""The job `join`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.index.jobs import index_options
from beam_ssj.io.formats.pair_files import TRUTH_FORMAT
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.jobs import join_options
from beam_ssj.join.transforms.attach_texts import AttachTexts
from beam_ssj.matching.transforms.gold import ScorePairs, describe_gold
from beam_ssj.steps.metadata import Upstream, attach

COUNTERS = (*options.DOCUMENT_COUNTERS, "index_pairs", "comparisons", "pairs")

reworded, summary_lines = join_options.reworded, join_options.summary_lines


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser, formats=(*TABLE_FORMATS, "truth"))
    add = parser.add_argument_group("pairs").add_argument
    add("--with_text", action="store_true", help="add both texts to each pair")
    add(
        "--top_k",
        type=positive,
        metavar="K",
        help="keep each left document's best K, however low, unless --threshold is given",
    )
    add("--one_to_one", action="store_true", help="use each document once, best pairs first")
    add("--gold", metavar="FILE", help="the right pairs, to print precision, recall and F1")
    join_options.add_options(parser)
    index_options.add_index(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.one_to_one and not (arguments.right or arguments.index):
        raise InputError("--one_to_one matches two collections, so it needs --right")
    documents = join_options.read_sides(pipeline, arguments)
    choice = {"top_k": arguments.top_k, "one_to_one": arguments.one_to_one}
    if arguments.index:
        result = documents | index_options.match_index(arguments, **choice)
    else:
        if arguments.top_k and "threshold" not in arguments.given:
            arguments.threshold = None
        join = join_options.similarity_join(
            arguments, **choice, with_findings=bool(arguments.report)
        )
        result = documents | options.tokenize(arguments, arguments.group_by) | join
    pairs = result["pairs"] if arguments.report else result
    given = {"pairs": pairs, **(documents if arguments.right else {"left": documents})}
    if arguments.with_text:
        pairs = given | AttachTexts()
    if arguments.gold:
        score = given | ScorePairs(
            arguments.gold, encoding=arguments.encoding, delimiter=arguments.delimiter
        )
        said = options.say(score, lambda rows: describe_gold(*rows))
        attach(pairs, said, Upstream([Location.of(arguments.gold)]))
    output = options.table_output(pairs, arguments)
    if arguments.output_format == "truth":
        output = output._replace(format=TRUTH_FORMAT)
    return [
        output,
        *options.saved_frequencies(documents, arguments),
        *options.report_output(result, documents, arguments),
    ]
