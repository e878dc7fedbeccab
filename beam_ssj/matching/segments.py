"""The index of some thousand records, small enough that their scores stay in the cache."""

from typing import NamedTuple

import numpy as np

from beam_ssj.matching.weights import LEVELS, Vectors
from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.matching.kernels.search")

SEGMENT_RECORDS = 1 << 14
STRIDE = 64  # records whose bounds are tested at once
MILLION = 10**6  # scores are rounded to millionths
# A pair is one integer, larger for the better: its score, then the rank of its target's id.
RANK_BITS = 32
LAST_RANK = (1 << RANK_BITS) - 1


class Segment(NamedTuple):
    offset: int  # of its first record among all the targets
    vectors: Vectors
    ranks: Array  # of the records' ids
    bars: Array  # the least score that each record accepts
    list_starts: Array  # by code
    postings: Array  # rows of record and coarse weight
    norms: Array  # by level and record: the coarse norm of the entries below that level
    usual_norms: Array  # by level
    largest_norms: Array


class Queries(NamedTuple):
    vectors: Vectors
    firsts: Array  # each is compared with the targets from its first to before its stop
    stops: Array
    own_ranks: Array  # of the target that is the query itself, or -1
    best: Array  # a heap of pairs for each


class Scratch(NamedTuple):
    weights: Array  # of the query, by code
    sums: Array  # by record
    level_starts: Array  # of the query's entries
    norms: Array  # of the query's entries below each level
    seeds: Array  # a heap
    candidates: Array
    bounds: Array  # of the candidates


def build_segment(
    offset: int, vectors: Vectors, ranks: Array, bars: Array, levels: Array
) -> Segment:
    count = len(vectors.offsets) - 1
    list_starts = offsets_of(np.bincount(vectors.codes, minlength=len(levels))).astype(np.uint32)
    postings = np.empty((len(vectors.codes), 2), np.uint16)
    norms = np.zeros((LEVELS + 1, count + -count % STRIDE), np.uint16)
    kernels.fill_segment(vectors, levels, list_starts.copy(), postings, norms)
    usual, largest = norms[:, :count].mean(1), norms.max(1)
    return Segment(offset, vectors, ranks, bars, list_starts, postings, norms, usual, largest)


def scratch_for(levels: Array, top_k: int) -> Scratch:
    return Scratch(
        np.zeros(len(levels), np.uint32),
        np.zeros(SEGMENT_RECORDS + STRIDE, np.int32),
        np.empty(LEVELS + 1, np.int64),
        np.empty(LEVELS + 1, np.int64),
        np.empty(top_k, np.int64),
        np.empty(SEGMENT_RECORDS + 1, np.uint16),
        np.empty(SEGMENT_RECORDS + 1, np.int32),
    )
