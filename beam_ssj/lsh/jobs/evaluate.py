"""The job `evaluate`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.jobs import lsh_options, trial_options
from beam_ssj.lsh.trials import Score, ratio

COUNTERS = options.DOCUMENT_COUNTERS


class Figure(NamedTuple):
    place: int
    figure: str
    at: str
    value: float | None
    found: int | None = None
    total: int | None = None
    predicted: float | None = None


def add_options(parser: Parser) -> None:
    trial_options.add_options(parser, one_setting=True)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    return trial_options.build(
        pipeline, arguments, [lsh_options.banding(arguments)], Figure, _figures
    )


def remarks(arguments: Arguments, _counters: Mapping[str, int]) -> Iterator[str]:
    yield lsh_options.describe(arguments)


def _figures(scores: list[Score]) -> list[Figure]:
    (score,) = scores

    def recall(at: str, tenths: Any) -> tuple[Any, ...]:
        found, total = int(score.found[tenths].sum()), int(score.total[tenths].sum())
        return (
            "recall",
            at,
            ratio(found, total),
            found,
            total,
            ratio(score.expected[tenths].sum(), total),
        )

    rows = [recall(f"{tenth / 10:.1f}", tenth) for tenth in np.flatnonzero(score.total)]
    rows.append(("precision", "all", score.precision, int(score.found.sum()), score.comparisons))
    rows.append(recall("all", slice(None)))
    rows += [
        ("block_size", name, score.block_size(at)) for name, at in trial_options.PERCENTILES.items()
    ]
    return [Figure(place, *row) for place, row in enumerate(rows)]
