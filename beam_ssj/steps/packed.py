"""Packed values: opaque elements of a few MB, which are pickled only if they leave their worker."""

from abc import ABC
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import apache_beam as beam

from beam_ssj.native.packing import pack, unpack
from beam_ssj.steps.counters import observe

T = TypeVar("T")


class Packed(ABC):  # noqa: B024
    """The element type of a collection of packed values, whatever their class."""

    @classmethod
    def __subclasshook__(cls, _other: type) -> bool:
        return True


Keyed = beam.typehints.KV[int, Packed]


class Lazy(Generic[T]):
    """A packed value that is unpacked each time it is asked for.

    Beam may decode all of a group before a step sees any of it. A group of these then takes only
    its compressed size or, in a local run, no memory.
    """

    def __init__(self, get: Callable[[], T]) -> None:
        self.get = get

    @classmethod
    def of(cls, value: T) -> "Lazy[T]":
        return cls(lambda: value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _still_packed, (pack(self.get()),)


def _still_packed(packed: bytes) -> Lazy[Any]:
    return Lazy(lambda: unpack(packed))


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
