"""Kernels for a union-find forest. The smaller root wins, so no parent exceeds its child."""

from typing import Any

from numpy import uint32

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step


@step
def root_of(parents: Array, node: Any) -> Any:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@step
def connect(parents: Array, one: Any, other: Any) -> None:
    one, other = root_of(parents, uint32(one)), root_of(parents, uint32(other))
    parents[max(one, other)] = min(one, other)


@kernel
def unite(parents: Array, ones: Array, others: Array) -> None:
    for edge in range(len(ones)):
        connect(parents, ones[edge], others[edge])


@kernel
def point_at_roots(parents: Array) -> None:
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
