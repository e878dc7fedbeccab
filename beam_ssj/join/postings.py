"""The posting lists of one task, laid out as columns for the scan."""

from typing import NamedTuple

import numpy as np

from beam_ssj.join.measures import OverlapBound
from beam_ssj.join.task_arrays import Members, Postings
from beam_ssj.native.arrays import Array, offsets_of, pieces
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.threads import thread_count, threaded_map

block_kernels = LazyModule("beam_ssj.join.kernels.blocks")
scan_kernels = LazyModule("beam_ssj.join.kernels.scan")

_LONG_SET = 32  # beyond this a 64-bit bitmap starts to saturate
_TOKENS_PER_WIDE_WORD = 16


class Index(NamedTuple):
    postings: Postings
    list_starts: Array  # four lists a token: by side, then by whether the posting is indexed
    list_weights: Array


def wide_bitmaps(sizes: Array) -> tuple[Array, Array]:
    """Allocates a zeroed bitmap of four to eight bits a token for each long set, with its start."""
    words = np.zeros(len(sizes), np.int64)
    long = sizes > _LONG_SET
    words[long] = 1 << np.ceil(np.log2(sizes[long] / _TOKENS_PER_WIDE_WORD)).astype(np.int64)
    starts = offsets_of(words)
    return starts, np.zeros(starts[-1], np.uint64)


def build_index(members: Members, bound: OverlapBound, by_keys: bool) -> Index:
    lists = 4 * (int(members.list_numbers.max()) + 1)
    tokens = offsets_of(members.sizes)
    # Each share needs counters for every list, so many short lists are built by one thread.
    threads = int(np.clip(tokens[-1] // (8 * lists + 1), 1, thread_count()))
    shares = list(pieces(tokens, int(tokens[-1]) // threads + 1))

    def count(share: tuple[int, int]) -> Array:
        tally = np.zeros((2, lists), np.int64)
        scan_kernels.count_postings(members, *share, tally[0], tally[1])
        return tally

    tallies = list(threaded_map(count, shares))
    lengths, weights = sum(tallies[1:], tallies[0])
    list_starts = offsets_of(lengths)
    cursors = [list_starts[:-1].copy()]
    for tally in tallies[:-1]:
        cursors.append(cursors[-1] + tally[0])
    columns = np.empty((4, list_starts[-1]), np.int32)
    postings = Postings(*columns, np.empty(list_starts[-1], np.uint64))  # type: ignore[call-arg]

    def fill(share: int) -> None:
        kernel = block_kernels.fill_blocks if by_keys else scan_kernels.fill_postings
        kernel(members, *shares[share], bound, cursors[share], postings)

    list(threaded_map(fill, range(len(shares))))
    return Index(postings, list_starts, weights)
