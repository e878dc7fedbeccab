"""PairwiseJoin: the pairs that reach a threshold, within blocks or among all sets."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError, require_positive
from beam_ssj.join.matches import Matches
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.routing import Block
from beam_ssj.join.task import JoinTask
from beam_ssj.join.transforms.blocking import Blocked, make_blocks
from beam_ssj.join.transforms.frequency_order import EncodeFn
from beam_ssj.rows import SimilarPair
from beam_ssj.text.transforms import packed_tokens
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import Count, count, observe
from beam_ssj.wiring.inputs import Collections, sides_of
from beam_ssj.wiring.lineage import nearest_notes
from beam_ssj.wiring.packed import InThreads, Keyed, Packed, with_side_outputs
from beam_ssj.wiring.shuffle import flat_map, spread, stable_key
from beam_ssj.wiring.transform import Transform


class Banded(NamedTuple):
    """A note on blocks that are made of band keys."""

    chosen_for: Similarity | None  # None if the user gave the bands


class Effort(NamedTuple):
    """One task's counters as data, for a report: a runner may count a retry twice."""

    index_pairs: int
    comparisons: int


class Matched(NamedTuple):
    """A join's result before it becomes pairs, in which n identical sets cost n."""

    matches: beam.PCollection
    efforts: beam.PCollection
    similarity: Similarity
    two_sided: bool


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
        require_positive("num_shards", num_shards)
        require_positive("max_task_tokens", max_task_tokens)
        self._similarity = Similarity.parse(measure, threshold)
        self._tiling = num_shards, max_task_tokens

    def expand(self, sets_or_blocks: Collections) -> beam.PCollection:
        return expand_matches(self._matches(sets_or_blocks))

    def _matches(self, sets_or_blocks: Collections) -> Matched:
        blocks, blocked = self._blocks(sets_or_blocks)
        wanted, method = self._similarity, "prefix" if blocked.similarity else "pairwise"
        for (chosen_for,) in nearest_notes(blocks, Banded) if blocks is sets_or_blocks else ():
            method = "lsh"
            if wanted.measure != "jaccard":
                raise InputError(f"MinHash blocks serve jaccard, not {wanted.measure}")
            if chosen_for and chosen_for.threshold > wanted.threshold:
                raise InputError(
                    f"a join at {wanted} would lose pairs in bands chosen for {chosen_for}: "
                    "give LshBlock the same threshold"
                )
        tasks = blocks | "GroupForJoin" >> beam.GroupByKey()
        join = flat_map(_join, self._similarity, method)
        matches, efforts = with_side_outputs(tasks, "Join", join, matches=Packed, efforts=Packed)
        return Matched(matches, efforts, self._similarity, blocked.two_sided)

    def _blocks(self, given: Collections) -> tuple[beam.PCollection, Blocked]:
        sides = sides_of(given, "PairwiseJoin")
        notes = [
            note
            for side in sides.values()
            if side.element_type == Keyed
            for note in nearest_notes(side, Blocked)
        ]
        if not notes:
            encoded = {
                name: side | f"Encode{name}" >> beam.ParDo(EncodeFn()).with_output_types(Packed)
                for name, side in packed_tokens(sides).items()
            }
            return make_blocks(encoded, None, *self._tiling), Blocked(None, len(sides) == 2)
        if len(notes) > 1 or len(sides) > 1:
            raise InputError(
                "blocks that were made apart cannot be joined: make them in one step, "
                "as in {'left': ..., 'right': ...} | PrefixIndex()"
            )
        indexed, wanted = notes[0].similarity, self._similarity
        if indexed and (indexed.measure != wanted.measure or indexed.threshold > wanted.threshold):
            raise InputError(f"a join at {wanted} would lose pairs in an index made for {indexed}")
        return sides[""], notes[0]


def expand_matches(matched: Matched) -> beam.PCollection:
    # Spread again, since one task can find a large group of identical sets.
    parts = spread(matched.matches | "Cut" >> flat_map(_cut, keyed=True), "SpreadMatches")
    expand = beam.ParDo(_ExpandFn(matched.similarity, matched.two_sided)).with_output_types(Packed)
    return parts | "Expand" >> expand | "Unpack" >> beam.ParDo(Unpack(SimilarPair))


def _join(group: tuple[int, Iterable[Block]], similarity: Similarity, method: str) -> Iterator[Any]:
    # Blocks arrive in any order, and a retry must give the same elements as the first attempt.
    in_order = sorted(group[1], key=lambda block: (block.side, block.sets.ids[0].as_py()))
    task = JoinTask(in_order, similarity, exhaustive=method == "pairwise")
    del in_order
    yield from task.matches()
    count("comparisons", task.comparisons)
    observe("task_work", task.work)
    effort = Effort(task.index_pairs if method == "prefix" else 0, task.comparisons)
    count("index_pairs", effort.index_pairs)
    yield TaggedOutput("efforts", effort)


def _cut(matches: Matches) -> Iterator[tuple[int, Any]]:
    for part, first, stop in matches.cut():
        yield stable_key(part.ids[0].as_py(), len(part.ids), first), (part, first, stop)


class _ExpandFn(InThreads):
    def __init__(self, similarity: Similarity, two_sided: bool) -> None:
        self._similarity, self._two_sided = similarity, two_sided

    def work(self, part: tuple[Matches, int, int]) -> Iterator[Any]:
        matches, first, stop = part
        pairs = Rows(matches.pairs(first, stop, self._similarity, self._two_sided))
        yield Count("pairs", len(pairs))
        yield pairs
