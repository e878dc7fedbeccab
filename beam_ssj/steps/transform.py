"""The bases of our composite transforms and of their steps."""

from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.decorators import IOTypeHints

from beam_ssj.steps.cores import share_cores_with_siblings
from beam_ssj.steps.same_on_workers import SAME_UNICODE

share_cores_with_siblings()


class Transform(beam.PTransform):
    """The base of our transforms. They check their own input, since Beam's hints allow no two
    sides.
    """

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()


class Step(beam.DoFn):
    """The base of our DoFns. A worker refuses to load one if its Unicode tables differ."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_same_unicode": SAME_UNICODE}


class PackedStep(Step):
    """A step whose annotations are for people: Beam's type check cannot see into Packed."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()

    def infer_output_type(self, _input_type: Any) -> Any:
        return Any  # Whoever applies it names the type, and Beam's guessing is slow.


def at_bundle_end(output: Any) -> Any:
    """Puts an output of `finish_bundle`, which has no window of its own, into the global one."""
    if isinstance(output, TaggedOutput):
        return TaggedOutput(output.tag, GlobalWindows.windowed_value(output.value))
    return GlobalWindows.windowed_value(output)


def with_side_outputs(
    source: beam.PCollection, label: str, step: beam.ParDo, **element_types: Any
) -> list[beam.PCollection]:
    """Applies a step with several outputs, the main one first, and gives each its element type."""
    main, *tags = element_types
    outputs = source | label >> step.with_outputs(*tags, main=main)
    for tag, element_type in element_types.items():
        outputs[tag].element_type = element_type
    return [outputs[tag] for tag in element_types]


class Outputs(dict[str, beam.PCollection]):
    """The collections of a transform that gives several: `result["errors"]` or `result.errors`."""

    def __getattr__(self, name: str) -> beam.PCollection:
        if name not in self:
            raise AttributeError(name)
        return self[name]
