"""Tells our own steps from the user's, which run on workers only if the user asks for that.

A user's step may load a large model, or use a library whose threads do not survive a fork.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import apache_beam as beam
from apache_beam.pipeline import PipelineVisitor


class OwnSteps(PipelineVisitor):
    def __init__(self, pipeline: beam.Pipeline) -> None:
        self._labels: set[str] = set()
        pipeline.visit(self)

    def enter_composite_transform(self, node: Any) -> None:
        self.visit_transform(node)

    def visit_transform(self, node: Any) -> None:
        classes = type(node.transform), type(getattr(node.transform, "fn", None))
        if any(each.__module__.startswith("beam_ssj.") for each in classes):
            self._labels.add(node.full_label)

    def include(self, steps: Iterable[str]) -> bool:
        """Says whether each of the steps is ours, or lies within a transform of ours."""
        paths = (accumulate(step.split("/"), "{}/{}".format) for step in steps)
        return not any(map(self._labels.isdisjoint, paths))
