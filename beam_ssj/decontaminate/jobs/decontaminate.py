"""The job `decontaminate`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import apache_beam as beam

from beam_ssj.cli import options, record_options, second_input
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.decontaminate.transforms.decontaminate import (
    DEFAULT_MIN_WORDS,
    DEFAULT_NGRAM,
    Decontaminate,
)
from beam_ssj.errors import InputError
from beam_ssj.io.read.read_documents import ReadDocuments
from beam_ssj.io.write.write_table import Output
from beam_ssj.rows import LeakedShare, ShortItem
from beam_ssj.steps.metadata import attach

COUNTERS = (*options.DOCUMENT_COUNTERS, "items", "short_items", "kept", "removed")

_MOST_NAMED = 10


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    record_options.add_options(parser)
    add = parser.add_argument_group("test sets").add_argument
    add(
        "--against",
        action="append",
        nargs="+",
        required=True,
        metavar="PATH",
        help="test items; may be repeated, and each flag below then given once for each",
    )
    second_input.add_options(add, "against", "append", id_default="id, or the row number")
    add = parser.add_argument_group("leaks").add_argument
    add("--threshold", help="the share of an item's n-grams that a document holds (default: 0.7)")
    add("--ngram", type=positive, default=DEFAULT_NGRAM, metavar="N", help="default: %(default)s")
    add("--any", action="store_true", help="one n-gram is enough; GPT-3's rule with --ngram 13")
    add(
        "--min_words",
        type=positive,
        default=DEFAULT_MIN_WORDS,
        metavar="N",
        help="a shorter item is not searched for (default: %(default)s)",
    )
    add(
        "--count_boilerplate",
        action="store_true",
        help="let an instruction that many items share count towards each of them",
    )
    add("--removed", metavar="FILE", help="list every hit: id, item_id, source and coverage")
    add("--short_items", metavar="FILE", help="list the items that are not searched for")
    add = options.add_fields(parser)
    options.add_tokenizer(add)
    add("--stopwords", metavar="FILE", help="words to drop")
    options.add_report(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    read = options.read_documents(arguments.input, arguments)
    write = record_options.write_records(arguments, read)
    given = {"corpus": pipeline | "Read" >> read}
    for number, tests in enumerate(_test_readers(arguments)):
        given[f"Tests{number}"] = pipeline | f"ReadTests{number}" >> tests
    names = "threshold", "ngram", "any", "min_words", "tokenizer", "stopwords", "fold_accents"
    result = given | Decontaminate(
        **{name: getattr(arguments, name) for name in (*names, "encoding", "count_boilerplate")},
        with_removed=bool(arguments.removed),
        with_annotations=arguments.annotate,
        with_shares=True,
        with_findings=bool(arguments.report),
    )
    first_short = result["short_items"] | beam.combiners.Top.Smallest(_MOST_NAMED)
    records = attach(
        result["annotations" if arguments.annotate else "kept"],
        options.say(result["shares"], _described),
        options.say(first_short, partial(_named, arguments.min_words), "NameShortItems"),
    )
    lists = [name for name in ("removed", "short_items") if getattr(arguments, name)]
    return [
        write.output(records),
        *(Output(result[name], getattr(arguments, name)) for name in lists),
        *options.report_output(result, given["corpus"], arguments),
    ]


def _test_readers(arguments: Arguments) -> list[ReadDocuments]:
    """Makes one reader for the files that are read alike. Ids may repeat between them."""
    count, paths_by_settings = len(arguments.against), dict[Any, list[str]]()
    given = second_input.given(arguments, "against")
    for name, values in given.items():
        if len(values) not in (1, count):
            raise InputError(
                f"give --against_{name} once, or once for each of the {count} --against"
            )
    for number, paths in enumerate(arguments.against):
        settings = {
            "id_field": None,
            "number_rows": False,
            **second_input.not_inherited(arguments, paths, "against"),
        }
        settings |= {name: values[number % len(values)] for name, values in given.items()}
        paths_by_settings.setdefault(tuple(sorted(settings.items())), []).extend(paths)
    return [
        options.read_documents(paths, arguments, unique_ids=False, **dict(settings))
        for settings, paths in paths_by_settings.items()
    ]


def _described(shares: list[LeakedShare]) -> Iterator[str]:
    for source, items, leaked, short in shares:
        unsearched = f"; {short:,} too short to search for" if short else ""
        yield f"{source}: {leaked:,} of {items:,} items leaked ({leaked / items:.1%}){unsearched}"


def _named(min_words: int, first: list[list[ShortItem]]) -> Iterator[str]:
    if items := first[0]:
        names = ", ".join(f"{item.item_id:.80} in {item.source}" for item in items)
        more = "; --short_items FILE lists them all" if len(items) == _MOST_NAMED else ""
        yield f"not searched for, as they have under {min_words} words: {names}{more}"


def reworded(arguments: Arguments, message: str) -> str:
    paths = [path for each in arguments.against for path in each]
    return second_input.reworded(message, "against", arguments.input, paths)
