"""Beam's Spark runner, with our defaults."""

import re
from typing import Any
from urllib.parse import urlsplit

from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    PipelineOptions,
    PortableOptions,
    SparkRunnerOptions,
    StandardOptions,
)
from apache_beam.runners.portability import spark_runner

from beam_ssj.errors import InputError
from beam_ssj.native.threads import core_count
from beam_ssj.runners.engine import (
    COMMON_FLAGS,
    END_IF_OUT_OF_MEMORY,
    EngineRunner,
    configure_engine,
)
from beam_ssj.runners.job_server import is_listening, system_properties

VERSION = "3.5.0"

_LOOPBACK = "127.0.0.1"
# Spark reaches into these parts of Java, which are closed from Java 17.
_PACKAGES = "sun.nio.ch", "java.nio", "java.util", "java.lang.invoke"
_OPENED = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in _PACKAGES]
_PROPERTIES = {
    # What a stage has made cannot go to disk by Java's own serialization.
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryoserializer.buffer.max": "2047m",  # a side input passes through it whole
    "spark.shuffle.compress": "false",  # our elements are mostly hashes, or compressed already
    "spark.shuffle.spill.compress": "false",
    "spark.executor.defaultJavaOptions": END_IF_OUT_OF_MEMORY,
}
_LOCAL_MASTER = re.compile(r"local(?:\[(\d+|\*)(?:\s*,\s*\d+)?\])?")


def default_flags() -> list[str]:
    # By default Spark drops what outgrows its memory, and then computes and counts it again.
    storage = "--storage_level=MEMORY_AND_DISK"
    return [f"--spark_master_url=local[{core_count()}]", storage, *COMMON_FLAGS]


def configure(options: PipelineOptions) -> int:
    """Fills in what the user left open, and returns the default number of shards."""
    options.view_as(StandardOptions).runner = f"{__name__}.SparkRunner"
    master = options.view_as(SparkRunnerOptions).spark_master_url
    if local := _LOCAL_MASTER.fullmatch(master):
        cores = core_count() if local[1] == "*" else int(local[1] or 1)
        return configure_engine(options, cores, embedded=True)
    _require_master(master)
    return configure_engine(options, None, embedded=False)


class SparkRunner(EngineRunner, spark_runner.SparkRunner):
    name = "Spark"
    java_versions = range(11, 23)  # 23 withdrew Subject.getSubject, which Spark 3 calls

    def default_job_server(self, options: PipelineOptions) -> Any:
        spark = options.view_as(SparkRunnerOptions)
        if spark.spark_submit_uber_jar or options.view_as(PortableOptions).output_executable_path:
            return super().default_job_server(options)  # these need Beam's single, whole jar
        master = spark.spark_master_url
        # Spark's own default counts the executors that have happened to register by now.
        parallelism = options.view_as(FlinkRunnerOptions).parallelism
        properties = {**_PROPERTIES, "spark.default.parallelism": parallelism}
        if embedded := _LOCAL_MASTER.fullmatch(master):
            properties["spark.ui.enabled"] = "false"
        hosts = {host for host, _ in _standalone_masters(master)}
        on_this_machine = embedded or (hosts and hosts <= {"localhost", _LOOPBACK})
        return self._job_server(
            options,
            spark_runner.SparkJarJobServer(options),
            None if spark.spark_job_server_jar else VERSION,
            jvm_flags=[*_OPENED, *system_properties(properties)],
            arguments=[],
            files={},
            environment={"SPARK_LOCAL_IP": _LOOPBACK} if on_this_machine else {},
        )


def _standalone_masters(url: str) -> list[tuple[str, int]]:
    if not url.startswith("spark://"):
        return []
    try:
        masters = [urlsplit(f"//{each}") for each in url.removeprefix("spark://").split(",")]
        return [(master.hostname or "", master.port or 0) for master in masters]
    except ValueError:
        raise InputError(f"--spark_master_url must be spark://HOST:PORT, not {url!r}") from None


def _require_master(url: str) -> None:
    masters = _standalone_masters(url)
    if masters and not any(is_listening(*master) for master in masters):
        raise InputError(
            f"no Spark master answers at {url}: start the cluster, "
            "or give --spark_master_url the address that its web interface shows"
        )
