"""The job `sweep`."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.write.write_table import Output
from beam_ssj.lsh.banding import Banding
from beam_ssj.lsh.jobs import trial_options
from beam_ssj.lsh.trials import TENTHS, Score, cheapest, ratio
from beam_ssj.wiring.counters import observe

COUNTERS = options.DOCUMENT_COUNTERS

_COLUMNS = [
    ("place", int),
    ("rows_per_band", int),
    ("num_hashes", int),
    ("shifted", bool),
    ("cheapest", bool),
    ("comparisons", int),
    ("found", int),
    ("total", int),
    *((name, float | None) for name in ("precision", "recall", "predicted")),
    *((f"block_size_{name}", int | None) for name in trial_options.PERCENTILES),
    *((f"recall_{tenth // 10}_{tenth % 10}", float | None) for tenth in range(TENTHS)),
]
Setting = NamedTuple("Setting", _COLUMNS)  # type: ignore[misc]


def add_options(parser: Parser) -> None:
    trial_options.add_options(parser, one_setting=False)
    add = parser.add_argument_group("grid").add_argument
    add("--min_rows", type=positive, default=3, metavar="N", help="in a band (default: 3)")
    add("--max_rows", type=positive, default=8, metavar="N", help="in a band (default: 8)")
    add(
        "--runs",
        type=positive,
        default=12,
        metavar="N",
        help="try 1 to N times the rows as hashes (default: 12)",
    )


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.min_rows > arguments.max_rows:
        raise InputError("--min_rows cannot exceed --max_rows")
    grid = [
        Banding(rows * run, rows, shifted)
        for rows in range(arguments.min_rows, arguments.max_rows + 1)
        for shifted in (False, True)
        for run in range(1, arguments.runs + 1)
    ]
    make_rows = functools.partial(_settings, recall=arguments.recall)
    return trial_options.build(pipeline, arguments, grid, Setting, make_rows)


def remarks(arguments: Arguments, figures: Mapping[str, int]) -> Iterator[str]:
    if not figures.get("true_pairs"):
        yield "there are no true pairs to measure by; try a lower --threshold or a larger --sample"
        return
    if "cheapest_num_hashes" not in figures:
        yield f"no setting reaches a recall of {arguments.recall}; try more --runs or fewer rows"
        return
    flags = [f"--{name} {figures[f'cheapest_{name}']}" for name in ("num_hashes", "rows_per_band")]
    flags += ["--shifted"] * figures["cheapest_shifted"]
    yield f"the cheapest setting with a recall of {arguments.recall}: {' '.join(flags)}"


def _settings(scores: list[Score], recall: float) -> list[Any]:
    best = cheapest(scores, recall)
    observe("true_pairs", scores[0].total.sum())
    if best:
        observe("cheapest_num_hashes", best.banding.num_hashes)
        observe("cheapest_rows_per_band", best.banding.rows_per_band)
        observe("cheapest_shifted", best.banding.shifted)
    return [
        Setting._make(
            [
                place,
                score.banding.rows_per_band,
                score.banding.num_hashes,
                score.banding.shifted,
                score is best,
                score.comparisons,
                int(score.found.sum()),
                int(score.total.sum()),
                score.precision,
                score.recall,
                ratio(score.expected.sum(), score.total.sum()),
                *map(score.block_size, trial_options.PERCENTILES.values()),
                *map(ratio, score.found, score.total),
            ]
        )
        for place, score in enumerate(scores)
    ]
