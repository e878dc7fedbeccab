"""The steps that plan a join's tasks and route sets to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import require_positive
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import MAX_TASK_TOKENS, Census, Plan, make_plan
from beam_ssj.join.routing import route, survey
from beam_ssj.join.sets import Sets
from beam_ssj.wiring.arguments import Once, only
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.memory import memory_budget
from beam_ssj.wiring.packed import InThreads, Keyed, Packed, at_bundle_end, with_side_outputs
from beam_ssj.wiring.partitions import in_pools
from beam_ssj.wiring.shuffle import for_each_group, merged, shard_count

_BUDGET_PER_TOKEN = 64  # a task needs about 30 bytes a token, and the next one 10 meanwhile
_FEW_TASKS, _BYTES_PER_TASK, _MOST_ROUTED_BYTES = 8, 256 << 10, 16 << 20


class Blocked(NamedTuple):
    """A note on a collection of blocks: how they were made, and so which pairs they can give."""

    method: str  # "prefix", "pairwise" or "lsh"
    similarity: Similarity | None  # that they were made for, if any
    two_sided: bool


class Purpose(NamedTuple):
    """What blocks are for, if not for listing pairs.

    A coarse join is for a caller that compares the sets of each component itself. It connects the
    sets that share a crowded key without comparing them, which would cost the square.
    """

    with_sets: bool = False  # The caller gets the sets that match, with their stable hashes.
    coarse: bool = False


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
        """Left at its default, it follows the memory of a local run, which runs one at a time."""
        budget = memory_budget(pipeline)
        if budget is None or self.max_task_tokens != MAX_TASK_TOKENS:
            return self.max_task_tokens
        return budget // _BUDGET_PER_TOKEN


class Intake:
    """How elements become Sets in two steps, between which the plan is made."""

    size_ratio = 0.0  # as for `make_plan`

    def survey(
        self, element: Any, side: int, similarity: Similarity | None, census: Census
    ) -> Iterable[Any]:
        """What has to wait for the plan, with its postings added to the census."""
        entering = survey(element, side, similarity, census)
        return [entering] if len(entering) else []

    def share(self, most_bytes: int, waiting: Any, plan: Plan) -> float:
        """Of what is routed at once. Each block has a vocabulary, so small ones cost the most."""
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
    """From packed Sets, or what the intake makes them of, to (task, Block)."""
    two_sided = len(sets) == 2
    pipeline = next(iter(sets.values())).pipeline
    shards, max_task_tokens = shard_count(pipeline, tiling.num_shards), tiling.task_tokens(pipeline)
    surveyed = {
        name: with_side_outputs(
            side,
            f"Survey{name}",
            beam.ParDo(_SurveyFn(number, similarity, intake)),
            sets=Packed,
            census=Keyed,
        )
        for number, (name, side) in enumerate(sets.items())
    }
    limits = two_sided, shards, max_task_tokens, intake.size_ratio
    plan = for_each_group(
        merged([census for _, census in surveyed.values()], "BothCensuses"),
        "Plan",
        lambda parts: [make_plan(Census.total(parts), *limits)],
    )
    share = partial(intake.share, min(_MOST_ROUTED_BYTES, max_task_tokens))
    blocks = [
        entering
        | f"Route{name}" >> in_pools(_route, share, Once(plan, only), number, similarity, intake)
        for number, (name, (entering, _)) in enumerate(surveyed.items())
    ]
    return merged(blocks, "BothBlocks")


def _route(
    waiting: list[Any], plan: Plan, side: int, similarity: Similarity | None, intake: Intake
) -> Iterator[Any]:
    for sets in intake.sets(waiting):
        yield from route(sets, side, similarity, plan)


class _SurveyFn(InThreads):
    def __init__(self, side: int, similarity: Similarity | None, intake: Intake) -> None:
        self._side, self._similarity, self._intake = side, similarity, intake

    def start_bundle(self) -> None:
        super().start_bundle()
        self._census = Census()

    def work(self, element: Any) -> Iterable[Any]:
        return self._intake.survey(element, self._side, self._similarity, self._census)

    def finish_bundle(self) -> Any:
        yield from super().finish_bundle()
        yield at_bundle_end(TaggedOutput("census", (0, self._census)))
