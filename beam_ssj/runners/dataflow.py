"""The defaults for Dataflow, and the mistakes worth catching before a job is paid for."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    SetupOptions,
    StandardOptions,
    WorkerOptions,
)

from beam_ssj.errors import InputError, require_extra, root_cause

# An autoscaling job adds workers only while there are tasks for them.
SHARDS = 128

_CONSOLE = "https://console.cloud.google.com/dataflow/jobs"
_LOG = logging.getLogger(__name__)


class StillRunningError(RuntimeError):
    """We have stopped waiting for a job whose workers may still use its files."""


def configure(options: PipelineOptions) -> int:
    """Fills in what the user left open, and returns the default number of shards."""
    require_extra("gcp", "--runner=DataflowRunner")
    cloud = options.view_as(GoogleCloudOptions)
    cloud.temp_location = cloud.temp_location or cloud.staging_location
    needed = "project", "region", "temp_location"
    if missing := [f"--{name}" for name in needed if not getattr(cloud, name)]:
        raise InputError(f"--runner=DataflowRunner needs {' and '.join(missing)}")
    # An image of the user's has the package already, with kernels that a reinstall might discard.
    if not options.view_as(WorkerOptions).sdk_container_image:
        from beam_ssj.runners.dataflow_wheel import build_wheel  # slow to import

        setup = options.view_as(SetupOptions)
        setup.extra_packages = [str(build_wheel()), *(setup.extra_packages or ())]
    return SHARDS


def stages_only(options: PipelineOptions) -> bool:
    """Tells whether running the pipeline writes a template and starts no job."""
    return _is_chosen(options) and bool(options.view_as(GoogleCloudOptions).template_location)


@contextmanager
def cancel_on_interrupt(result: Any, options: PipelineOptions) -> Iterator[None]:
    """Cancels the job on Ctrl-C in the block, or it would outlive this process and cost money."""
    if not _is_chosen(options):
        yield
        return
    cloud, job = options.view_as(GoogleCloudOptions), result.job_id()
    page = f"{_CONSOLE}/{cloud.region}/{job}?project={cloud.project}"
    try:
        try:
            _LOG.info("Dataflow job %s has started: %s", job, page)
            yield
        except KeyboardInterrupt:
            _LOG.info("cancelling Dataflow job %s", job)
            result.cancel()
            raise
    except BaseException as error:
        if result.is_in_terminal_state():
            raise
        _LOG.warning("the job has not ended yet, so its staging folder stays: %s", page)
        raise StillRunningError(root_cause(error)) from error


def refuse_local_files(options: PipelineOptions, paths: Iterable[object]) -> None:
    """Refuses paths on this machine, which Dataflow's workers can neither read nor write."""
    if not _is_chosen(options) or not FileSystems.get_scheme(
        options.view_as(GoogleCloudOptions).temp_location
    ):
        return
    for path in paths:
        if isinstance(path, str) and not FileSystems.get_scheme(path):
            raise InputError(f"{path}: Dataflow's workers need a gs:// or s3:// path")


def _is_chosen(options: PipelineOptions) -> bool:
    return "dataflow" in (options.view_as(StandardOptions).runner or "").lower()
