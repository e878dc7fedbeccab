"""The job `preprocess`."""

from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.formats.table_formats import lines_format
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.sets import Sets
from beam_ssj.join.transforms.frequency_order import FrequencyOrder
from beam_ssj.rows import OrderedSet
from beam_ssj.steps.batches import Rows, YieldsBatches
from beam_ssj.steps.counters import count

COUNTERS = (*options.DOCUMENT_COUNTERS, "lines")


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser, formats=())
    options.add_documents(parser)
    options.add_order(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    documents = pipeline | options.read_documents(arguments.input, arguments)
    sets = documents | options.tokenize(arguments)
    ordered = sets | FrequencyOrder(**options.order_settings(arguments))
    lines = ordered | "DropEmpty" >> beam.ParDo(_DropEmptyFn(OrderedSet))
    keyed_lines = lines_format(".txt", lambda table: table.columns, ":")
    return [
        Output(lines, arguments.output, keyed_lines),
        *options.saved_frequencies(documents, arguments),
    ]


def summary_lines(arguments: Arguments, counters: Mapping[str, int]) -> Iterator[str]:
    if counters.get("unranked_tokens"):
        table = arguments.frequencies or f"the {arguments.max_vocabulary:,} of --max_vocabulary"
        yield f"words that are not among {table} come first, in alphabetical order"


class _DropEmptyFn(YieldsBatches):
    def process_batch(self, sets: Sets) -> Any:
        table = pa.table([sets.ids, sets.word_lists()], names=OrderedSet._fields)
        lines = Rows(table.filter(sets.sizes > 0))
        count("lines", len(lines))
        if len(lines):
            yield lines
