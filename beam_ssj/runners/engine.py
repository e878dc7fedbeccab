"""What our Flink and Spark runners add to Beam's: a job server, loopback workers, cancelling."""

import contextlib
import copy
import logging
import math
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import grpc
from apache_beam.options.pipeline_options import (
    DebugOptions,
    FlinkRunnerOptions,
    JobServerOptions,
    PipelineOptions,
    PortableOptions,
    WorkerOptions,
)
from apache_beam.portability import common_urns, python_urns
from apache_beam.portability.api import beam_runner_api_pb2, endpoints_pb2
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import PipelineResult, PipelineState

from beam_ssj.errors import InputError, root_cause
from beam_ssj.native.threads import core_count
from beam_ssj.runners.internals.checks import require_uses
from beam_ssj.runners.internals.engine_result import has_lost_job_server, java_stack_traces
from beam_ssj.runners.internals.engine_worker import start_process, start_thread
from beam_ssj.runners.job_server import JobServer, Launch, is_listening, require_java, shared_server
from beam_ssj.runners.job_server_jar import assembled_jar
from beam_ssj.runners.worker_pool import DEFAULT_ADDRESS, WorkerPool

# If Beam stopped calling these overrides, its own job server and workers would open their ports.
require_uses(PortableRunner.create_job_service, "default_job_server")
require_uses(PortableRunner.run_portable_pipeline, "start_and_replace_loopback_environments")

COMMON_FLAGS = (
    "--environment_cache_millis=60000",  # or each stage would start its own workers
    "--experiments=disable_logging_submission_environment",  # a `pip freeze` for every job
)

_UNKNOWN_PARALLELISM = 8
_STALLED_DOWNLOAD_SECONDS = 60
# Without this, a full heap can end one of gRPC's threads and leave the job waiting for ever.
END_IF_OUT_OF_MEMORY = "-XX:+ExitOnOutOfMemoryError"
_JVM_FLAGS = (
    "-Djava.io.tmpdir={folder}",
    END_IF_OUT_OF_MEMORY,
    # The JVM only moves large byte arrays, so its optimising compiler would take more from the
    # workers than it gives back.
    "-XX:TieredStopAtLevel=1",
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
)
# Under "localhost", gRPC may get a port for IPv6 that on IPv4, where Java calls, is another's.
_ANY_LOCAL_PORT = "127.0.0.1:0"
_YOUNG_MEGABYTES_PER_CORE, _MOST_YOUNG_MEGABYTES = 128, 1024
_NO_POOL = (
    "the engine's workers cannot reach a Python worker pool: run "
    "`python -m beam_ssj.runners.worker_pool` on each of their machines, "
    "or give --environment_config its address"
)
_OPEN_PORTS = (
    "this version of the engine uses Beam's own job server, whose ports are open to the network: "
    "whoever reaches them can run code as you"
)
_NO_SERVER = (
    "the job server has ended in the middle of the job, perhaps for lack of memory: "
    "--job_server_jvm_properties=-Xmx8g gives it more"
)


def configure_engine(options: PipelineOptions, slots: int | None, embedded: bool) -> int:
    """Fills in the parallelism and the workers' environment, and returns the number of shards."""
    flink = options.view_as(FlinkRunnerOptions)  # Beam has no --parallelism for Spark but this
    if flink.parallelism < 1:
        flink.parallelism = slots or _UNKNOWN_PARALLELISM
    portable = options.view_as(PortableOptions)
    host, _, port = (portable.job_endpoint or "").rpartition(":")
    if port.isdigit() and not is_listening(host.strip("[]"), int(port)):  # Beam waits five minutes
        raise InputError(
            f"no job server answers at {portable.job_endpoint}: start it, "
            "or leave --job_endpoint out to have one started"
        )
    chosen = (
        portable.environment_type
        or portable.environment_config
        or portable.environment_options
        or options.view_as(WorkerOptions).sdk_container_image
    )
    if not (embedded or chosen):  # Beam's default, its own image, lacks this package
        portable.environment_type, portable.environment_config = "EXTERNAL", DEFAULT_ADDRESS
    # Tasks reach slots by a hash, so one each would leave some idle. Each further one costs a copy.
    return math.ceil(1.5 * flink.parallelism)


