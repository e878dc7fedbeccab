"""The kernel of one-to-one pairs. Ties go by id, so a group's members are used up in order."""

from typing import Any

from beam_ssj.join.task_arrays import Groups
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.heaps import offer

_NOBODY = (1 << 31) - 1


@step
def _first_free(groups: Groups, free: Array, group: int) -> Any:
    return groups.members[free[group]] if free[group] < groups.starts[group + 1] else _NOBODY


@kernel
def choose(
    left: Array, right: Array, runs: Array, ties: Array, lefts: Groups, rights: Groups,
    free_lefts: Array, free_rights: Array, heap: Array, chosen: Array,
) -> int:  # fmt: skip
    """Chooses pairs, best score first, and returns how many it wrote to `chosen`.

    A run is the edges of one left group that have one score. `ties` bounds the runs of each score.
    """
    count = 0
    for tie in range(len(ties) - 1):
        waiting = heap[: ties[tie + 1] - ties[tie]]
        waiting[:] = -1
        for run in range(ties[tie], ties[tie + 1]):
            offer(waiting, _first_free(lefts, free_lefts, left[runs[run]]) << 32 | run)
        while waiting[0] >> 32 != _NOBODY:
            member, run = waiting[0] >> 32, waiting[0] & 0xFFFFFFFF
            partner, best = _NOBODY, 0
            for edge in range(runs[run], runs[run + 1]):
                first = _first_free(rights, free_rights, right[edge])
                if first < partner:
                    partner, best = first, edge
            following = _NOBODY
            if partner != _NOBODY:
                chosen[0, count], chosen[1, count], chosen[2, count] = best, member, partner
                count += 1
                free_lefts[left[best]] += 1
                free_rights[right[best]] += 1
                following = _first_free(lefts, free_lefts, left[best])
            offer(waiting, following << 32 | run)
    return count
