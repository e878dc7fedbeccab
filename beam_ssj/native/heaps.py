"""A min-heap in an array, with which a kernel keeps the largest few integers that it has seen."""

from typing import Any

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import step


@step
def offer(heap: Array, key: Any) -> None:
    """Replaces the heap's least key, if this one is larger."""
    if key <= heap[0]:
        return
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[at], at = heap[child], child
    heap[at] = key
