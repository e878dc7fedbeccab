"""The job `generate`."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive, whole
from beam_ssj.errors import InputError
from beam_ssj.io.formats.table_formats import lines_format
from beam_ssj.io.formats.word_lists import read_ranked_words
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write.write_table import Output
from beam_ssj.native.arrays import offsets_of
from beam_ssj.rows import Document
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.shuffle import spread

COUNTERS = ("lines",)
MAX_WORDS = 1_000_000
_WORDS_AT_ONCE = 1 << 21


def add_options(parser: Parser) -> None:
    add = parser.add_argument_group("sentences").add_argument
    add("--words", required=True, metavar="FILE", help="lines of 'word count', or a word a line")
    for flag, default, meaning in [
        ("--top_words", 50, "how many of the commonest words to draw from"),
        ("--count", 100_000, "how many sentences"),
        ("--min_words", 5, "the fewest words in a sentence"),
        ("--max_words", 10, "the most words in a sentence"),
    ]:
        add(
            flag,
            type=positive,
            default=default,
            metavar="N",
            help=f"{meaning} (default: {default})",
        )
    add("--seed", type=whole, default=0, metavar="N", help="default: 0")
    add("--encoding", default="utf-8", help="of the words (default: utf-8)")
    options.add_output(parser, formats=())


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if not arguments.min_words <= arguments.max_words <= MAX_WORDS:
        raise InputError(f"--max_words must be from --min_words to {MAX_WORDS:,}")
    words = Location.of(arguments.words)
    plan = map_batches(_plan, words, arguments, keyed=True)
    ranges = spread(pipeline | "Once" >> beam.Impulse() | "Plan" >> plan, "Spread")
    lines = ranges | "Draw" >> map_batches(_draw, arguments) | to_rows(Document)
    layout = lines_format(".txt", lambda table: table.columns, ",")
    return [Output(attach(lines, Upstream([words])), arguments.output, layout, ["id"])]


def _plan(_: bytes, location: Location, arguments: Arguments) -> Iterator[Any]:
    words = read_ranked_words(location, arguments.encoding)[: arguments.top_words]
    if len(words) < arguments.top_words:
        raise InputError(f"{location.name}: has {len(words)} words, fewer than --top_words")
    step = _WORDS_AT_ONCE // arguments.max_words
    for start in range(0, arguments.count, step):
        yield start // step, (words, start, min(start + step, arguments.count))


def _draw(planned: tuple[list[str], int, int], arguments: Arguments) -> Iterator[Rows]:
    words, start, stop = planned
    rng = np.random.default_rng([arguments.seed, start])
    lengths = rng.integers(arguments.min_words, arguments.max_words + 1, stop - start)
    drawn = pa.array(words).take(rng.integers(len(words), size=lengths.sum()))
    sentences = pc.binary_join(pa.LargeListArray.from_arrays(offsets_of(lengths), drawn), " ")
    count("lines", stop - start)
    yield Rows(pa.table({"id": pa.array(np.arange(start, stop)).cast("string"), "text": sentences}))
