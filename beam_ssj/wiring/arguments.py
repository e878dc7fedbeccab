"""Side inputs that a step reads once, and not again for each element."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter


class Once(NamedTuple):
    """An argument of a step: the function gets `reduce(elements)` in its place."""

    collection: beam.PCollection
    reduce: Callable[[Iterable[Any]], Any] = list


def only(elements: Iterable[Any]) -> Any:
    (element,) = elements
    return element


class Call:
    """A step's function. Its arguments reach it through Beam, as `for_beam` gives them."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.function = function
        self._reducers = {at: each.reduce for at, each in enumerate(arguments) if _is_once(each)}
        self._reduced: dict[int, Any] = {}

    def arguments(self, given: Sequence[Any]) -> list[Any]:
        if not self._reduced:
            self._reduced = {at: reduce(given[at]) for at, reduce in self._reducers.items()}
        return [self._reduced.get(at, each) for at, each in enumerate(given)]


def for_beam(arguments: Sequence[Any]) -> list[Any]:
    return [AsIter(each.collection) if _is_once(each) else each for each in arguments]


def _is_once(argument: object) -> bool:
    return isinstance(argument, Once)
