"""PairwiseJoin: the pairs that reach a threshold, within blocks or among all sets."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.join.best import Best
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.routing import Block
from beam_ssj.join.task import JoinTask
from beam_ssj.join.transforms.blocking import FOR_PAIRS, Blocked, Purpose, Tiling, make_blocks
from beam_ssj.join.transforms.frequency_order import encode
from beam_ssj.rows import SimilarPair
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count, observe
from beam_ssj.steps.inputs import Collections, Sides, sides_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import nearest_metadata
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.shuffle import spread, stable_key
from beam_ssj.steps.transform import PackedStep, Transform, with_side_outputs
from beam_ssj.text.transforms import unique_tokens


class Effort(NamedTuple):
    """One task's counters as data, for a report: a runner may count a retry twice."""

    index_pairs: int
    comparisons: int


class Matched(NamedTuple):
    """A join's result before it is expanded into pairs. A group of identical sets is one entry."""

    matches: beam.PCollection
    efforts: beam.PCollection
    similarity: Similarity
    two_sided: bool


class MatchGraph(NamedTuple):
    """A join's result as `TaskGraph.outputs` describes it, in packed Edges and Rows."""

    edges: beam.PCollection
    copies: beam.PCollection
    sets: beam.PCollection


class Blocks(NamedTuple):
    """The candidates of a join, as (task, Block), and the threshold by which they are verified."""

    blocks: beam.PCollection
    blocked: Blocked
    similarity: Similarity

    def matches(self, *, spanning: bool = False, top_k: int | None = None) -> Matched:
        """Gives every match or, as asked, enough to connect them or to have each set's best."""
        join = beam.ParDo(_MatchesFn(self.similarity, self.blocked, spanning, top_k))
        found = with_side_outputs(self._tasks(), "Join", join, matches=Packed, efforts=Packed)
        matches, efforts = found
        return Matched(matches, efforts, self.similarity, self.blocked.two_sided)

    def graph(self, purpose: Purpose) -> MatchGraph:
        join = beam.ParDo(_GraphFn(self.similarity, self.blocked, purpose))
        types = dict.fromkeys(MatchGraph._fields, Packed)
        return MatchGraph(*with_side_outputs(self._tasks(), "Join", join, **types))

    def _tasks(self) -> beam.PCollection:
        return self.blocks | "GroupForJoin" >> beam.GroupByKey()


class PairwiseJoin(Transform):
    """Gives each `SimilarPair` that reaches the threshold, once.

    On blocks it compares within them. On bare sets it compares every pair, in tiles.

    Args:
        threshold: inclusive, and taken as it is spelled.
        measure: "jaccard", "cosine", "dice", "containment", "braun_blanquet" or "overlap".
        num_shards: for bare sets, about how many tiles to make, at least.
        max_task_tokens: for bare sets, make more tiles rather than give one more than this.
    """

    def __init__(
        self,
        threshold: Threshold = 0.8,
        measure: str = "jaccard",
        *,
        num_shards: int | None = None,
        max_task_tokens: int = MAX_TASK_TOKENS,
    ) -> None:
        super().__init__()
        self._tiling = Tiling(num_shards, max_task_tokens)
        self.similarity = Similarity.parse(measure, threshold)

    def expand(self, sets_or_blocks: Collections) -> beam.PCollection:
        sides = sides_of(sets_or_blocks, "PairwiseJoin")
        blocks = self.given_blocks(sides) or self.blocks(unique_tokens(sides))
        return unpack_pairs(expand_matches(blocks.matches()))

    def blocks(
        self, tokens: Sides, _are_lone: bool = False, _purpose: Purpose = FOR_PAIRS
    ) -> Blocks:
        """Makes the candidates of packed Tokens, for a transform that is given this one."""
        return all_pairs(tokens, self.similarity, self._tiling)

    def given_blocks(self, sides: Sides) -> Blocks | None:
        """Gives the input if it is blocks already, and refuses those that would lose pairs."""
        found = [
            each
            for side in sides.values()
            if side.element_type == Keyed
            for each in nearest_metadata(side, Blocked)
        ]
        if not found:
            return None
        if len(found) > 1 or len(sides) > 1:
            raise InputError(
                "blocks that were made apart cannot be joined: make them in one step, "
                "as in {'left': ..., 'right': ...} | PrefixIndex()"
            )
        _refuse_loss(found[0], self.similarity)
        return Blocks(sides[""], found[0], self.similarity)

    def described(self) -> list[tuple[str, str]]:
        """Lists the settings, for a report."""
        return [("similarity", str(self.similarity)), ("method", "pairwise, exact")]


