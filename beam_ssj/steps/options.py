"""The pipeline options that our steps read: how finely to divide work, and in how much memory."""

from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.errors import InputError
from beam_ssj.native.machine import bytes_for_data

DEFAULT_SHARDS, MOST_SHARDS = 4, 100_000


class StepOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: Any) -> None:
        parser.add_argument(
            "--beam_ssj_num_shards",
            type=int,
            help="How many tasks the transforms of beam_ssj divide their work into, at least.",
        )
        parser.add_argument("--beam_ssj_memory", help="A local run's memory budget, such as 2G.")
        parser.add_argument("--beam_ssj_workers", type=int, help="A local run's worker processes.")
        parser.add_argument("--beam_ssj_cores", type=int, help="The cores that a run should fill.")
        parser.add_argument("--beam_ssj_task_log", help="A file for the times of a local run.")


class Shards(NamedTuple):
    """How many tasks a step gets: the number that was asked for, or one a core if it is large."""

    least: int
    cores: int

    @classmethod
    def of(cls, pipeline: beam.Pipeline, chosen: int | None = None) -> "Shards":
        cores = pipeline.options.view_as(StepOptions).beam_ssj_cores or 1
        return cls(shard_count(pipeline, chosen), cores)

    def for_size(self, size: float, least_of_task: float) -> int:
        return max(self.least, min(self.cores, int(size // least_of_task)))


def shard_count(pipeline: beam.Pipeline, chosen: int | None = None) -> int:
    given = chosen or pipeline.options.view_as(StepOptions).beam_ssj_num_shards
    return checked_shards(given or DEFAULT_SHARDS)


def checked_shards(count: int) -> int:
    if not 1 <= count <= MOST_SHARDS:
        raise InputError(f"num_shards must be from 1 to {MOST_SHARDS}, not {count}")
    return count


def memory_budget(pipeline: beam.Pipeline) -> int | None:
    """Gives the bytes for a run's data, or None without a budget, as on a cluster.

    About 60% of them are for the tasks and batches in flight, and the rest for values that wait.
    """
    budget = pipeline.options.view_as(StepOptions).beam_ssj_memory
    return bytes_for_data(budget) if budget else None
