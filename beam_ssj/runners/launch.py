"""Choosing the runner and the defaults that suit it."""

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.runner import create_runner

from beam_ssj.errors import InputError, require_positive
from beam_ssj.native.machine import budget_in_bytes, bytes_for_data
from beam_ssj.native.threads import thread_count
from beam_ssj.runners import dataflow
from beam_ssj.runners.forks import can_fork
from beam_ssj.runners.internals.local.runner import FnApiRunner
from beam_ssj.runners.metrics import collect_metrics
from beam_ssj.runners.options import ENGINES, check_engine_flags, runner_kind
from beam_ssj.runners.sharing import MOST_WORKERS, affordable_workers
from beam_ssj.steps.options import DEFAULT_SHARDS, StepOptions, checked_shards

# DirectRunner would first try to download Prism, so all of these mean the in-process runner.
_LOCAL_RUNNERS = ("", "direct", "fnapi")
_LOCAL = f"{FnApiRunner.__module__}.FnApiRunner"


def is_local(options: PipelineOptions) -> bool:
    return runner_kind(options.view_as(StandardOptions).runner) in _LOCAL_RUNNERS


def pipeline_options(
    flags: Sequence[str] = (),
    *,
    num_shards: int | None = None,
    memory: int | str | None = None,
    workers: int | None = None,
    **overrides: Any,
) -> PipelineOptions:
    """Makes Beam's options, with the command's defaults for the runner that they name.

        with beam.Pipeline(options=pipeline_options(runner="FlinkRunner")) as pipeline: ...

    Args:
        flags: Beam's flags, such as `sys.argv[1:]`.
        num_shards: about how many tasks a join is divided into, at least.
        memory: a local run's budget, in bytes or as "2G". By default, half of what there is.
        workers: a local run's processes, which then run your own steps too. By default, a large
            input gets one a core, for our steps alone.
        overrides: Beam's options by name, as for `PipelineOptions`.
    """
    require_positive("num_shards", num_shards)
    require_positive("workers", workers)
    options = PipelineOptions(list(flags), **overrides)
    kind = runner_kind(options.view_as(StandardOptions).runner)
    if memory is not None and kind not in _LOCAL_RUNNERS:
        raise InputError("memory is a budget for local runs; leave it out on a cluster")
    if workers and (kind not in _LOCAL_RUNNERS or workers > MOST_WORKERS):
        raise InputError(f"workers is for local runs, and from 1 to {MOST_WORKERS}")
    if kind in _LOCAL_RUNNERS:
        options = options.view_as(_LocalOptions)
        ours = options.view_as(StepOptions)
        ours.beam_ssj_memory = budget_in_bytes(ours.beam_ssj_memory if memory is None else memory)
        ours.beam_ssj_workers = workers or ours.beam_ssj_workers
        cores = ours.beam_ssj_workers or (thread_count() if can_fork() else 1)
        ours.beam_ssj_cores = min(cores, affordable_workers(bytes_for_data(ours.beam_ssj_memory)))
        options.view_as(StandardOptions).runner, shards = _LOCAL, 1
    elif kind in ENGINES:
        engine = importlib.import_module(f"beam_ssj.runners.{kind}")
        # Of two uses of a flag the later wins, which also serves the flags that only Java knows.
        options = PipelineOptions([*engine.default_flags(), *flags], **overrides)
        shards = engine.configure(options)
    else:
        shards = dataflow.configure(options) if "dataflow" in kind else DEFAULT_SHARDS
    sharding = options.view_as(StepOptions)
    sharding.beam_ssj_num_shards = checked_shards(
        num_shards or sharding.beam_ssj_num_shards or shards
    )
    return options


def create_pipeline(
    flags: Sequence[str], workers: int | None, num_shards: int | None, memory: str | None
) -> beam.Pipeline:
    """Makes the command's pipeline, from Beam's flags and three of our own."""
    for flag, value in ("--workers", workers), ("--memory", memory):
        if value and not is_local(PipelineOptions(list(flags))):
            raise InputError(f"{flag} is for local runs; leave it out on a cluster")
    if workers and workers > MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {MOST_WORKERS}; one for each core is best")
    options = pipeline_options(flags, num_shards=num_shards, memory=memory, workers=workers)
    return beam.Pipeline(_runner(options), options)


class _LocalOptions(PipelineOptions):
    def get_all_options(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        """Lists the runner by Beam's name for it, which other processes know too."""
        listed: dict[str, Any] = super().get_all_options(*arguments, **keywords)
        return listed | {"runner": "FnApiRunner"} if listed.get("runner") == _LOCAL else listed


def _runner(options: PipelineOptions) -> beam.runners.PipelineRunner:
    name = options.view_as(StandardOptions).runner
    try:
        return create_runner(name)
    except ValueError:
        raise InputError(
            f"unknown runner {name!r}; try FlinkRunner, SparkRunner or DataflowRunner"
        ) from None


def run_pipeline(pipeline: beam.Pipeline, counters: Iterable[str]) -> dict[str, Any] | None:
    """Runs to the end and returns the metrics, or None if only a template was staged."""
    check_engine_flags(pipeline)
    result = pipeline.run()
    if dataflow.stages_only(pipeline.options):
        return None
    with dataflow.cancel_on_interrupt(result, pipeline.options):
        result.wait_until_finish()
    return collect_metrics(result, counters)
