"""Finds the equal rows of a table."""

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.kernels import look_ahead


@step
def _same_text(content: Array, offsets: Array, row: int, other: int) -> bool:
    size, differences = offsets[row + 1] - offsets[row], 0
    if size != offsets[other + 1] - offsets[other]:
        return False
    for at in range(size):
        differences |= content[uint64(offsets[row] + at)] ^ content[uint64(offsets[other] + at)]
    return differences == 0


@kernel
def refine(content: Array, offsets: Array, hashes: Array, table: Array, firsts: Array) -> None:
    """Splits groups of equal rows by one more column. `firsts` names each group's first row.

    A row's hash is that of its text plus an odd multiple of its group. So two rows with the same
    hash and the same text are in the same group.
    """
    mask = uint64(len(table) - 1)
    for row in range(len(firsts)):
        look_ahead(table, hashes, row)
        slot = hashes[row] & mask
        while table[slot] >= 0 and not (
            hashes[table[slot]] == hashes[row] and _same_text(content, offsets, row, table[slot])
        ):
            slot = (slot + uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = row
        firsts[row] = table[slot]
