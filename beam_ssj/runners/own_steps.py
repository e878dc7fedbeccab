"""Tells our own steps from the user's, which run on workers only if the user asks for that.

A user's code may load a large model, or use a library whose threads do not survive a fork. So may
Beam's readers and writers, which therefore count as the user's.
"""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import accumulate
from types import ModuleType
from typing import Any

import apache_beam as beam
from apache_beam.pipeline import PipelineVisitor

_KNOWN = {
    *("beam_ssj", "numpy", "pyarrow", *sys.stdlib_module_names),
    *(f"apache_beam.{each}" for each in ("coders", "pvalue", "transforms", "typehints", "utils")),
}
_NOT_ENTERED = type, ModuleType, beam.Pipeline, beam.PCollection, logging.Logger


class OwnSteps(PipelineVisitor):
    def __init__(self, pipeline: beam.Pipeline) -> None:
        self._transforms: dict[str, Any] = {}
        pipeline.visit(self)

    def enter_composite_transform(self, node: Any) -> None:
        self.visit_transform(node)

    def visit_transform(self, node: Any) -> None:
        if isinstance(node.transform, beam.ParDo | beam.CombinePerKey | beam.CombineValues):
            self._transforms[node.full_label] = node.transform

    def include(self, steps: Iterable[str]) -> bool:
        """Says whether the steps call no code but ours. A runner may extend their names."""
        labels = {label for step in steps for label in _beginnings(step, "/")}
        found = (self._transforms[label] for label in labels & self._transforms.keys())
        modules = set(_modules_of_code([(each.fn, each.args, each.kwargs) for each in found]))
        return not any(_KNOWN.isdisjoint(_beginnings(module, ".")) for module in modules)


def _beginnings(name: str, separator: str) -> Iterator[str]:
    return accumulate(name.split(separator), lambda head, part: head + separator + part)


def _modules_of_code(root: object) -> Iterator[str]:
    """Yields the module of each function that can be reached, such as a user's verifier."""
    waiting: list[Any] = [root]
    seen = set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, _NOT_ENTERED):
            continue
        seen.add(id(value))
        if callable(value) or isinstance(value, beam.DoFn | beam.CombineFn):
            yield getattr(value, "__module__", None) or type(value).__module__
        if hasattr(type(value), "__globals__"):  # They would lead to the whole program.
            waiting += value.__closure__, value.__defaults__
        else:
            waiting += gc.get_referents(value)
