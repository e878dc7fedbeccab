"""Python workers for Flink and Spark, as threads or as processes that run this module.

They are Beam's workers with the data channel of `engine_channel`, without which large jobs hang.
Beam has no setting for the channel, so it is replaced between making a worker and running it.
"""

import contextlib
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import grpc
from apache_beam.portability.api import (
    beam_fn_api_pb2,
    beam_provision_api_pb2,
    beam_provision_api_pb2_grpc,
)
from apache_beam.runners.worker.sdk_worker import BundleProcessorCache, SdkHarness
from apache_beam.runners.worker.sdk_worker_main import create_harness
from apache_beam.runners.worker.worker_pool_main import kill_process_gracefully
from apache_beam.utils.sentinel import Sentinel

from beam_ssj.runners.internals.checks import require_attributes, require_uses
from beam_ssj.runners.internals.engine_channel import EngineChannels
from beam_ssj.runners.internals.worker_environment import worker_environment

require_uses(SdkHarness.run, "_data_channel_factory", "_bundle_processor_cache", "_responses")
require_uses(BundleProcessorCache.get, "data_channel_factory")
require_attributes(SdkHarness, "_execute")

Stop = Callable[[], None]


def start_thread(request: Any, cache_bytes: int) -> Stop:
    """Starts the worker that an engine has asked for, and returns the function that stops it."""
    address = request.control_endpoint.url
    worker = _ThreadWorker(address, worker_id=request.worker_id, state_cache_size=cache_bytes)
    _use_engine_channels(worker, request.worker_id)
    threading.Thread(target=worker.run, daemon=True).start()
    return worker.stop


def start_process(request: Any) -> Stop:
    """Does the same as `start_thread`, in a new process."""
    with grpc.insecure_channel(request.provision_endpoint.url) as channel:
        provision = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel).GetProvisionInfo(
            beam_provision_api_pb2.GetProvisionInfoRequest(),
            metadata=[("worker_id", request.worker_id)],
        )
    settings = worker_environment(
        request.worker_id,
        provision.info.pipeline_options,
        request.control_endpoint,
        request.logging_endpoint,
    )
    worker = subprocess.Popen([sys.executable, "-m", __name__], env=settings)
    # A worker whose engine is lost ends by itself, and nobody asks to stop it.
    threading.Thread(target=worker.wait, daemon=True).start()
    return lambda: kill_process_gracefully(worker)


def _use_engine_channels(worker: SdkHarness, worker_id: str) -> None:
    channels = EngineChannels(worker_id)
    worker._data_channel_factory = worker._bundle_processor_cache.data_channel_factory = channels


class _ThreadWorker(SdkHarness):
    """Reports errors only to the runner. Beam's worker also prints them, on the user's terminal."""

    def _execute(self, task: Callable[[], Any], request: Any) -> None:
        def answer() -> Any:
            try:
                return task()
            except Exception:
                return beam_fn_api_pb2.InstructionResponse(
                    instruction_id=request.instruction_id, error=traceback.format_exc()
                )

        super()._execute(answer, request)

    def run(self) -> None:
        with contextlib.suppress(grpc.RpcError):  # the engine has hung up
            super().run()

    def stop(self) -> None:
        with contextlib.suppress(grpc.RpcError):
            self._data_channel_factory.close()
        self._responses.put(Sentinel.sentinel)


def main() -> None:
    log, worker, _ = create_harness(os.environ)
    _use_engine_channels(worker, os.environ["WORKER_ID"])
    try:
        worker.run()
    finally:
        if log:
            log.close()


if __name__ == "__main__":
    main()
