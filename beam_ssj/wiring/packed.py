"""Opaque elements of a few MB each, and the steps that work on them in threads."""

from abc import ABC
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.window import GlobalWindows
from apache_beam.typehints.decorators import IOTypeHints

from beam_ssj.native.packing import pack, unpack
from beam_ssj.native.threads import Backlog
from beam_ssj.wiring.cores import share_cores_with_siblings
from beam_ssj.wiring.counters import Count, observe
from beam_ssj.wiring.remarks import Remark, remark
from beam_ssj.wiring.transform import Step

share_cores_with_siblings()


class Packed(ABC):  # noqa: B024
    """The element type of any value that is pickled only if it has to leave its worker."""

    @classmethod
    def __subclasshook__(cls, _other: type) -> bool:
        return True


Keyed = beam.typehints.KV[int, Packed]


class PackedCoder(beam.coders.Coder):
    def encode(self, value: object) -> bytes:
        packed = pack(value)
        observe("shuffled_bytes", len(packed))
        return packed

    def decode(self, encoded: bytes) -> Any:
        return unpack(encoded)

    def estimate_size(self, value: object) -> int:
        # Beam samples sizes between fused steps too, by default through a full encoding.
        return int(getattr(value, "nbytes", 0))

    def to_type_hint(self) -> type:
        return Packed


beam.coders.registry.register_coder(Packed, PackedCoder)


class PackedFn(Step):
    """A step whose annotations are for people: Beam's type check cannot see into Packed."""

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty()

    def infer_output_type(self, _input_type: Any) -> Any:
        return Any  # whoever applies it names the type, and Beam's guessing is slow


class InThreads(PackedFn):
    """Runs `work` on several elements at once. For the global window only.

    `work` may yield elements, tagged outputs, Counts and Remarks.
    """

    def work(self, element: Any) -> Iterable[Any]:
        raise NotImplementedError

    def start_bundle(self) -> None:
        self._backlog: Backlog[list[Any]] = Backlog()

    def process(self, element: Any) -> Any:
        yield from _outputs(self._backlog.submit(lambda: list(self.work(element))))

    def finish_bundle(self) -> Any:
        for output in _outputs(self._backlog.drain()):
            yield at_bundle_end(output)


def at_bundle_end(output: Any) -> Any:
    if isinstance(output, TaggedOutput):
        return TaggedOutput(output.tag, GlobalWindows.windowed_value(output.value))
    return GlobalWindows.windowed_value(output)


def _outputs(results: Iterable[list[Any]]) -> Iterator[Any]:
    for result in results:
        for output in result:
            if isinstance(output, Count):
                output.record()
            elif isinstance(output, Remark):
                remark(*output)
            else:
                yield output


def with_side_outputs(
    source: beam.PCollection, label: str, step: beam.ParDo, **element_types: Any
) -> list[beam.PCollection]:
    """Apply a step with several outputs, the main one first, and give each its element type."""
    main, *tags = element_types
    outputs = source | label >> step.with_outputs(*tags, main=main)
    for tag, element_type in element_types.items():
        outputs[tag].element_type = element_type
    return [outputs[tag] for tag in element_types]
