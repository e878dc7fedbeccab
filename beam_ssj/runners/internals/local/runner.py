"""Beam's FnApiRunner, with packed values in a store of ours and stages shared among workers.

It has no public hook between stages, where memory must be freed, nor one for other workers.
"""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import DirectOptions, GoogleCloudOptions, PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import fn_runner

from beam_ssj.native.machine import bytes_for_data
from beam_ssj.native.threads import thread_count
from beam_ssj.runners.forks import can_fork
from beam_ssj.runners.internals.checks import require_uses
from beam_ssj.runners.internals.local.coder import use_store
from beam_ssj.runners.internals.local.lifetimes import Lifetimes
from beam_ssj.runners.internals.local.running_stage import RunningStage, counters_in
from beam_ssj.runners.internals.local.worker import free_memory
from beam_ssj.runners.internals.local.workers import Workers
from beam_ssj.runners.own_steps import OwnSteps
from beam_ssj.runners.sharing import LARGE_RUN_BYTES, MOST_WORKERS, Sharing, share_stage
from beam_ssj.runners.store import Store, open_stores
from beam_ssj.runners.task_log import TaskLog
from beam_ssj.steps.counters import INPUT_NAMESPACE
from beam_ssj.steps.options import StepOptions

require_uses(fn_runner.FnApiRunner.run_via_runner_api, "create_stages", "run_stages")
require_uses(fn_runner.FnApiRunner.run_stages, "_execute_bundle")
require_uses(fn_runner.FnApiRunner._execute_bundle, "_get_bundle_manager")
require_uses(fn_runner.FnApiRunner._run_bundle, "process_bundle")

_WAITING_SHARE = 0.35  # of the memory budget, for values that wait between stages


class FnApiRunner(fn_runner.FnApiRunner):
    """Runs one pipeline at a time."""

    running: RunningStage | None = None
    _own_steps: OwnSteps | None = None

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> Any:
        _take_over_beams_workers(options)
        self._own_steps = OwnSteps(pipeline)
        return super().run_pipeline(pipeline, options)

    def run_via_runner_api(self, pipeline: Any, options: PipelineOptions) -> Any:
        direct, ours = options.view_as(DirectOptions), options.view_as(StepOptions)
        self._replays = bool(direct.direct_runner_bundle_repeat or direct.direct_test_splits)
        self._budget = bytes_for_data(ours.beam_ssj_memory)
        self._named_workers: int | None = ours.beam_ssj_workers
        most_workers = min(self._named_workers or thread_count(), MOST_WORKERS)
        self._most_workers = most_workers if can_fork() else 1
        self._workers: Workers | None = None
        self._log, self._is_large = TaskLog(ours.beam_ssj_task_log), False
        self._folder = _temporary_folder(options)
        return super().run_via_runner_api(pipeline, options)

    def create_stages(self, pipeline: Any) -> Any:
        allowance, collections = _WAITING_SHARE * self._budget, pipeline.components.pcollections
        self._store = Store(self._folder, int(allowance), len(collections), self._most_workers)
        use_store(pipeline.components, self._store.name)
        context, stages = super().create_stages(pipeline)
        self._lifetimes = Lifetimes(self._store, context.components, stages, self._replays)
        self._stage_count, self._stages_begun = len(stages), set[str]()
        return context, stages

    def run_stages(self, *arguments: Any) -> Any:
        open_stores[self._store.name] = self._store
        try:
            result = super().run_stages(*arguments)
        finally:
            self.running = None
            if self._workers:
                self._workers.close()
            open_stores.pop(self._store.name).close()
        self._log.write()
        return result

    def _execute_bundle(self, run: Any, context: Any, inputs: Any) -> Any:
        """Runs a stage, and frees what no later stage reads."""
        name = context.stage.name
        self._stages_begun.add(name)
        workers = self._workers = self._workers or Workers(run, self._store)
        main_bytes, side_bytes = self._lifetimes.input_bytes(name)
        self._is_large |= main_bytes >= LARGE_RUN_BYTES
        share = self._sharing(context.stage, main_bytes, side_bytes)
        position = len(self._stages_begun), self._stage_count
        stage = self.running = RunningStage(*position, context, workers, share)
        result = super()._execute_bundle(run, context, inputs)
        announced = counters_in(result.process_bundle.monitoring_infos, INPUT_NAMESPACE)
        self._is_large |= announced.total() >= LARGE_RUN_BYTES
        if not self._lifetimes.recurs(name):
            freed = self._lifetimes.stage_has_run(name)
            workers.free(freed)
            free_memory(self._store, freed)
        self._log.add_stage(" + ".join(stage.steps[:1] + stage.steps[1:][-1:]), stage.times)
        return result

    def _get_bundle_manager(self, context: Any) -> Any:
        """Leaves to Beam the stages with state, in other languages, or split for a test."""
        stage, environments = context.stage, context.execution_context.pipeline_components
        environment = stage.environment and environments.environments[stage.environment]
        is_foreign = environment and environment.urn != python_urns.EMBEDDED_PYTHON
        if stage.is_stateful() or is_foreign or context.split_managers:
            return super()._get_bundle_manager(context)
        return self.running

    def _sharing(
        self, stage: Any, main_bytes: int, side_bytes: int
    ) -> Callable[[int], Sharing] | None:
        if self._most_workers == 1 or not (self._named_workers or self._needs_workers(stage)):
            return None
        limits = self._most_workers, thread_count(), self._budget
        return functools.partial(share_stage, *limits, main_bytes=main_bytes, side_bytes=side_bytes)

    def _needs_workers(self, stage: Any) -> bool:
        """Says whether the run is large, and the stage calls no code of the user's."""
        steps = (each.unique_name for each in stage.transforms)
        return bool(self._is_large and self._own_steps and self._own_steps.include(steps))


def _take_over_beams_workers(options: PipelineOptions) -> None:
    """Gives our workers where Beam's flags ask for its own, which cannot reach the store."""
    direct = options.view_as(DirectOptions)
    if direct.direct_num_workers != 1:
        options.view_as(StepOptions).beam_ssj_workers = direct.direct_num_workers or thread_count()
    direct.direct_num_workers, direct.direct_running_mode = 1, "in_memory"


def _temporary_folder(options: PipelineOptions) -> str:
    given = options.view_as(GoogleCloudOptions).temp_location
    return str(given) if given and not FileSystems.get_scheme(given) else tempfile.gettempdir()
