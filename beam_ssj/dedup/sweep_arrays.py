"""The arrays of a sweep, as its kernel takes them."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array


class SweptSets(NamedTuple):
    """Distinct sets, each with its rarest tokens first and its boilerplate last."""

    offsets: Array
    codes: Array
    has_own: Array
    own_sizes: Array  # the whole size, for a set without own content
    prefixes: Array
    bitmaps: Array


class Turns(NamedTuple):
    """Documents, in the order in which they are swept."""

    members: Array
    sets: Array
    probes: Array  # whether it looks for duplicates among those that are listed by then
    may_be_listed: Array


class Lists(NamedTuple):
    """For each token, the listed documents that have it in their prefix."""

    starts: Array
    stops: Array
    members: Array
    sets: Array
    positions: Array


class Scratch(NamedTuple):
    marks: Array  # by token; all zero between probes
    last_probes: Array  # by set: the last turn in which it was a candidate
    # Both are empty without chains. They serve as in join/task_arrays.py.
    parents: Array
    run_ends: Array


class Choices(NamedTuple):
    """By document: the best duplicate so far among those that stay, or -1, and its score."""

    ranks: Array
    takes_first: Array  # whether the first duplicate will do
    survivors: Array
    scores: Array
