"""The job `match`."""

from argparse import BooleanOptionalAction
from collections.abc import Iterator, Mapping
from functools import partial

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.jobs import join_options
from beam_ssj.matching.match_report import MatchFindings
from beam_ssj.matching.transforms.gold import describe_gold
from beam_ssj.matching.transforms.match_records import MatchRecords
from beam_ssj.steps.metadata import attach
from beam_ssj.text.tokenizer import TOKENIZERS

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "pairs")

reworded = join_options.reworded

_SETTINGS = "top_k", "threshold", "one_to_one", "mutual", "block_on", "with_fields", "gold"
_OF_TOKENS = "tokenizer", "ngram", "stopwords", "encoding", "fold_accents"


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    add = parser.add_argument_group("pairs (default: the probably true mutual best)").add_argument
    add("--top_k", type=positive, metavar="K", help="each left record's best K, with their rank")
    add("--one_to_one", action="store_true", help="use each record once, best pairs first")
    add("--threshold", help="the least similarity, inclusive; by itself, all pairs that reach it")
    add("--mutual", action="store_true", help="all mutual best pairs, or those from --threshold on")
    columns = partial(add, action="extend", type=lambda names: names.split(","), default=[])
    columns("--block_on", metavar="COLUMN[=RIGHT_COLUMN]", help="compare only where these agree")
    columns("--with_fields", metavar="NAMES", help="columns of both sides to add to each pair")
    add("--gold", metavar="FILE", help="the right pairs, to print precision, recall and F1")
    join_options.add_right(parser.add_argument_group("the second table").add_argument)
    options.add_report(parser)
    add = options.add_fields(parser, EVERY_FIELD)
    add("--tokenizer", choices=TOKENIZERS, help="use only this one (default: words and chars)")
    add("--ngram", type=positive, metavar="N", help="of --tokenizer, or else of chars (default: 3)")
    add("--fold_accents", action=BooleanOptionalAction, default=True, help="take café for cafe")
    add("--stopwords", metavar="FILE", help="words to drop")


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.one_to_one and not arguments.right:
        raise InputError("--one_to_one matches two tables, so it needs --right")
    with_findings = bool(arguments.report or arguments.gold)
    match = MatchRecords(
        with_findings=with_findings,
        gold_delimiter=arguments.gold and (arguments.delimiter or arguments.right_delimiter),
        **{name: getattr(arguments, name) for name in (*_SETTINGS, *_OF_TOKENS)},
    )
    left, right = ([*side.blocks, *side.carried] for side in match.fields)
    left = [*dict.fromkeys(left if arguments.right else left + right)]
    read = options.read_documents(arguments.input, arguments, fields=left)
    documents = join_options.read_sides(pipeline, arguments, read, fields=[*dict.fromkeys(right)])
    result = documents | match
    pairs = result["pairs"] if with_findings else result
    if arguments.gold:
        is_mutual = not (arguments.top_k or arguments.one_to_one or arguments.threshold)
        attach(pairs, options.say(result["findings"], partial(_describe, is_mutual)))
    return [
        options.table_output(pairs, arguments, *(["left", "rank"] if arguments.top_k else [])),
        *options.report_output(result, documents, arguments),
    ]


def _describe(is_mutual: bool, findings: list[MatchFindings]) -> Iterator[str]:
    score, recall_at = findings[0].score, findings[0].recall_at
    assert score is not None
    yield from describe_gold(score)
    yield ", ".join(f"recall at {rank}: {recall:.3f}" for rank, recall in recall_at.items())
    if is_mutual and score.best_pairs < score.pairs:
        yield f"to keep only those pairs, add --mutual --threshold {score.best_threshold:.12g}"


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    if unblocked := statistics.get("without_block"):
        names = ", ".join(arguments.block_on)
        yield f"warning: {unblocked:,} records have nothing in {names}, and were compared with none"
