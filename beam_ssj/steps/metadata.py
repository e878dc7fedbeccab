"""Metadata on collections, which later transforms read while the pipeline is being built.

It is for what cannot be an argument, because a user may put any step between two transforms.
docs/developers/steps.md lists the four kinds.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import apache_beam as beam

T = TypeVar("T")

_ATTRIBUTE = "_beam_ssj_metadata"


class Upstream(NamedTuple):
    """What a writer must know of the steps before it."""

    files: Sequence[Any] = ()  # the Location of each input, which no output may replace
    skipped: Sequence[beam.PCollection] = ()  # the SkippedRecord rows that readers left out
    checks: Sequence[beam.PCollection] = ()  # branches that must end well before a commit
    texts: Sequence[beam.PCollection] = ()  # users' rows as packed documents, with any edits


def upstream_of(*collections: beam.PCollection) -> Upstream:
    """Gathers it from everything that the collections were made from."""
    found = all_metadata(list(collections), Upstream)
    return Upstream(
        *([item for part in field for item in part] for field in zip(*found, strict=True))
    )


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
