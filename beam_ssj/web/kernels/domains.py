"""The Public Suffix List's algorithm, on many hosts."""

from typing import Any

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.kernels import murmur, slot_of

RULE, WILDCARD, EXCEPTION = 1, 2, 4  # what the list says of a name: x, *.x, !x
_DOT, _ZERO, _NINE = b".09"


@step
def _label_start(content: Array, first: int, end: int) -> int:
    while end > first and content[uint64(end - 1)] != _DOT:
        end -= 1
    return end


@step
def _is_number(content: Array, start: int, end: int) -> bool:
    at = start
    while at < end and _ZERO <= content[at] <= _NINE:
        at += 1
    return start < at == end


@step
def _domain_start(content: Array, first: int, end: int, names: Any) -> int:
    start = suffix = _label_start(content, first, end)
    if _is_number(content, start, end):
        return first
    parent_rules = 0
    while True:
        known = names.table[slot_of(names.table, names.hashes, murmur(content, start, end))]
        rules = names.rules[known] if known >= 0 else 0
        if rules & EXCEPTION:
            return start
        if rules & RULE or parent_rules & WILDCARD:
            suffix = start
        if known < 0 or start == first:
            return first if suffix == first else _label_start(content, first, suffix - 1)
        start, parent_rules = _label_start(content, first, start - 1), rules


@kernel
def narrow_to_domains(content: Array, starts: Array, ends: Array, names: Any) -> None:
    """Narrows the span of each host to its domain. `names` has every suffix of every rule."""
    for host in range(len(starts)):
        if ends[host] > starts[host] and content[ends[host] - 1] == _DOT:
            ends[host] -= 1
        starts[host] = _domain_start(content, starts[host], ends[host], names)
