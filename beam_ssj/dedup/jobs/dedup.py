"""The job `dedup`."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam

from beam_ssj.cli import options, record_options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.jobs import summary
from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.deduplicate import METHODS, Deduplicate
from beam_ssj.errors import InputError
from beam_ssj.index.jobs import index_options
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.jobs import join_options
from beam_ssj.join.transforms.comparison import DEFAULT_TOKENS, OF_TOKENIZE

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "kept", "removed")

_OF_JOIN = "threshold", "measure", "save_frequencies", "max_task_tokens"

reworded = join_options.reworded


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    record_options.add_options(parser)
    group = parser.add_argument_group("duplicates")
    add, add_one = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add(
        "--keep",
        default="first",
        metavar="RULES",
        help="first (default), longest, shortest, max:FIELD or min:FIELD; "
        "after a comma, the rule for ties",
    )
    add_one(
        "--chains",
        action="store_true",
        help="keep only one of all the documents that a chain of duplicates connects",
    )
    add_one(
        "--no_chains",
        action="store_true",
        help="remove a document only for a duplicate that stays (default)",
    )
    options.add_count_boilerplate(add)
    add("--removed", metavar="FILE", help="list what went: id, kept_id and similarity")
    join_options.add_options(parser, methods=METHODS, **DEFAULT_TOKENS)
    index_options.add_index(parser, with_update=True)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.right and arguments.keep != "first":
        raise InputError("--keep has no use with --right, which removes every match")
    if arguments.index:
        index_options.adopt_settings(arguments)
    read = options.read_documents(
        arguments.input,
        arguments,
        fields=options.group_fields(arguments, *Preference(arguments.keep).fields),
    )
    write = record_options.write_records(arguments, read)
    documents = join_options.read_sides(pipeline, arguments, read)
    result = documents | Deduplicate(
        **_comparison(arguments),
        keep=arguments.keep,
        group_by=arguments.group_by,
        no_chains=not arguments.chains,
        count_boilerplate=arguments.count_boilerplate,
        index=arguments.index,
        update=arguments.update,
        # With chains, the summary counts the removals that are below the threshold.
        with_removed=bool(arguments.removed or arguments.chains),
        with_annotations=arguments.annotate,
        with_findings=bool(arguments.report),
    )
    result = result if isinstance(result, Mapping) else {"kept": result}
    return [
        write.output(result["annotations" if arguments.annotate else "kept"]),
        *([Output(result["removed"], arguments.removed)] if arguments.removed else []),
        *options.saved_frequencies(documents, arguments),
        *options.report_output(result, documents, arguments),
    ]


def _comparison(arguments: Arguments) -> dict[str, Any]:
    if arguments.method == "identical":
        join_options.refuse_unused(arguments, *OF_TOKENIZE, *_OF_JOIN)
        return {"method": "identical"}
    return {
        "join": join_options.similarity_join(arguments),
        "tokenizer": options.tokenize(arguments),
    }


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    if arguments.index:  # Its shingles are settled, so no flag would help short texts.
        statistics = {**statistics, "short_documents": 0}
    yield from summary.summary_lines(arguments, statistics)
    if chained := statistics.get("removed_by_chains"):
        yield (
            f"{chained:,} of the removed documents are below the threshold against the one that "
            "was kept, and went through a chain of matches; leave out --chains to keep those"
        )
