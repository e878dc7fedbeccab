"""Metadata on collections, which later transforms read while the pipeline is being built.

It lets a transform take a faster way, refuse a composition that goes wrong, or wait for a check.
It never changes a result. docs/developers/steps.md lists the kinds.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

import apache_beam as beam

T = TypeVar("T")

_ATTRIBUTE = "_beam_ssj_metadata"


def attach(collection: beam.PCollection, *metadata: object) -> beam.PCollection:
    vars(collection).setdefault(_ATTRIBUTE, []).extend(metadata)
    return collection


def metadata_of(collection: beam.PCollection, kind: type[T]) -> list[T]:
    return [each for each in vars(collection).get(_ATTRIBUTE, ()) if isinstance(each, kind)]


def nearest_metadata(collection: beam.PCollection, kind: type[T]) -> list[T]:
    """Gives the first of a kind on each path of main inputs that leads to the collection."""
    return list(_walk(collection, kind, set(), exhaustive=False))


def all_metadata(collections: list[beam.PCollection], kind: type[T]) -> list[T]:
    """Gives that of a kind on everything that the collections were made from."""
    seen: set[int] = set()
    found = (item for each in collections for item in _walk(each, kind, seen, exhaustive=True))
    return list({id(item): item for item in found}.values())


def _walk(collection: Any, kind: type[T], seen: set[int], exhaustive: bool) -> Iterator[T]:
    if id(collection) in seen:
        return
    seen.add(id(collection))
    own = metadata_of(collection, kind)
    yield from own
    producer = collection.producer
    if producer is None or (own and not exhaustive):
        return
    side_inputs = [side.pvalue for side in producer.side_inputs] if exhaustive else []
    for source in (*producer.inputs, *side_inputs):
        yield from _walk(source, kind, seen, exhaustive)
