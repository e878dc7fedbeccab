"""The job `join`."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.pair_files import TRUTH_FORMAT
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.read.bad_records import Check
from beam_ssj.io.storage.files import Location, Source
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.transforms.pairwise_join import expand_matches
from beam_ssj.matching.jobs import join_options
from beam_ssj.matching.transforms.attach_texts import pairs_with_text
from beam_ssj.matching.transforms.best_pairs import best_pairs
from beam_ssj.matching.transforms.gold import ScoreAgainstGold, describe_gold
from beam_ssj.wiring.lineage import annotate

COUNTERS = (*options.DOCUMENT_COUNTERS, "index_pairs", "comparisons", "pairs")

reworded = join_options.reworded


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser, formats=(*TABLE_FORMATS, "truth"))
    add = parser.add_argument_group("pairs").add_argument
    add("--with_text", action="store_true", help="add both texts to each pair")
    add("--top_k", type=positive, metavar="K", help="keep each left document's best K")
    add("--one_to_one", action="store_true", help="use each document once, best pairs first")
    add("--gold", metavar="FILE", help="the right pairs, to print precision, recall and F1")
    join_options.add_options(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.one_to_one and not arguments.right:
        raise InputError("--one_to_one matches two collections, so it needs --right")
    found = join_options.build(pipeline, arguments, "Similar pairs")
    if arguments.top_k or arguments.one_to_one:
        pairs = best_pairs(found.matched, arguments.top_k, arguments.one_to_one)
    else:
        pairs = expand_matches(found.matched)
    notes: list[object] = []
    if arguments.gold:
        encoding, two_sided = checked_encoding(arguments.encoding), found.matched.two_sided
        given = {"pairs": pairs, "left": found.batches[0], "right": found.batches[-1]}
        scored = given | ScoreAgainstGold(arguments.gold, encoding, two_sided)
        notes = [Check(scored), Source([Location.of(arguments.gold)])]
    if arguments.with_text:
        pairs = pairs_with_text(pairs, found.batches[0], found.batches[-1])
    output = options.table_output(annotate(pairs, *notes), arguments)
    if arguments.output_format == "truth":
        output = output._replace(format=TRUTH_FORMAT)
    return [output, *found.side_outputs]


def remarks(arguments: Arguments, figures: Mapping[str, int]) -> Iterator[str]:
    yield from join_options.remarks(arguments, figures)
    if arguments.gold:
        yield from describe_gold(figures)
