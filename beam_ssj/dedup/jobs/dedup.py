"""The job `dedup`."""

import logging
from collections.abc import Iterator, Mapping

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.jobs import record_options
from beam_ssj.dedup.keep import Preference
from beam_ssj.dedup.transforms.deduplicate import METHODS, Deduplicate
from beam_ssj.errors import InputError
from beam_ssj.index.jobs import index_options
from beam_ssj.io.read.read_documents import first_texts
from beam_ssj.io.write.write_table import Output
from beam_ssj.matching.jobs import join_options
from beam_ssj.rows import READY_TOKEN

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "kept", "removed")

_LONG_TEXT = 400  # characters, or some 70 words
_NGRAM_ADVICE = (
    "warning: these documents are long, and without --ngram different texts in the same words "
    "count as duplicates; give --ngram 5, or --ngram 1 to compare single words"
)
_TOKEN_FLAGS = "ngram", "stopwords", "fold_accents", "save_frequencies", "max_task_tokens"

reworded = join_options.reworded


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    record_options.add_options(parser)
    add = parser.add_argument_group("duplicates").add_argument
    add(
        "--keep",
        default="first",
        metavar="RULES",
        help="first (default), longest, shortest, max:FIELD or min:FIELD; "
        "after a comma, the rule for ties",
    )
    add(
        "--no_chains",
        action="store_true",
        help="remove a document only if it matches one that is kept",
    )
    add("--removed", metavar="FILE", help="list what went: id, kept_id and similarity")
    join_options.add_options(parser, methods=METHODS)
    index_options.add_index(parser, with_update=True)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.right and arguments.keep != "first":
        raise InputError("--keep has no use with --right, which removes every match")
    if arguments.index:
        index_options.adopt_settings(arguments)
    read = options.read_documents(
        arguments.input, arguments, fields=Preference(arguments.keep).fields
    )
    write = record_options.write_records(arguments, read)
    documents = join_options.read_sides(pipeline, arguments, read)
    is_identical = arguments.method == "identical"
    if is_identical:
        join_options.refuse_unused(arguments, *_TOKEN_FLAGS)
    result = documents | Deduplicate(
        method=arguments.method,
        join=None if is_identical else join_options.similarity_join(arguments),
        tokenizer=options.tokenize(arguments),
        keep=arguments.keep,
        no_chains=arguments.no_chains,
        index=arguments.index,
        update=arguments.update,
        with_removed=True,
        with_annotations=arguments.annotate,
        with_findings=bool(arguments.report),
    )
    arguments.needs_ngram = not (is_identical or arguments.ngram) and _are_long(
        first_texts(read.reading)
    )
    if arguments.needs_ngram:
        logging.getLogger(__name__).warning(_NGRAM_ADVICE)
    return [
        write.output(result["annotations" if arguments.annotate else "kept"]),
        *([Output(result["removed"], arguments.removed)] if arguments.removed else []),
        *options.saved_frequencies(documents, arguments),
        *options.report_output(result, documents, arguments),
    ]


def _are_long(texts: pa.ChunkedArray) -> bool:
    plain = texts.filter(pc.invert(pc.starts_with(texts, READY_TOKEN)))
    return bool((pc.mean(pc.utf8_length(plain)).as_py() or 0) >= _LONG_TEXT)


def remarks(arguments: Arguments, figures: Mapping[str, int]) -> Iterator[str]:
    yield from join_options.remarks(arguments, figures)
    if chained := figures.get("removed_by_chains"):
        yield (
            f"{chained:,} of the removed documents are below the threshold against the one that "
            "was kept, and went through a chain of matches; --no_chains avoids that"
        )
    if arguments.needs_ngram:
        yield _NGRAM_ADVICE
