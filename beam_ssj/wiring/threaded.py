"""Plain functions as steps that work on several elements, or groups, at once."""

from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam

from beam_ssj.wiring.arguments import Call, for_beam
from beam_ssj.wiring.packed import InThreads, Keyed, Packed
from beam_ssj.wiring.shuffle import for_each_group


class _CallFn(InThreads):
    def __init__(self, call: Call) -> None:
        self._call = call

    def process(self, element: Any, *arguments: Any) -> Any:
        self._arguments = self._call.arguments(arguments)
        return super().process(element)

    def work(self, element: Any) -> Any:
        return self._call.function(element, *self._arguments)


def in_threads(function: Callable[..., Iterable[Any]], *arguments: Any, keyed: bool = False) -> Any:
    """`flat_map` on the thread pool. The function counts by yielding Counts."""
    step = beam.ParDo(_CallFn(Call(function, arguments)), *for_beam(arguments))
    return step.with_output_types(Keyed if keyed else Packed)


def groups_in_threads(
    elements: beam.PCollection,
    label: str,
    function: Callable[..., Any],
    *arguments: Any,
    keyed: bool = False,
) -> beam.PCollection:
    """`for_each_group` on the thread pool, for groups of which a worker can hold a few."""
    step = in_threads(function, *arguments, keyed=keyed)
    return listed_groups(elements, f"List{label}") | label >> step


def listed_groups(elements: beam.PCollection, label: str) -> beam.PCollection:
    """Each group as a list: a runner's iterable may only be read on the bundle's own thread."""
    return for_each_group(elements, label, lambda values: [list(values)])
