"""The bases of our composite transforms and of their steps."""

import apache_beam as beam
from apache_beam.typehints.decorators import IOTypeHints


class Transform(beam.PTransform):
    """Checks its own input: Beam would warn about every annotation that allows two sides."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()


class Step(beam.DoFn):
    """A DoFn with neither state nor timers."""

    def __dir__(self) -> list[str]:
        # Beam searches every listed method for those, eight times over: a tenth of a small job.
        return ["process"]


class Outputs(dict[str, beam.PCollection]):
    """The collections of a transform that gives several: `result["errors"]` or `result.errors`."""

    def __getattr__(self, name: str) -> beam.PCollection:
        if name not in self:
            raise AttributeError(name)
        return self[name]
