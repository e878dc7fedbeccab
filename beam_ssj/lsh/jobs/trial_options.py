"""What `evaluate` and `sweep` share: the truth, the trial and the report."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import fraction_or_count
from beam_ssj.io.formats.pair_files import read_truth
from beam_ssj.io.storage.files import Location, Source, find_files
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.measures import Similarity
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.jobs import lsh_options
from beam_ssj.lsh.report import lsh_report
from beam_ssj.lsh.transforms.sampling import Sample
from beam_ssj.lsh.transforms.trials import TryBandings
from beam_ssj.lsh.trials import Score
from beam_ssj.matching.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import SimilarPair
from beam_ssj.wiring.batches import Rows, Unpack, packed_batches
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.shuffle import flat_map

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}


def add_options(parser: Parser, one_setting: bool) -> None:
    options.add_input(parser)
    options.add_output(parser, default="-")
    add = parser.add_argument_group("truth").add_argument
    add("--truth", metavar="PATH", help="the true pairs (default: run an exact join)")
    add("--threshold", help="the least Jaccard of a true pair (default: 0.8, or all of --truth)")
    add("--sample", type=fraction_or_count, help="use this fraction, or about so many documents")
    options.add_report(parser)
    lsh_options.add_lsh(parser, one_setting)
    options.add_documents(parser)


def build(
    pipeline: beam.Pipeline,
    arguments: Arguments,
    bandings: Sequence[Banding],
    row_type: Any,
    make_rows: Callable[[list[Score]], list[Any]],
) -> list[Output]:
    """The table of `make_rows`, in the order of its hidden column `place`, and any report."""
    documents = pipeline | options.read_documents(arguments.input, arguments)
    sample = Sample(documents, arguments.sample) if arguments.sample else None
    sets = (sample.documents if sample else documents) | options.tokenize(arguments)
    if arguments.truth:
        truth = _read_truth(pipeline, arguments)
        truth = sample.of(truth, "SampleTruth", "left", "right") if sample else truth
    else:
        pairs = sets | SimilarityJoin(arguments.threshold or lsh_options.DEFAULT_THRESHOLD)
        truth = packed_batches(pairs, "Truth", SimilarPair) | flat_map(_as_truth)
    trial = TryBandings(bandings, arguments.seed, arguments.max_block_size)
    scores = {"sets": sets, "truth": truth} | trial
    tabulate = flat_map(lambda all_scores: [Rows.from_rows(make_rows(all_scores), row_type)])
    rows = scores | "Tabulate" >> tabulate | "Unpack" >> beam.ParDo(Unpack(row_type))
    table = options.table_output(rows, arguments, "place")._replace(hidden=["place"])
    return [table, *options.report_output(scores, arguments, lsh_report, arguments.recall)]


def _read_truth(pipeline: beam.Pipeline, arguments: Arguments) -> beam.PCollection:
    location = Location.of(arguments.truth)
    least = arguments.threshold and Similarity.parse("jaccard", arguments.threshold)
    read = flat_map(_true_pairs, location, least)
    return annotate(pipeline | "Once" >> beam.Impulse() | "ReadTruth" >> read, Source([location]))


def _true_pairs(_: bytes, location: Location, least: Similarity | None) -> Iterator[Rows]:
    for file in find_files([location]):
        for pairs in read_truth(file, "utf-8"):
            # Jaccard depends on the overlap and the union alone, so any sizes that fit them do.
            common, union = pairs["common"].to_numpy(), pairs["union"].to_numpy()
            yield Rows(pairs.filter(least.accepts(common, common, union)) if least else pairs)


def _as_truth(rows: Rows) -> Iterator[Rows]:
    pairs = rows.table
    union = pc.subtract(pc.add(pairs["left_size"], pairs["right_size"]), pairs["overlap"])
    columns = pairs["left"], pairs["right"], pairs["overlap"], union
    yield Rows(pa.table(columns, names=["left", "right", "common", "union"]))
