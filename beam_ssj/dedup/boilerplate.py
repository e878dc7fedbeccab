"""Finding boilerplate: the tokens that many unrelated documents of a sample share.

Documents are related if a chain of matches connects them. Counting such clusters, and not
documents, keeps a much-copied article from becoming boilerplate.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.dedup.sample import Sample, Texts
from beam_ssj.join.components import roots_of
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.order import ordered_by_own_counts
from beam_ssj.join.routing import Block
from beam_ssj.join.sets import Sets
from beam_ssj.join.task import JoinTask
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.numbering import Numbering

LEAST_CLUSTERS = 20
_PASSAGES_TRIED, _PASSAGES_SHOWN = 200, 8


class Passage(NamedTuple):
    clusters: int  # about how many of the sample have it
    text: str


class Boilerplate(NamedTuple):
    hashes: Array
    passages: list[Passage]  # the commonest, if the sample has its texts


NO_BOILERPLATE = Boilerplate(np.zeros(0, np.uint64), [])


def find_boilerplate(sample: Sequence[Sample], similarity: Similarity) -> Boilerplate:
    if sum(len(part.levels) for part in sample) < LEAST_CLUSTERS:
        return NO_BOILERPLATE
    tokens = HashLists.concatenate([part.tokens for part in sample])
    sets = ordered_by_own_counts(Hashed(pa.array(np.arange(len(tokens.sizes))), tokens))
    counts = _clusters_by_token(sets, similarity)
    is_common = counts >= LEAST_CLUSTERS
    hashes, counts = sets.hashes[is_common], counts[is_common]
    texts = [part.texts for part in sample if part.texts]
    if not (len(hashes) and texts):
        return Boilerplate(hashes, [])
    passages = _passages(tokens, Texts.concatenate(texts), hashes, counts)
    return Boilerplate(hashes, sorted(passages, key=_weightiest_first)[:_PASSAGES_SHOWN])


def _clusters_by_token(sets: Sets, similarity: Similarity) -> Array:
    """Counts the clusters that have each token. It is 0 for a token that too few sets have."""
    may_be = (np.bincount(sets.codes) >= LEAST_CLUSTERS)[sets.codes]
    if not may_be.any():
        return np.zeros(len(sets.hashes), np.int64)
    task = JoinTask([Block(sets, 0, False)], similarity, exhaustive=False, spanning=True)
    edges = [np.asarray(found.ids)[np.stack(found.edges())] for found in task.matches()]
    clusters = roots_of(len(sets), *np.hstack([np.zeros((2, 0), np.int64), *edges]))
    pairs = sets.codes[may_be].astype(np.int64) << 32 | np.repeat(clusters, sets.sizes)[may_be]
    pairs.sort()
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=len(sets.hashes))


def _passages(tokens: HashLists, texts: Texts, hashes: Array, counts: Array) -> Iterator[Passage]:
    """Gives runs of boilerplate, heaviest first, and none that mostly repeats an earlier one."""
    numbers = Numbering(hashes).find(tokens.hashes)
    is_common = numbers >= 0
    is_border = np.diff(is_common, prepend=False, append=False)
    is_border[tokens.offsets] = True
    borders = np.flatnonzero(is_border)
    starts, stops = borders[:-1], borders[1:]
    starts, stops = starts[is_common[starts]], stops[is_common[starts]]
    weights = offsets_of(counts[numbers] * is_common)
    # A run's sum of hashes tells it from others, and breaks ties alike on every runner.
    sums = np.append(np.uint64(0), np.cumsum(tokens.hashes))
    _, runs = np.unique(sums[stops] - sums[starts], return_index=True)
    heaviest = np.argsort((weights[starts] - weights[stops])[runs], kind="stable")
    is_shown = np.zeros(len(hashes), bool)
    for run in runs[heaviest[:_PASSAGES_TRIED]].tolist():
        own = numbers[starts[run] : stops[run]]
        if is_shown[own].mean() < 0.5:
            is_shown[own] = True
            yield Passage(int(np.median(counts[own])), texts.quote(starts[run], stops[run] - 1))


def _weightiest_first(passage: Passage) -> tuple[int, str]:
    return -passage.clusters * len(passage.text), passage.text
