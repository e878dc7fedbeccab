"""Declares the arrays that the search kernels take."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array

# Weights are integers, so that a dot product is the same in any order and on any machine.
WEIGHT_BITS = 31
LEVELS = 24  # ranges of about equally rare tokens
STRIDE = 64  # records whose bounds are tested at once
MILLION = 10**6  # scores are rounded to millionths
EXACT_COPY = MILLION + 1  # the score of equal texts, so that an exact copy wins a tie
# A pair is one integer, larger for the better: its score, then the rank of its target's id.
RANK_BITS = 32
LAST_RANK = (1 << RANK_BITS) - 1


class Vectors(NamedTuple):
    """Record i has the entries from offsets[i] to offsets[i + 1], by ascending level."""

    offsets: Array
    codes: Array
    weights: Array


class Segment(NamedTuple):
    """Indexes some thousand records, few enough that their sums stay in the cache."""

    offset: int  # of its first record among all the targets
    vectors: Vectors
    ranks: Array  # of the records' ids
    fingerprints: Array
    floors: Array  # the least score that each record accepts
    list_starts: Array  # by code
    postings: Array  # a coarse weight in the high half, and a record in the low
    norms: Array  # by level and record: the coarse norm of the entries below that level
    usual_norms: Array  # by level
    largest_norms: Array


class Queries(NamedTuple):
    vectors: Vectors
    fingerprints: Array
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
