"""The memory budget of a local run."""

from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_ssj.native.machine import budget_in_bytes


class MemoryOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: Any) -> None:
        parser.add_argument("--beam_ssj_memory", help="A local run's memory budget, such as 2G.")


def memory_budget(pipeline: beam.Pipeline) -> int | None:
    """Bytes for all of a local run. None on a runner that keeps its shuffles itself.

    About 60% of it is for the tasks and batches in flight, and the rest for values that wait.
    """
    if not isinstance(pipeline.runner, FnApiRunner):
        return None
    return budget_in_bytes(pipeline.options.view_as(MemoryOptions).beam_ssj_memory)
