"""The arrays of one task, as its kernels take them."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array


class Members(NamedTuple):
    """The distinct sets of a task, smallest first, and its vocabulary."""

    code_starts: Array
    hash_starts: Array  # only for sets whose codes are keys
    sizes: Array
    sides: Array
    weights: Array  # how many identical sets each stands for
    probe_prefixes: Array
    index_prefixes: Array
    wide_starts: Array
    wide: Array
    codes: Array
    hashes: Array  # by code or, where the codes are keys, those of the tokens, set after set
    list_numbers: Array  # by code; -1 where another task has the list


class Postings(NamedTuple):
    members: Array
    sizes: Array
    remaining: Array  # the tokens from this one on; in a block, the keys before this one
    slack: Array
    bitmaps: Array


class Scratch(NamedTuple):
    marks: Array  # by code; all zero between probes
    table: Array  # for the token hashes of one set
    found: Array  # rows of smaller member, larger member, overlap
    # Both are empty unless a spanning forest of the matches will do.
    parents: Array  # by member
    run_ends: Array  # by posting: up to there, the sets of its list are connected with its own


class Keys(NamedTuple):
    """For each member, the ascending keys of which a pair must share one. Empty means any pair."""

    offsets: Array
    values: Array
    is_own: Array  # true if this scan reports the pairs whose first common key this is


class Targets(NamedTuple):
    """The distinct sets among which best partners are looked for, smallest first."""

    sizes: Array
    run_starts: Array  # where the sets of each size begin
    bitmaps: Array
    copy_starts: Array  # where a set's ids begin in `ranks`, in which they ascend
    copy_stops: Array
    ranks: Array
    bits: Array  # by code; 0 for a token that has a list
    list_starts: Array
    postings: Array


class Groups(NamedTuple):
    """Group g has the members from starts[g] to starts[g + 1], by ascending id."""

    starts: Array
    members: Array  # the ranks of their ids, from 0
