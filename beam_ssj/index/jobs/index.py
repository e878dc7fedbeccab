"""The job `index`."""

from collections.abc import Iterator, Mapping

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.index.jobs.index_options import spelled_settings
from beam_ssj.index.manifest import FORMAT, MEASURES
from beam_ssj.index.tables import read_list
from beam_ssj.index.transforms.pinned import Pinned
from beam_ssj.index.transforms.write_index import WriteIndex
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.transforms.comparison import DEFAULT_TOKENS
from beam_ssj.rows import IndexVersion
from beam_ssj.runners import dataflow
from beam_ssj.steps.metadata import attach

COUNTERS = (*options.DOCUMENT_COUNTERS, "added", "already_indexed", "deleted")


def add_options(parser: Parser) -> None:
    options.add_input(parser, required=False)
    add = parser.add_argument_group("index").add_argument
    add("--output", "--index", required=True, metavar="FOLDER", help="the index")
    add("--threshold", help="the lowest that queries can ask for (default: 0.8)")
    add("--measure", choices=MEASURES, help="default: jaccard")
    add("--update", action="store_true", help="add the input to an index that exists")
    add("--delete", metavar="FILE", help="take out these ids, one on each line")
    add("--compact", action="store_true", help="merge segments, and erase what was deleted")
    add("--describe", action="store_true", help="print its settings and sizes")
    options.add_count_boilerplate(add)
    options.add_documents(parser, **DEFAULT_TOKENS)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    maintains = arguments.delete or arguments.compact
    if not arguments.input and not maintains:
        raise InputError("--input must be given, or else --delete, --compact or --describe")
    if arguments.input and maintains and not arguments.update:
        raise InputError("--input needs --update here: --delete and --compact change an index")
    if arguments.output == "-":
        raise InputError("an index is a folder, and cannot go to standard output")
    dataflow.refuse_local_files(pipeline.options, [arguments.output])
    write = WriteIndex(
        arguments.output,
        **spelled_settings(arguments),
        encoding=arguments.encoding,
        update=bool(arguments.update and arguments.input),
        delete=arguments.delete,
        compact=arguments.compact,
    )
    read = arguments.input and options.read_documents(arguments.input, arguments)
    version = (pipeline | read if read else pipeline) | write
    return [Output(attach(version, options.say(version, _summary)), None)]


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    return iter(()) if arguments.update else options.advice_on_short_texts(arguments, statistics)


def _summary(rows: list[IndexVersion]) -> Iterator[str]:
    for row in rows:
        yield f"the index now has {row.documents:,} documents, in {row.size:,} bytes"


def answer(arguments: Arguments) -> str | None:
    if not arguments.describe:
        return None
    if other := [
        name for name in ("input", "update", "delete", "compact") if name in arguments.given
    ]:
        raise InputError(f"--describe changes nothing, so it cannot go with --{other[0]}")
    index = Pinned.latest(arguments.output)
    manifest, settings = index.manifest, index.manifest.settings
    deleted = len(read_list(index.folder, manifest.deleted))
    properties = {
        "measure": settings.measure,
        "threshold": f"{float(settings.similarity.threshold):.15g}",
        "tokenizer": settings.tokenizer,
        "ngram": settings.ngram,
        "stopwords": len(settings.stopwords),
        "fold_accents": "yes" if settings.fold_accents else "no",
        "count_boilerplate": "yes" if settings.count_boilerplate else "no",
        "unicode_version": settings.unicode_version,
        "token_hash": settings.token_hash,
        "format": FORMAT,
        "version": manifest.version,
        "documents": sum(segment.documents for segment in manifest.segments) - deleted,
        "deleted": deleted,
        "segments": len(manifest.segments),
        "tokens": sum(segment.tokens for segment in manifest.segments),
        "bytes": manifest.size,
    }
    return "\n".join(f"{name:17} {value}" for name, value in properties.items())
