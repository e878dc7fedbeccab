"""The kernel that takes documents in turn, and compares each with those listed before it."""

from typing import Any

from numpy import uint64

from beam_ssj.dedup.sweep_arrays import Choices, Lists, Scratch, SweptSets, Turns
from beam_ssj.join.kernels.forest import connect
from beam_ssj.join.kernels.scan import (
    count_marked,
    fraction_of,
    is_match,
    past_connected,
    required_overlap,
)
from beam_ssj.join.measures import OverlapBound
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import popcount


@step
def _size(sets: SweptSets, number: int) -> Any:
    return sets.offsets[number + 1] - sets.offsets[number]


@step
def _mark(sets: SweptSets, number: int, marks: Array, value: int) -> None:
    for code in sets.codes[sets.offsets[number] : sets.offsets[number + 1]]:
        marks[code] = value


@step
def _reaches(bound: OverlapBound, overlap: Any, size: Any, other_size: Any) -> bool:
    return bool(is_match(bound, overlap, min(size, other_size), max(size, other_size)))


@step
def _may_match(
    sets: SweptSets, one: int, other: int, position: int, other_position: int, bound: OverlapBound
) -> bool:
    """Applies the positional filter at the first common token, and then the bitmap filter."""
    own, other_own = sets.own_sizes[one], sets.own_sizes[other]
    required = required_overlap(bound, min(own, other_own), max(own, other_own))
    if min(own - position, other_own - other_position) < required:
        return False
    size, other_size = _size(sets, one), _size(sets, other)
    required = required_overlap(bound, min(size, other_size), max(size, other_size))
    distance = popcount(sets.bitmaps[one] ^ sets.bitmaps[other])
    is_near = distance <= size + other_size - 2 * required
    return bool(is_near and sets.has_own[one] == sets.has_own[other])


@step
def _score(sets: SweptSets, one: int, other: int, marks: Array, bound: OverlapBound) -> float:
    """Gives a number that grows with the similarity of duplicates, or else 0. `one` is marked."""
    start, own = sets.offsets[other], sets.own_sizes[other]
    overlap = count_marked(sets.codes, start, start + own, marks)
    if not _reaches(bound, overlap, sets.own_sizes[one], own):
        return 0.0
    size, other_size = _size(sets, one), _size(sets, other)
    overlap += count_marked(sets.codes, start + own, start + other_size, marks)
    if not _reaches(bound, overlap, size, other_size):
        return 0.0
    top, bottom = fraction_of(bound, overlap, min(size, other_size), max(size, other_size))
    return float(top / bottom)


@step
def _offer(choices: Choices, member: int, other: int, score: float) -> None:
    """Makes `other` the member's survivor if it is better than the one so far.

    The more similar one is better, and of equals the one that ranks first. A survivor that ranks
    after the member itself is the last resort.
    """
    ranks, best = choices.ranks, choices.survivors[member]
    score = 1.0 if choices.takes_first[member] else score
    ours = ranks[other] < ranks[member], score, -ranks[other]
    theirs = ranks[best] < ranks[member], choices.scores[member], -ranks[best]
    if best < 0 or ours > theirs:
        choices.survivors[member], choices.scores[member] = other, score


@step
def _is_settled(choices: Choices, member: int, listed: int) -> bool:
    """Says whether the rest of a list, which ascends by rank, can hold no better survivor."""
    best = choices.survivors[member]
    is_later = best >= 0 and choices.ranks[listed] >= choices.ranks[best]
    return bool(is_later and choices.takes_first[member])


@step
def _probe(
    sets: SweptSets, turns: Turns, turn: int, lists: Lists, bound: OverlapBound,
    scratch: Scratch, choices: Choices,
) -> None:  # fmt: skip
    member, one, is_marked = turns.members[turn], turns.sets[turn], False
    for position in range(sets.prefixes[one]):
        code = sets.codes[sets.offsets[one] + position]
        at, stop = lists.starts[code], lists.stops[code]
        while at < stop:
            at = past_connected(lists, scratch, at, stop, member)
            if at >= stop or _is_settled(choices, member, lists.members[at]):
                break
            listed, other, other_position = lists.members[at], lists.sets[at], lists.positions[at]
            at += 1
            if scratch.last_probes[other] == turn:
                continue
            scratch.last_probes[other] = turn
            if not _may_match(sets, one, other, position, other_position, bound):
                continue
            if not is_marked:
                _mark(sets, one, scratch.marks, 1)
                is_marked = True
            score = _score(sets, one, other, scratch.marks, bound)
            if score and len(scratch.parents):
                connect(scratch.parents, member, listed)
            elif score:
                _offer(choices, member, listed, score)
    if is_marked:
        _mark(sets, one, scratch.marks, 0)


@kernel
def sweep(
    sets: SweptSets, turns: Turns, lists: Lists, bound: OverlapBound, scratch: Scratch,
    choices: Choices,
) -> None:  # fmt: skip
    """Lets each document look for duplicates, and then lists it unless it has found a survivor."""
    for turn in range(len(turns.members)):
        member, one = turns.members[turn], turns.sets[turn]
        if turns.probes[turn]:
            _probe(sets, turns, turn, lists, bound, scratch, choices)
        if turns.may_be_listed[turn] and choices.survivors[member] < 0:
            for position in range(sets.prefixes[one]):
                code = sets.codes[sets.offsets[one] + position]
                at = uint64(lists.stops[code])
                lists.members[at], lists.sets[at], lists.positions[at] = member, one, position
                lists.stops[code] += 1
