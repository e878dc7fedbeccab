"""The bases of our composite transforms and of their steps."""

from typing import Any

import apache_beam as beam
from apache_beam.typehints.decorators import IOTypeHints

from beam_ssj.wiring.same_on_workers import SAME_UNICODE


class Transform(beam.PTransform):
    """Checks its own input: Beam would warn about every annotation that allows two sides."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()


class Step(beam.DoFn):
    """The base of our DoFns. A worker refuses to load one if its Unicode tables differ."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_same_unicode": SAME_UNICODE}


class Outputs(dict[str, beam.PCollection]):
    """The collections of a transform that gives several: `result["errors"]` or `result.errors`."""

    def __getattr__(self, name: str) -> beam.PCollection:
        if name not in self:
            raise AttributeError(name)
        return self[name]
