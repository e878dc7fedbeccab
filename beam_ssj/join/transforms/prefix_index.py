"""PrefixIndex: blocks that hold every pair that can reach a threshold."""

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.sets import Sets
from beam_ssj.join.transforms.blocking import Blocked, Tiling, make_blocks
from beam_ssj.rows import OrderedSet, TokenSet
from beam_ssj.steps.batches import to_batches, user_type_of
from beam_ssj.steps.inputs import Collections, as_ordered_set, sides_of
from beam_ssj.steps.metadata import attach, metadata_of, nearest_metadata
from beam_ssj.steps.transform import Transform
from beam_ssj.text.transforms import SetOrigin


class PrefixIndex(Transform):
    """Turns `OrderedSet` rows into opaque blocks for `PairwiseJoin`.

    Two sets that reach the threshold share a token among their first few (Chaudhuri, Ganti and
    Kaushik, 2006), so only sets that do are brought together.

    Args:
        threshold: the lowest that a join of these blocks may use.
        measure: the one that the join will use.
        num_shards: about how many tasks to make, at least.
        max_task_tokens: make more tasks rather than give one more tokens than this.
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
        self._similarity = Similarity.parse(measure, threshold)

    def expand(self, ordered: Collections) -> beam.PCollection:
        sides = sides_of(ordered, "PrefixIndex")
        if len({_ordering_of(side) for side in sides.values()}) > 1:
            raise InputError(_ORDERED_APART)
        fresh = {id(side) for side in sides.values() if metadata_of(side, SetOrigin)}
        if len(fresh) < len(sides) == 2:
            # A token that was counted once may now be on both sides. Plain rows forget that count.
            sides = {name: side | f"Copy{name}" >> beam.Map(tuple) for name, side in sides.items()}
        packed = {
            name: to_batches(side, name, OrderedSet, Sets, as_ordered_set)
            for name, side in sides.items()
        }
        blocks = make_blocks(packed, self._similarity, self._tiling)
        return attach(blocks, Blocked("prefix", self._similarity, len(sides) == 2))


_ORDERED_APART = (
    "these sets were ordered apart, which would lose pairs: apply one FrequencyOrder to all of "
    "them, as in {'left': ..., 'right': ...} | FrequencyOrder()"
)


def _ordering_of(sets: beam.PCollection) -> object | None:
    """Finds the FrequencyOrder behind the sets, or None for OrderedSet rows of the user's own."""
    found = {origin.ordering for origin in nearest_metadata(sets, SetOrigin)}
    orderings = found - {None}
    if len(orderings) > 1:
        raise InputError(_ORDERED_APART)
    row_type = user_type_of(sets)
    if orderings and row_type is not TokenSet and None not in found:
        return orderings.pop()
    is_empty = sets.producer is not None and _is_empty_create(sets.producer)
    if orderings or not (row_type is OrderedSet or is_empty):
        raise InputError("PrefixIndex needs OrderedSet rows: apply FrequencyOrder first")
    return None


def _is_empty_create(step: beam.pipeline.AppliedPTransform) -> bool:
    if isinstance(step.transform, beam.Create):
        return not step.transform.values
    return step.parent is not None and _is_empty_create(step.parent)
