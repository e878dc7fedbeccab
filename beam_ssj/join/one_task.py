"""An exact join of sets that all fit one worker, as those of a window must."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from beam_ssj.join.best import Best
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.order import ordered_by_own_counts
from beam_ssj.join.routing import Block
from beam_ssj.join.selection import best_for_each_left, one_to_one
from beam_ssj.join.task import JoinTask
from beam_ssj.text.tokens import Tokens


def one_task(
    sides: Sequence[Sequence[Tokens]],
    similarity: Similarity,
    spanning: bool = False,
    top_k: int | None = None,
) -> JoinTask | None:
    """Takes the batches of one side or two. Gives None if there are too few sets for a pair."""
    hashed = [[Hashed.of(tokens) for tokens in side] for side in sides]
    counts, is_two_sided = [sum(len(part.ids) for part in side) for side in hashed], len(sides) == 2
    if not all(counts) or sum(counts) < 2:
        return None
    sets = ordered_by_own_counts(Hashed.concatenate([part for side in hashed for part in side]))
    rows = np.split(np.arange(len(sets)), counts[:-1])
    blocks = [Block(sets.take(own), side, is_two_sided) for side, own in enumerate(rows)]
    return JoinTask(
        blocks, similarity, False, spanning, Best(top_k, is_two_sided) if top_k else None
    )


def pairs_of(
    task: JoinTask, similarity: Similarity, two_sided: bool, top_k: int | None, exclusive: bool
) -> Iterator[pa.Table]:
    """Gives tables of SimilarPair rows: all, or those that `top_k` and `exclusive` choose."""
    if top_k:
        tables = (
            best_for_each_left(pairs, top_k)
            for found in task.matches()
            for pairs in found.first_pairs(top_k, similarity, two_sided)
        )
    else:
        tables = (
            part.pairs(first, stop, similarity, two_sided)
            for found in task.matches()
            for part, first, stop in found.cut()
        )
    if not (top_k or exclusive):
        yield from tables
    elif candidates := list(filter(len, tables)):
        pairs = pa.concat_tables(candidates)
        pairs = best_for_each_left(pairs, top_k) if top_k else pairs
        yield one_to_one(pairs) if exclusive else pairs
