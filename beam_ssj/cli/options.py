"""Options that several jobs share, each beside the code that turns it into a transform."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from beam_ssj.cli.values import byte_size, delimiter, positive
from beam_ssj.fields.groups import Groups
from beam_ssj.io.formats.names import FORMATS
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, lines_format
from beam_ssj.io.read.read_documents import ReadDocuments
from beam_ssj.io.read.splitting import SPLIT_SIZE
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.order import MAX_VOCABULARY
from beam_ssj.join.transforms.token_counts import CountTokens
from beam_ssj.reports.transforms import WriteReport
from beam_ssj.steps.groups import field_names
from beam_ssj.steps.inputs import Collections
from beam_ssj.steps.mapping import SideInput, run_once
from beam_ssj.steps.metadata import Upstream
from beam_ssj.steps.warnings import warn
from beam_ssj.text.tokenizer import TOKENIZERS
from beam_ssj.text.transforms import Tokenize

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace

DOCUMENT_COUNTERS = ("documents", "empty_documents", "bad_records")
_READ_SETTINGS = (
    "format",
    "id_field",
    "number_rows",
    "text_field",
    "delimiter",
    "no_quoting",
    "encoding",
    "skip_bad_records",
    "split_size",
)


def add_files(parser: Parser, what: str, required: bool = True) -> Callable[..., Any]:
    """Adds the flags that name input files, and returns their group's `add_argument`."""
    add = parser.add_argument_group("input").add_argument
    add(
        "--input",
        action="extend",
        nargs="+",
        required=required,
        metavar="PATH",
        help=f"a file, folder or glob, {what}; may be repeated",
    )
    add("--skip_bad_records", action="store_true", help="count and list broken records, and go on")
    add("--errors", metavar="FILE", help="where to list them (default: OUTPUT.errors.tsv)")
    return add


def add_input(parser: Parser, required: bool = True) -> None:
    add = add_files(parser, "plain or compressed", required)
    add(
        "--split_size",
        type=byte_size,
        default=SPLIT_SIZE,
        metavar="BYTES",
        help="how much of a large file one task reads (default: 32M)",
    )


def add_output(
    parser: Parser, formats: Sequence[str] = tuple(TABLE_FORMATS), default: str | None = None
) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "--output",
        required=default is None,
        default=default,
        metavar="PATH",
        help="one sorted file, DIR/ for unsorted parts, or - for standard output",
    )
    if formats:
        add("--output_format", choices=formats, help="default: by the extension, or tsv")


def table_output(rows: beam.PCollection, arguments: Arguments, *sort_by: str) -> Output:
    return Output(rows, arguments.output, TABLE_FORMATS.get(arguments.output_format), sort_by)


def add_fields(parser: Parser, text_field: str = "text") -> Callable[..., Any]:
    """Adds the flags that say how documents are read, and returns their group's `add_argument`."""
    add = parser.add_argument_group("documents").add_argument
    add("--format", choices=FORMATS, help="default: by the extension, or lines")
    add("--id_field", metavar="NAME", help="default: id, or the row number")
    add("--number_rows", action="store_true", help="take path:number as the id, if ids repeat")
    add(
        "--text_field",
        default=text_field,
        metavar="NAMES",
        help=f"with commas between; * is all but the id (default: {text_field})",
    )
    add("--delimiter", type=delimiter, help=r"for csv, tsv and keyed; \t is a tab")
    add("--no_quoting", action="store_true", help="for csv and tsv: quotes are just text")
    add(
        "--encoding",
        default="utf-8",
        help="of documents, stopwords and gold pairs (default: utf-8)",
    )
    return add


def add_tokenizer(
    add: Callable[..., Any], choices: Sequence[str] = TOKENIZERS, default: str = "words"
) -> None:
    add("--tokenizer", choices=choices, default=default, help="default: %(default)s")
    add("--fold_accents", action="store_true", help="take café for cafe")


