"""The arrays that the kernels of `decontaminate` work on. Each variant is an item to them."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array


class Postings(NamedTuple):
    """The inverted index from grams to items."""

    starts: Array  # by gram, into `items`
    items: Array
    required: Array  # by item: how many of its grams make a hit
    common_starts: Array  # by item, into `common`
    common: Array  # the grams under which an item is not listed


class Scratch(NamedTuple):
    """Room for the counts of one text at a time. It starts and ends as zeros."""

    held: Array  # a bit a gram
    counts: Array  # by item
    touched: Array  # the items with a count
