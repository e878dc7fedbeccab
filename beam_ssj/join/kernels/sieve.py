"""Kernels that draw the sieve's sample and find the tokens that repeat in it."""

from typing import Any

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.kernels import look_ahead, slot_of


@step
def _partition_of(token_hash: Any, partitions: int) -> Any:
    """By the bits between those that chose the token and those that are kept of it."""
    return (token_hash >> uint64(24) & uint64(0xFFFFFF)) * uint64(partitions) >> uint64(24)


@kernel
def draw_sample(offsets: Array, hashes: Array, below: Any, sample: Array, totals: Array) -> None:
    """Copy the hashes that are below a bound, move `offsets` to them, and count by partition."""
    start, drawn = 0, 0
    for row in range(len(offsets) - 1):
        for token_hash in hashes[start : offsets[row + 1]]:
            sample[uint64(drawn)] = token_hash
            drawn += token_hash < below
        start, offsets[row + 1] = offsets[row + 1], drawn
    for token_hash in sample[:drawn]:
        totals[_partition_of(token_hash, len(totals))] += 1


@kernel
def deal_sample(offsets: Array, sample: Array, cursors: Array, tokens: Array, rows: Array) -> None:
    """Write each token and the row of its set at the cursor of its partition."""
    for row in range(len(offsets) - 1):
        for token_hash in sample[offsets[row] : offsets[row + 1]]:
            partition = _partition_of(token_hash, len(cursors))
            at = uint64(cursors[partition])
            tokens[at], rows[at] = token_hash, row
            cursors[partition] += 1


@kernel
def clear_repeated(tokens: Array, table: Array, is_lone: Array) -> None:
    for index in range(len(tokens)):
        look_ahead(table, tokens, index)
        slot = slot_of(table, tokens, tokens[index])
        if table[slot] < 0:
            table[slot] = index
        else:
            is_lone[index] = is_lone[table[slot]] = False