def _refuse_loss(blocked: Blocked, wanted: Similarity) -> None:
    made_for = blocked.similarity
    if blocked.method == "lsh" and wanted.measure != "jaccard":
        raise InputError(f"MinHash blocks serve jaccard, not {wanted.measure}")
    if made_for and (made_for.measure != wanted.measure or made_for.threshold > wanted.threshold):
        where = {
            "lsh": f"bands chosen for {made_for}: give LshBlock the same threshold",
            "prefix": f"an index made for {made_for}",
        }
        raise InputError(f"a join at {wanted} would lose pairs in {where[blocked.method]}")


def all_pairs(tokens: Sides, similarity: Similarity, tiling: Tiling) -> Blocks:
    encoded = {
        name: side | f"Encode{name}" >> map_batches(encode, threads=True)
        for name, side in tokens.items()
    }
    blocked = Blocked("pairwise", None, len(tokens) == 2)
    return Blocks(make_blocks(encoded, None, tiling), blocked, similarity)


class _JoinFn(PackedStep):
    """Makes a task of each group of blocks."""

    def __init__(
        self, similarity: Similarity, blocked: Blocked, spanning: bool, top_k: int | None = None
    ) -> None:
        self._similarity, self._blocked = similarity, blocked
        self._spanning, self._top_k = spanning, top_k

    def process(self, group: tuple[int, Iterable[Block]]) -> Any:
        return self._outputs(self._prepared(list(group[1])))

    def _prepared(self, blocks: list[Block]) -> JoinTask:
        # Blocks arrive in any order, and a retry must give the same elements as the first attempt.
        blocks.sort(key=lambda block: (block.side, block.sets.ids[0].as_py()))
        exhaustive = self._blocked.method == "pairwise"
        best = Best(self._top_k, self._blocked.two_sided) if self._top_k else None
        spanning = self._spanning and not exhaustive  # Brute force tests every pair regardless.
        return JoinTask(blocks, self._similarity, exhaustive, spanning, best)

    def _outputs(self, task: JoinTask) -> Iterator[Any]:
        raise NotImplementedError

    def _counted(self, task: JoinTask) -> Effort:
        effort = Effort(task.index_pairs * (self._blocked.method == "prefix"), task.comparisons)
        count("comparisons", effort.comparisons)
        count("index_pairs", effort.index_pairs)
        observe("task_work", task.work)
        return effort


class _MatchesFn(_JoinFn):
    def _outputs(self, task: JoinTask) -> Iterator[Any]:
        yield from task.matches()
        yield TaggedOutput("efforts", self._counted(task))


class _GraphFn(_JoinFn):
    def __init__(self, similarity: Similarity, blocked: Blocked, purpose: Purpose) -> None:
        super().__init__(similarity, blocked, spanning=True)
        self._purpose = purpose

    def _outputs(self, task: JoinTask) -> Iterator[Any]:
        graph = task.graph(self._blocked.two_sided, self._purpose.coarse)
        self._counted(task)
        for name, part in graph.outputs(self._purpose.with_sets):
            yield part if name == "edges" else TaggedOutput(name, Rows(part))


def expand_matches(matched: Matched) -> beam.PCollection:
    """Expands the matches into packed SimilarPair rows."""
    # The matches are spread first, since one task can find a large group of identical sets.
    parts = spread(matched.matches | "Cut" >> map_batches(_cut, keyed=True), "SpreadMatches")
    return parts | "Expand" >> map_batches(
        _expand, matched.similarity, matched.two_sided, threads=True
    )


def unpack_pairs(batches: beam.PCollection) -> beam.PCollection:
    return batches | "Unpack" >> to_rows(SimilarPair)


def _cut(matches: Matches) -> Iterator[tuple[int, Any]]:
    for part, first, stop in matches.cut():
        yield stable_key(part.ids[0].as_py(), len(part.ids), first), (part, first, stop)


def _expand(
    part: tuple[Matches, int, int], similarity: Similarity, two_sided: bool
) -> Iterator[Any]:
    matches, first, stop = part
    pairs = Rows(matches.pairs(first, stop, similarity, two_sided))
    count("pairs", len(pairs))
    yield pairs
