"""Beam's FnApiRunner, with packed values in a store of ours and a view of the running stage.

It has no public hook between stages, where memory must be freed, nor one for other workers.
"""

import functools
import gc
import tempfile
from typing import Any

import pyarrow as pa
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import DirectOptions, GoogleCloudOptions, PipelineOptions
from apache_beam.portability.api import beam_provision_api_pb2
from apache_beam.runners.portability.fn_api_runner import fn_runner
from apache_beam.runners.portability.portable_runner import JobServiceHandle

from beam_ssj.native.machine import bytes_for_data
from beam_ssj.runners.internals.checks import require_uses, with_globals
from beam_ssj.runners.internals.local.bundles import OrderedBundles
from beam_ssj.runners.internals.local.coder import use_store
from beam_ssj.runners.internals.local.lifetimes import Lifetimes
from beam_ssj.runners.internals.local.running_stage import RunningStage
from beam_ssj.runners.internals.local.workers import Workers
from beam_ssj.runners.store import Store, open_stores
from beam_ssj.steps.options import StepOptions

require_uses(fn_runner.FnApiRunner.run_via_runner_api, "create_stages", "run_stages")
require_uses(fn_runner.FnApiRunner.run_stages, "WorkerHandlerManager", "_execute_bundle")
require_uses(fn_runner.FnApiRunner._execute_bundle, "_get_bundle_manager")

_WAITING_SHARE = 0.35  # of the memory budget, for values that wait between stages
_WORTH_COLLECTING = 16 << 20  # bytes of side inputs


class FnApiRunner(fn_runner.FnApiRunner):
    """Runs one pipeline at a time."""

    def __init__(self) -> None:
        self._provision = beam_provision_api_pb2.ProvisionInfo(retrieval_token="unused")
        super().__init__(provision_info=fn_runner.ExtendedProvisionInfo(self._provision))
        self.running: RunningStage | None = None

    def run_via_runner_api(self, pipeline: Any, options: PipelineOptions) -> Any:
        direct = options.view_as(DirectOptions)
        if direct.direct_running_mode == "multi_processing":  # or they would get no options
            encoded = JobServiceHandle.encode_pipeline_options(options.get_all_options())
            self._provision.pipeline_options.CopyFrom(encoded)
        self._replays = bool(direct.direct_runner_bundle_repeat or direct.direct_test_splits)
        budget = bytes_for_data(options.view_as(StepOptions).beam_ssj_memory)
        self._store = store = Store(_temporary_folder(options), int(_WAITING_SHARE * budget))
        open_stores[store.name] = store
        try:
            return super().run_via_runner_api(pipeline, options)
        finally:
            self.running = None
            open_stores.pop(store.name).close()

    def create_stages(self, pipeline: Any) -> Any:
        use_store(pipeline.components, self._store.name)
        context, stages = super().create_stages(pipeline)
        self._lifetimes = Lifetimes(self._store, context.components, stages, self._replays)
        self._stage_count, self._stages_begun = len(stages), set[str]()
        return context, stages

    def run_stages(self, *arguments: Any) -> Any:
        workers = functools.partial(Workers, self._store)
        run = with_globals(fn_runner.FnApiRunner.run_stages, WorkerHandlerManager=workers)
        return run(self, *arguments)

    def _get_bundle_manager(self, stage: Any) -> Any:
        manager = super()._get_bundle_manager(stage)
        if isinstance(manager, fn_runner.ParallelBundleManager):
            return OrderedBundles(stage, None, self.get_cache_token_generator(static=False))
        return manager

    def _execute_bundle(self, run: Any, bundle: Any, inputs: Any) -> Any:
        """Runs a stage, and frees what no later stage reads."""
        workers, stage = run.worker_handler_manager, bundle.stage
        self._stages_begun.add(stage.name)
        workers.bundles = []
        position = len(self._stages_begun), self._stage_count
        self.running = RunningStage(*position, bundle, inputs.data, workers.bundles)
        result = super()._execute_bundle(run, bundle, inputs)
        if self._lifetimes.recurs(stage.name):
            return result
        workers.forget_steps()
        if self._lifetimes.stage_has_run(stage.name) >= _WORTH_COLLECTING:
            gc.collect()  # Beam's steps refer to each other, and to their side inputs
        for pool in pa.default_memory_pool(), pa.system_memory_pool():  # NumPy uses the second
            pool.release_unused()
        return result


def _temporary_folder(options: PipelineOptions) -> str:
    given = options.view_as(GoogleCloudOptions).temp_location
    return str(given) if given and not FileSystems.get_scheme(given) else tempfile.gettempdir()