class EngineRunner(PortableRunner):
    name: ClassVar[str]
    java_versions: ClassVar[range]

    _server: JobServer | None = None

    def _job_server(
        self,
        options: PipelineOptions,
        stock: Any,
        version_to_build: str | None,
        *,
        jvm_flags: list[str],
        arguments: list[str],
        files: dict[str, str],
        environment: dict[str, str],
    ) -> JobServer:
        """Gives a job server with the arguments of Beam's `stock` one, and our jar and flags."""
        given = options.view_as(JobServerOptions)
        require_java(given.job_server_java_launcher, self.name, self.java_versions)
        engine = self.name.lower()
        jar = version_to_build and assembled_jar(engine, version_to_build, given.jar_cache_dir)
        every_option = options.get_all_options(retain_unknown_options=True)
        if not jar and not every_option[f"{engine}_job_server_jar"]:
            logging.getLogger(__name__).warning(_OPEN_PORTS)
        artifacts = given.artifacts_dir or os.path.join("{folder}", "artifacts")
        # No transform of ours needs the expansion service, and -1 leaves its port shut.
        ports = "{port}", given.artifact_port, given.expansion_port or -1
        command = [
            given.job_server_java_launcher,
            *_JVM_FLAGS,
            *_collector_flags(given.job_server_jvm_properties),
            *jvm_flags,
            *given.job_server_jvm_properties,
            "-jar",
            jar or _fetched_jar(stock, given.jar_cache_dir, engine),
            *stock.java_arguments(*ports, artifacts),
            *arguments,
        ]
        launch = Launch(
            tuple(map(str, command)), given.job_port, (*files.items(),), (*environment.items(),)
        )
        self._server = shared_server(launch, options.view_as(PortableOptions).job_server_timeout)
        return self._server

    def _cancel_on_cluster(self, options: PipelineOptions) -> None:
        """An engine whose jobs outlive the job server overrides this."""

    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> PipelineResult:
        options = copy.deepcopy(options)  # Beam erases the runner's name

        def abort() -> None:
            # Beam's own cancel stops the waiting for a batch job, and leaves the job running.
            if self._server:
                self._server.stop()
            self._cancel_on_cluster(options)

        with _on_interrupt(abort):
            return _Result(super().run_portable_pipeline(pipeline, options), abort)

    @staticmethod
    def start_and_replace_loopback_environments(
        pipeline: Any, options: PipelineOptions
    ) -> list[Callable[[], None]]:
        environments = pipeline.components.environments.values()
        ours = [each for each in environments if each.urn == python_urns.EMBEDDED_PYTHON_LOOPBACK]
        if not ours:
            return []
        if options.view_as(DebugOptions).lookup_experiment("use_loopback_process_worker"):
            pool = WorkerPool(_ANY_LOCAL_PORT, start_process)
        else:  # threads have Beam and the kernels loaded, and the kernels release the GIL
            cache_bytes = options.view_as(WorkerOptions).max_cache_memory_usage_mb << 20
            pool = WorkerPool(_ANY_LOCAL_PORT, lambda request: start_thread(request, cache_bytes))
        endpoint = endpoints_pb2.ApiServiceDescriptor(url=pool.address)
        payload = beam_runner_api_pb2.ExternalPayload(endpoint=endpoint).SerializeToString()
        for environment in ours:
            environment.urn, environment.payload = common_urns.environments.EXTERNAL.urn, payload
        return [pool.close]


def _collector_flags(given: list[str]) -> list[str]:
    """Chooses a garbage collector that suits large arrays, unless the user has named one."""
    variables = (os.environ.get(name, "") for name in ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"))
    if re.search(r"Use\w+GC", " ".join([*given, *variables])):
        return []
    young = min(_YOUNG_MEGABYTES_PER_CORE * core_count(), _MOST_YOUNG_MEGABYTES)
    return ["-XX:+UseParallelGC", f"-Xmn{young}m"]


def _fetched_jar(stock: Any, cache: str | None, engine: str) -> str:
    """Gives the jar that the user has named, or else downloads Beam's."""
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_STALLED_DOWNLOAD_SECONDS)  # Beam's download has no other
    try:
        return str(stock.local_jar(stock.path_to_jar(), cache))
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot get the job server's jar ({root_cause(error)}): name one that exists with "
            f"--{engine}_job_server_jar, or leave that out and install Maven"
        ) from None
    finally:
        socket.setdefaulttimeout(usual_timeout)


@contextlib.contextmanager
def _on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        action()
        raise


class _Result(PipelineResult):
    """Beam's result, with a `cancel` that ends the job, as an interrupted wait also does."""

    def __init__(self, result: PipelineResult, abort: Callable[[], None]) -> None:
        self._result, self._abort, self._cancelled = result, abort, False

    @property
    def state(self) -> str:
        return str(PipelineState.CANCELLED if self._cancelled else self._result.state)

    def wait_until_finish(self, duration: int | None = None) -> str:
        if self._cancelled:
            return self.state
        try:
            with _on_interrupt(self.cancel):
                return str(self._result.wait_until_finish(duration))
        except RuntimeError as error:
            if has_lost_job_server(self._result):
                self.cancel()
                raise RuntimeError(_NO_SERVER) from error
            # Beam reports only "Connection refused"; the JVM's stack says to what.
            stacks = java_stack_traces(self._result)
            no_pool = "UNAVAILABLE" in stacks or "UNIMPLEMENTED" in stacks  # or another service
            if no_pool and "ExternalEnvironmentFactory.createEnvironment" in stacks:
                raise InputError(_NO_POOL) from error
            raise
        except grpc.RpcError as error:
            self.cancel()
            raise RuntimeError(_NO_SERVER) from error

    def cancel(self) -> None:
        self._cancelled = True
        with contextlib.suppress(grpc.RpcError):  # the job server may have ended
            self._result.cancel()
        self._abort()

    def metrics(self) -> Any:
        return self._result.metrics()
