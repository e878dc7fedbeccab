"""Hashes of runs of words."""

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.passages.kernels.runs")


def joined(firsts: Array, seconds: Array) -> Array:
    """Gives one hash for each pair of hashes."""
    hashes = np.empty(len(seconds), np.uint64)
    kernels.join_hashes(firsts, seconds, hashes)
    return hashes


def run_hashes(words: Array, length: int) -> Array:
    """Hashes the `length` words from each word on, even across the end of a text."""
    hashes, covered = words, 1
    while covered < length:
        step = min(covered, length - covered)
        hashes, covered = joined(hashes, hashes[step:]), covered + step
    return hashes
