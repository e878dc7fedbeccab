"""The arrays of one task, as its kernels take them."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array


class Members(NamedTuple):
    """The distinct sets of a task, smallest first, and its vocabulary."""

    code_starts: Array
    hash_starts: Array  # only for sets whose codes are band keys
    sizes: Array
    sides: Array
    weights: Array  # how many identical sets each stands for
    probe_prefixes: Array
    index_prefixes: Array
    wide_starts: Array
    wide: Array
    codes: Array
    hashes: Array  # by code or, where the codes are band keys, those of the tokens, set after set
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
