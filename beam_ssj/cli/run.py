"""Running one job: build its pipeline, wait for it, and report."""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import NestedValueProvider, ValueProvider

from beam_ssj.cli.run_record import RunRecord
from beam_ssj.errors import InputError, input_error_message
from beam_ssj.io.formats.table_formats import PAGE_FORMAT
from beam_ssj.io.storage.files import Location, PathLike, find_files, real_path
from beam_ssj.io.write.destination import STANDARD_OUTPUT, Destination
from beam_ssj.io.write.write_table import write_outputs
from beam_ssj.runners import dataflow
from beam_ssj.runners.internals.argument_parsers import flags_of
from beam_ssj.runners.launch import create_pipeline, is_local, run_pipeline
from beam_ssj.runners.options import check_beam_flags
from beam_ssj.runners.progress import show_progress
from beam_ssj.steps.metadata import upstream_of


def run_job(
    name: str, job: ModuleType, parser: argparse.ArgumentParser, flags: Sequence[str]
) -> None:
    started = time.monotonic()
    arguments, beam_flags = _parse(name, parser, flags)
    pipeline = create_pipeline(
        beam_flags, arguments.workers, arguments.num_shards, arguments.memory
    )
    if hasattr(job, "answer") and (answer := job.answer(arguments)):
        print(answer)
        return
    if arguments.output == STANDARD_OUTPUT and not is_local(pipeline.options):
        raise InputError("--output - is for local runs: a cluster's workers print elsewhere")
    is_template = dataflow.stages_only(pipeline.options)
    if arguments.metrics and is_template:
        raise InputError("a template cannot write --metrics; Dataflow's console shows the counters")
    outputs = job.build(pipeline, arguments)
    errors = _errors_path(arguments)
    later = [Location.of(arguments.metrics)] if arguments.metrics else []
    destinations = write_outputs(outputs, errors, not getattr(arguments, "errors", None), later)
    results = [output.rows for output in outputs]
    sources = list(upstream_of(*results).files)
    dataflow.refuse_local_files(
        pipeline.options,
        [each.given for each in sources + [each.location for each in destinations]],
    )
    if arguments.metrics:
        _check_metrics_path(arguments.metrics, sources, destinations)
        record = RunRecord(name, arguments, outputs)
    try:
        with show_progress(name, pipeline.runner):
            metrics = run_pipeline(pipeline, job.COUNTERS)
    except BaseException as error:
        staging_is_ours = not is_template and not isinstance(error, dataflow.StillRunningError)
        for destination in destinations if staging_is_ours else ():
            with suppress(Exception):  # storage that is out of reach must not hide the first error
                destination.discard_staging(of_earlier_runs=False)
        if hasattr(job, "reworded") and (message := input_error_message(error)):
            raise InputError(job.reworded(arguments, message)) from error
        raise
    if metrics is None:
        print(f"{name}: the template is staged", file=sys.stderr)
        return
    if arguments.metrics:
        _write_metrics(arguments.metrics, record.completed(metrics))
    largest = {name: spread["max"] for name, spread in metrics["distributions"].items()}
    statistics = metrics["counters"] | largest
    summary_lines = (
        list(job.summary_lines(arguments, statistics)) if hasattr(job, "summary_lines") else []
    )
    summary_lines += metrics.get("remarks", [])
    if metrics["counters"].get("bad_records"):
        summary_lines.append(f"the bad records are listed in {errors}")
    _summarize(
        f"{name}: done in {time.monotonic() - started:.1f} s", metrics["counters"], summary_lines
    )


def _parse(
    name: str, parser: argparse.ArgumentParser, flags: Sequence[str]
) -> tuple[Any, list[str]]:
    """Returns the job's arguments, and the flags that are left for Beam."""
    # A mistyped flag is the better message when it also leaves a required one missing.
    ours = flags_of(parser)
    required = list(dict.fromkeys(action for action in ours.values() if action.required))
    for action in required:
        action.required = False
    arguments, beam_flags = parser.parse_known_args(flags)
    check_beam_flags(beam_flags, ours)
    spelled, _ = parser.parse_known_args(
        flags, argparse.Namespace(**dict.fromkeys(vars(arguments)))
    )
    arguments.given = {name for name, value in vars(spelled).items() if value is not None}
    if name == "join" and not arguments.input and not arguments.output:
        _leave_paths_to_launch(arguments, PipelineOptions(beam_flags))
    if missing := [
        each.option_strings[0] for each in required if not getattr(arguments, each.dest)
    ]:
        raise InputError(f"{' and '.join(missing)} must be given; --help lists the options")
    return arguments, beam_flags


def _leave_paths_to_launch(arguments: argparse.Namespace, options: PipelineOptions) -> None:
    """Makes the paths parameters of a classic template, if one is being staged."""
    if dataflow.stages_only(options):
        from beam_ssj.runners.dataflow_classic import LaunchPaths

        paths = options.view_as(LaunchPaths)
        arguments.input, arguments.output = [paths.input], paths.output


def _errors_path(arguments: argparse.Namespace) -> PathLike:
    if chosen := getattr(arguments, "errors", None):
        return str(chosen)
    if isinstance(arguments.output, ValueProvider):
        return NestedValueProvider(arguments.output, _errors_beside)
    return _errors_beside(arguments.output)


def _errors_beside(output: str | None) -> str:
    stem = "beam_ssj" if output in (None, STANDARD_OUTPUT) else str(output).rstrip("/")
    return f"{stem}.errors.tsv"


def _metrics_file(path: str) -> Destination:
    return Destination(Location.of(path), PAGE_FORMAT, run="")


def _write_metrics(path: str, metrics: dict[str, Any]) -> None:
    """Writes the file as any output is written, so that a full disk leaves the earlier one."""
    file, page = _metrics_file(path), pa.table({"json": [json.dumps(metrics, indent=2), "\n"]})
    try:
        file.commit([file.write("metrics", page.schema, [page])])
    finally:
        file.discard_staging(of_earlier_runs=True)


def _check_metrics_path(
    path: str, sources: list[Location], destinations: list[Destination]
) -> None:
    inputs = find_files(sources)
    metrics = _metrics_file(path)
    if (
        metrics.is_stream
        or metrics.is_folder
        or metrics.path in (each.path for each in destinations)
    ):
        raise InputError(f"{path}: --metrics needs a file of its own")
    metrics.check({real_path(file.path) for file in inputs})


def _summarize(headline: str, counters: dict[str, int], summary_lines: list[str]) -> None:
    width = max(map(len, counters), default=0)
    rows = [f"  {name:{width}} {value:>15,}" for name, value in counters.items()]
    print(headline, *rows, *summary_lines, sep="\n", file=sys.stderr)
