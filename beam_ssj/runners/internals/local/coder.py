"""The coder that puts packed values in the store, and hands Beam a short handle for each.

Beam's runner keeps every shuffle in memory. A coder cannot tell which collection it encodes, so
each collection gets its own coder in the pipeline's graph.
"""

from typing import Any

import apache_beam as beam
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.pipeline_context import PipelineContext

from beam_ssj.native.packing import pack_apart, unpack, unpack_apart
from beam_ssj.runners.store import open_stores
from beam_ssj.steps.counters import observe
from beam_ssj.steps.packed import Lazy, PackedCoder

_URN = "beam_ssj:coder:stored:v1"
_INLINE, _STORED, _LAZY = b"i", b"s", b"l"
_LARGEST_INLINE = 512


class _StoredCoder(PackedCoder):
    def __init__(self, store: str, collection: int) -> None:
        self._store, self._collection = store, collection

    def encode(self, value: object) -> bytes:
        if isinstance(value, Lazy):
            return _LAZY + self.encode(value.get())
        store = open_stores[self._store]
        if self._collection not in store.collections:  # the remainder of a split element
            return _INLINE + super().encode(value)
        # A Flatten is a stage that only hands values on. They need not be packed again.
        last, parts = store.last_read
        if is_fresh := value is not last or not parts:
            parts = pack_apart(value)
        observe("shuffled_bytes", sum(part.nbytes for part in parts))
        if len(parts) == 1 and parts[0].nbytes <= _LARGEST_INLINE:
            return _INLINE + bytes(parts[0])
        return _STORED + store.put(self._collection, parts, is_fresh)

    def decode(self, encoded: bytes, again: bool = False) -> Any:
        if encoded.startswith(_LAZY):
            return Lazy(lambda: self.decode(encoded[1:], again=True))
        if encoded.startswith(_INLINE):
            return unpack(encoded[1:])
        store = open_stores[self._store]
        parts = store.get(encoded[1:], again)
        value = unpack_apart(parts)
        store.last_read = value, parts
        return value


@beam.coders.Coder.register_urn(_URN, bytes)
def _from_description(payload: bytes, _components: Any, _context: Any) -> _StoredCoder:
    store, collection = payload.decode().split()
    return _StoredCoder(store, int(collection))


def use_store(components: Any, store: str) -> None:
    """Numbers the collections, and replaces each one's packed coders by coders for the store."""
    coders = components.coders
    packed = PackedCoder().to_runner_api(PipelineContext()).spec

    def for_collection(name: str, collection: int) -> str:
        coder = coders[name]
        inner = [for_collection(each, collection) for each in coder.component_coder_ids]
        spec = coder.spec
        if spec == packed:
            spec = beam_runner_api_pb2.FunctionSpec(
                urn=_URN, payload=f"{store} {collection}".encode()
            )
        elif inner == list(coder.component_coder_ids):
            return name
        stored = beam_runner_api_pb2.Coder(spec=spec, component_coder_ids=inner)
        coders[f"{name}_collection{collection}"].CopyFrom(stored)
        return f"{name}_collection{collection}"

    for number, collection in enumerate(components.pcollections.values()):
        collection.coder_id = for_collection(collection.coder_id, number)


def collections_of(components: Any, coder_name: str) -> set[int]:
    """Finds the numbers of the collections whose values this coder stores."""
    coder = components.coders[coder_name]
    if coder.spec.urn == _URN:
        return {int(coder.spec.payload.split()[1])}
    return set().union(*(collections_of(components, each) for each in coder.component_coder_ids))
