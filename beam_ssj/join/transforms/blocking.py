"""The steps that plan a join's tasks and route sets to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import require_positive
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import MAX_TASK_TOKENS, Histogram, Plan, make_plan
from beam_ssj.join.routing import add_sets, route
from beam_ssj.join.sets import Sets
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.options import Shards, memory_budget
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.partitions import sum_of
from beam_ssj.steps.shuffle import merged
from beam_ssj.steps.transform import with_side_outputs

_BUDGET_PER_TOKEN = 64  # A task needs about 30 bytes a token, or 40 if its sets are short.
_LEAST_TASK_TOKENS = 2_000_000  # that are worth another core, and the copies that it takes
_FEW_TASKS, _BYTES_PER_TASK, _MOST_ROUTED_BYTES = 8, 256 << 10, 16 << 20


class Blocked(NamedTuple):
    """Metadata on a collection of blocks: how they were made, and so which pairs they can give."""

    method: str  # "prefix", "pairwise" or "lsh"
    similarity: Similarity | None  # the one that they were made for, if any
    two_sided: bool


class Purpose(NamedTuple):
    """What blocks are for, if not for listing pairs.

    A coarse join is for a caller that compares the sets of each component itself. It connects the
    sets that share a crowded key without comparing them, which would cost the square.
    """

    with_sets: bool = False  # The caller gets the sets that match, as 60-bit token hashes.
    coarse: bool = False
    quick: bool = True  # Tokens may get the quick hash, and not the one that an index stores.


FOR_PAIRS = Purpose()


@dataclass(frozen=True)
class Tiling:
    """How finely a join is divided, as its user asked."""

    num_shards: int | None = None
    max_task_tokens: int = MAX_TASK_TOKENS

    def __post_init__(self) -> None:
        require_positive("num_shards", self.num_shards)
        require_positive("max_task_tokens", self.max_task_tokens)

    def task_tokens(self, pipeline: beam.Pipeline) -> int:
        """Gives a task's most tokens. Under a memory budget, the default lets each core run one."""
        budget = memory_budget(pipeline)
        if budget is None or self.max_task_tokens != MAX_TASK_TOKENS:
            return self.max_task_tokens
        return budget // _BUDGET_PER_TOKEN // Shards.of(pipeline).cores


class Intake:
    """Turns a join's input into Sets, in one step before the tasks are planned and one after.

    This class takes input that is Sets already. probes.py has one for sets that wait in buffers.
    """

    size_ratio = 0.0  # as for `make_plan`

    def scan(
        self, element: Any, side: int, similarity: Similarity | None, histogram: Histogram
    ) -> Iterable[Any]:
        """Adds an element's postings to the histogram, and gives what must wait for the plan."""
        entering = add_sets(element, side, similarity, histogram)
        return [entering] if len(entering) else []

    def share(self, most_bytes: int, waiting: Any, plan: Plan, *_: Any) -> float:
        """Says how much one waiting element fills of a batch that is routed together, up to 1.

        Each block carries its own vocabulary, so many tasks call for large batches.
        """
        tasks = int(plan.first_tasks[-1])
        if tasks <= _FEW_TASKS:
            return 1
        return float(waiting.nbytes / min(tasks * _BYTES_PER_TASK, most_bytes))

    def sets(self, waiting: list[Any]) -> Iterable[Sets]:
        return [Sets.concatenate(waiting)] if len(waiting) > 1 else waiting


_READY_SETS = Intake()


def make_blocks(
    sets: Sides,
    similarity: Similarity | None,
    tiling: Tiling,
    intake: Intake = _READY_SETS,
) -> beam.PCollection:
    """Plans the tasks, and routes packed Sets, or the intake's input, to them as (task, Block)."""
    two_sided = len(sets) == 2
    pipeline = next(iter(sets.values())).pipeline
    shards, max_task_tokens = Shards.of(pipeline, tiling.num_shards), tiling.task_tokens(pipeline)
    scanned = {
        name: with_side_outputs(
            side,
            f"Scan{name}",
            map_batches(_scan, number, similarity, intake, threads=True),
            sets=Packed,
            histogram=Packed,
        )
        for number, (name, side) in enumerate(sets.items())
    }
    limits = two_sided, shards, max_task_tokens, intake.size_ratio
    histograms = [histogram for _, histogram in scanned.values()]
    total = sum_of("Histogram", histograms, lambda histogram: histogram, Histogram.total)
    plan = run_once(pipeline, "Plan", _plan, total, *limits)
    share = partial(intake.share, min(_MOST_ROUTED_BYTES, max_task_tokens))
    blocks = [
        entering
        | f"Route{name}"
        >> map_batches(
            _route,
            SideInput(plan, only),
            number,
            similarity,
            intake,
            keyed=True,
            threads=True,
            coalesce=share,
        )
        for number, (name, (entering, _)) in enumerate(scanned.items())
    ]
    return merged(blocks, "BothBlocks")


def _plan(histogram: Histogram, two_sided: bool, shards: Shards, *limits: Any) -> list[Plan]:
    tasks = shards.for_size(histogram.tokens, _LEAST_TASK_TOKENS)
    return [make_plan(histogram, two_sided, tasks, *limits)]


def _route(
    waiting: list[Any], plan: Plan, side: int, similarity: Similarity | None, intake: Intake
) -> Iterator[Any]:
    for sets in intake.sets(waiting):
        yield from route(sets, side, similarity, plan)


def _scan(element: Any, side: int, similarity: Similarity | None, intake: Intake) -> Iterator[Any]:
    histogram = Histogram()
    yield from intake.scan(element, side, similarity, histogram)
    yield TaggedOutput("histogram", histogram)
