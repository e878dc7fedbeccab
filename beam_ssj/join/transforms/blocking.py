"""The steps that plan a join's tasks and route sets to them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import Census, Plan, make_plan
from beam_ssj.join.routing import route, survey
from beam_ssj.join.sets import Sets
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import InThreads, Keyed, Packed, at_bundle_end, with_side_outputs
from beam_ssj.wiring.shuffle import for_each_group, merged, shard_count


class Blocked(NamedTuple):
    """A note on a collection of blocks: which pairs they are sure to bring together."""

    similarity: Similarity | None  # None for every pair
    two_sided: bool


class Intake:
    """How elements become Sets in two steps, between which the plan is made."""

    def survey(
        self, element: Any, side: int, similarity: Similarity | None, census: Census
    ) -> Iterable[Any]:
        """What has to wait for the plan, with its postings added to the census."""
        entering = survey(element, side, similarity, census)
        return [entering] if len(entering) else []

    def sets(self, waiting: Any) -> Iterable[Sets]:
        return [waiting]


_READY_SETS = Intake()


def make_blocks(
    sets: Sides,
    similarity: Similarity | None,
    num_shards: int | None,
    max_task_tokens: int,
    intake: Intake = _READY_SETS,
) -> beam.PCollection:
    """From packed Sets, or what the intake makes them of, to (task, Block)."""
    two_sided = len(sets) == 2
    shards = shard_count(next(iter(sets.values())).pipeline, num_shards)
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
    plan = for_each_group(
        merged([census for _, census in surveyed.values()], "BothCensuses"),
        "Plan",
        lambda parts: [make_plan(Census.total(parts), two_sided, shards, max_task_tokens)],
    )
    blocks = [
        entering
        | f"Route{name}"
        >> beam.ParDo(_RouteFn(number, similarity, intake), AsIter(plan)).with_output_types(Keyed)
        for number, (name, (entering, _)) in enumerate(surveyed.items())
    ]
    return annotate(merged(blocks, "BothBlocks"), Blocked(similarity, two_sided))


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


class _RouteFn(InThreads):
    def __init__(self, side: int, similarity: Similarity | None, intake: Intake) -> None:
        self._side, self._similarity, self._intake = side, similarity, intake

    def prepare(self, plans: Iterable[Plan]) -> None:
        (self._plan,) = plans

    def work(self, waiting: Any) -> Iterator[Any]:
        for sets in self._intake.sets(waiting):
            yield from route(sets, self._side, self._similarity, self._plan)
