"""Beam's Flink runner, with our defaults."""

import contextlib
import http.client
import json
import os
import secrets
import urllib.request
from typing import Any

from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    StandardOptions,
)
from apache_beam.runners.portability import flink_runner

from beam_ssj.errors import InputError
from beam_ssj.native.threads import core_count
from beam_ssj.runners.engine import COMMON_FLAGS, EngineRunner, configure_engine

VERSION = "1.20"

_ANSWER_SECONDS = 10
_ENDED = ("FINISHED", "FAILED", "CANCELED")


def default_flags() -> list[str]:
    return [
        f"--flink_version={VERSION}",
        # This keeps finished stages, so a job outlives a worker and can run in fewer slots.
        "--execution_mode_for_batch=BATCH_FORCED",
        # Or a checkpoint can leave a step's output waiting for that step's next input.
        "--finish_bundle_before_checkpointing",
        *COMMON_FLAGS,
    ]


def configure(options: PipelineOptions) -> int:
    """Fills in what the user left open, and returns the default number of shards."""
    options.view_as(StandardOptions).runner = f"{__name__}.FlinkRunner"
    master = _cluster_address(options)
    slots = _call_master(master, "overview").get("slots-total") if master else core_count()
    return configure_engine(options, slots, embedded=not master)


class FlinkRunner(EngineRunner, flink_runner.FlinkRunner):
    name = "Flink"
    java_versions = range(11, 100)

    def default_job_server(self, options: PipelineOptions) -> Any:
        flink = options.view_as(FlinkRunnerOptions)
        if flink.flink_submit_uber_jar or options.view_as(PortableOptions).output_executable_path:
            return super().default_job_server(options)  # these need Beam's single, whole jar
        flink.flink_master = self.add_http_scheme(flink.flink_master)
        builds = not flink.flink_job_server_jar and flink.flink_version == VERSION
        configures = not _cluster_address(options) and "FLINK_CONF_DIR" not in os.environ
        return self._job_server(
            options,
            flink_runner.FlinkJarJobServer(options),
            VERSION if builds else None,
            jvm_flags=[],
            arguments=["--flink-conf-dir", "{folder}"] if configures else [],
            files={"config.yaml": _embedded_configuration(max(1, flink.parallelism))},
            environment={},
        )

    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> Any:
        # The name is all that tells this job from the cluster's others.
        names = options.view_as(GoogleCloudOptions)
        given = names.job_name
        names.job_name = f"{given or 'beam-ssj'}-{secrets.token_hex(4)}"
        try:
            return super().run_portable_pipeline(pipeline, options)
        finally:
            names.job_name = given

    def _cancel_on_cluster(self, options: PipelineOptions) -> None:
        if master := _cluster_address(options):
            name = options.view_as(GoogleCloudOptions).job_name
            with contextlib.suppress(InputError):  # the master has gone, and its jobs with it
                for job in _call_master(master, "jobs/overview")["jobs"]:
                    if job["name"] == name and job["state"] not in _ENDED:
                        _call_master(master, f"jobs/{job['jid']}?mode=cancel", "PATCH")


def _cluster_address(options: PipelineOptions) -> str | None:
    master = FlinkRunner.add_http_scheme(options.view_as(FlinkRunnerOptions).flink_master)
    return None if master in flink_runner.MAGIC_HOST_NAMES else master.rstrip("/")


def _call_master(master: str, path: str, method: str = "GET") -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # as Flink's client is
    try:
        request = urllib.request.Request(f"{master}/{path}", method=method)
        with direct.open(request, timeout=_ANSWER_SECONDS) as answer:
            return json.load(answer)
    except (OSError, ValueError, http.client.HTTPException):
        raise InputError(
            f"no Flink master answers at {master}: start the cluster, "
            "or give --flink_master the host and port of its web interface"
        ) from None


def _embedded_configuration(parallelism: int) -> str:
    settings = {
        "jobmanager.bind-host": "localhost",
        "taskmanager.bind-host": "localhost",
        "rest.bind-address": "localhost",
        # Flink's defaults, 128 and 64 MB for all slots together, are too small for our elements.
        "taskmanager.memory.managed.size": f"{256 * parallelism}m",
        "taskmanager.memory.network.min": f"{128 * parallelism}m",
        "taskmanager.memory.network.max": f"{128 * parallelism}m",
    }
    return "".join(f"{name}: {value}\n" for name, value in settings.items())