def add_documents(parser: Parser, tokenizer: str = "words", ngram: int = 1) -> None:
    add = add_fields(parser)
    add_tokenizer(add, default=tokenizer)
    add(
        "--ngram",
        type=positive,
        default=ngram,
        metavar="N",
        help="make shingles of N tokens; 5 suits long texts, 1 short ones (default: %(default)s)",
    )
    add("--stopwords", metavar="FILE", help="words to drop")


def add_group_by(add: Callable[..., Any]) -> None:
    add(
        "--group_by",
        metavar="NAMES",
        help="compare only documents that agree in these fields, with commas between",
    )


def group_fields(arguments: Arguments, *more: str) -> tuple[str, ...]:
    """Names the fields that a reader must carry: those of any --group_by, and `more`."""
    named = field_names(Groups.of(getattr(arguments, "group_by", None)))
    return tuple(dict.fromkeys([*named, *more]))


def add_count_boilerplate(add: Callable[..., Any]) -> None:
    add(
        "--count_boilerplate",
        action="store_true",
        help="let text that many unrelated documents share, such as a licence, make duplicates",
    )


def advice_on_short_texts(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    texts = statistics.get("documents", 0) - statistics.get("empty_documents", 0)
    if "ngram" not in arguments.given and 2 * statistics.get("short_documents", 0) > texts:
        yield (
            "most of these texts are so short that one changed word hides a copy; "
            "--ngram 1 finds reworded ones too"
        )


def read_documents(
    paths: Sequence[PathLike], arguments: Arguments, **changed: Any
) -> ReadDocuments:
    settings = {name: getattr(arguments, name) for name in _READ_SETTINGS}
    settings["fields"] = group_fields(arguments)
    return ReadDocuments(paths, **settings | changed)


def tokenize(arguments: Arguments, group_by: str | None = None) -> Tokenize:
    return Tokenize(
        arguments.tokenizer,
        ngram=arguments.ngram,
        fold_accents=arguments.fold_accents,
        stopwords=arguments.stopwords,
        encoding=arguments.encoding,
        group_by=group_by,
    )


def add_order(parser: Parser) -> None:
    add = parser.add_argument_group("token order").add_argument
    add("--frequencies", metavar="FILE", help="lines of 'word count' to use instead of counting")
    add("--save_frequencies", metavar="FILE", help="write the input's counts, for --frequencies")
    add(
        "--max_vocabulary",
        type=positive,
        default=MAX_VOCABULARY,
        metavar="N",
        help="the most repeated tokens that are ordered by count (default: %(default)s)",
    )


def order_settings(arguments: Arguments) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("frequencies", "max_vocabulary")}


def saved_frequencies(documents: Collections, arguments: Arguments) -> list[Output]:
    if arguments.save_frequencies is None:
        return []
    lines = lines_format(".txt", lambda table: table.columns, "\t")
    counts = documents | CountTokens(tokenize(arguments))
    return [Output(counts, arguments.save_frequencies, lines, ["-occurrences"])]


def add_report(parser: Parser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--report", metavar="FILE.html", help="also write one self-contained page")


def report_output(result: Any, documents: Collections, arguments: Arguments) -> list[Output]:
    """Gives the output for --report, if that was given, from a transform's `findings`."""
    if arguments.report is None:
        return []
    sides = documents if isinstance(documents, Mapping) else {"left": documents}
    return [WriteReport(arguments.report).output({"findings": result["findings"], **sides})]


def say(
    rows: beam.PCollection, describe: Callable[[Any], Iterable[str]], label: str = "Describe"
) -> Upstream:
    """Prints `describe(rows)` in the summary. Attach the result to the job's output."""

    def tell(found: list[Any]) -> list[Any]:
        for line in describe(found):
            warn(line)
        return []

    return Upstream(checks=[run_once(rows.pipeline, label, tell, SideInput(rows))])
