"""FrequencyOrder: each set's distinct tokens, rarest first."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.errors import require_positive
from beam_ssj.io.formats.word_lists import read_frequencies
from beam_ssj.io.storage.files import Location, Source
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.order import (
    MAX_VOCABULARY,
    Counts,
    TokenOrder,
    add_counts,
    commonest,
    partition_counts,
    repeated_tokens,
)
from beam_ssj.join.sets import Sets
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import OrderedSet
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import packed_tokens
from beam_ssj.wiring.batches import Unpack
from beam_ssj.wiring.counters import Count
from beam_ssj.wiring.inputs import Collections, Sides, collections_of, sides_of
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import InThreads, Keyed, Packed, with_side_outputs
from beam_ssj.wiring.shuffle import flat_map, merged, partition_count
from beam_ssj.wiring.threaded import groups_in_threads
from beam_ssj.wiring.transform import Transform

Frequencies = Mapping[str, int] | str | os.PathLike[str]


class Ordering:
    """A note on the sets that one application of FrequencyOrder ordered."""


class FrequencyOrder(Transform):
    """Turns `TokenSet` into `OrderedSet`: rarest token first, ties by the token.

    Apply it to `{"left": ..., "right": ...}` to give two collections one order.

    Args:
        frequencies: counts to use instead of counting, or the path of a file of them.
        max_vocabulary: the most tokens whose counts a worker holds. Others sort first.
        num_shards: the least number of parts in which tokens are counted.
    """

    def __init__(
        self,
        frequencies: Frequencies | None = None,
        *,
        max_vocabulary: int = MAX_VOCABULARY,
        num_shards: int | None = None,
    ) -> None:
        super().__init__()
        require_positive("max_vocabulary", max_vocabulary)
        require_positive("num_shards", num_shards)
        is_path = isinstance(frequencies, str | os.PathLike)
        self._frequencies: Any = Location.of(frequencies) if is_path else frequencies
        self._limit, self._num_shards = max_vocabulary, num_shards

    def expand(self, sets: Collections) -> Collections:
        ordered = self._order(packed_tokens(sides_of(sets, "FrequencyOrder")), keep_words=True)
        ordering = Ordering()
        rows = {
            name: annotate(side | f"Unpack{name}" >> beam.ParDo(Unpack(OrderedSet, Sets)), ordering)
            for name, side in ordered.items()
        }
        return collections_of(rows)

    def _order(self, tokens: Sides, keep_words: bool) -> Sides:
        """From packed Tokens or Hashed to packed, ordered Sets."""
        pipeline = next(iter(tokens.values())).pipeline
        counting = self._frequencies is None
        partitions = partition_count(pipeline, self._num_shards) if counting else 0
        encoded, counts = {}, []
        for name, side in tokens.items():
            encode = beam.ParDo(EncodeFn(keep_words, partitions))
            encoded[name], part = with_side_outputs(
                side, f"Encode{name}", encode, sets=Packed, counts=Keyed
            )
            counts.append(part)
        limit = self._limit
        if counting:
            table = groups_in_threads(
                merged(counts, "BothCounts"),
                "AddCounts",
                lambda parts: [repeated_tokens(add_counts(parts), limit, partitions)],
            )
        else:
            load = flat_map(_supplied_counts, self._frequencies, limit)
            table = pipeline | "Once" >> beam.Impulse() | "LoadCounts" >> load
            if isinstance(self._frequencies, Location):
                annotate(table, Source([self._frequencies]))
        return {
            name: side
            | f"Sort{name}" >> beam.ParDo(_SortFn(limit), AsIter(table)).with_output_types(Packed)
            for name, side in encoded.items()
        }


def _supplied_counts(_impulse: bytes, given: Any, limit: int) -> Iterator[Counts]:
    if isinstance(given, Location):
        tables = read_frequencies(given)
    else:
        tables = iter([(pa.array(given.keys(), pa.string()), np.array([*given.values()], int))])
    totals = add_counts(Counts(hash_strings(words), counts) for words, counts in tables)
    yield commonest(totals, limit)


class EncodeFn(InThreads):
    """From Tokens to Sets and, given partitions, the batch's token counts."""

    def __init__(self, keep_words: bool = False, partitions: int = 0) -> None:
        self._keep_words, self._partitions = keep_words, partitions

    def work(self, tokens: Tokens | Hashed) -> Iterator[Any]:
        sets, occurrences = Sets.encode(tokens, self._keep_words)
        yield sets
        if self._partitions:
            for part in partition_counts(Counts(sets.hashes, occurrences), self._partitions):
                yield TaggedOutput("counts", part)


class _SortFn(InThreads):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    def prepare(self, table: Iterable[Counts]) -> None:
        self._order = TokenOrder(list(table), self._limit)

    def work(self, sets: Sets) -> Iterator[Any]:
        ordered, unranked = self._order.sort(sets)
        yield Count("unranked_tokens", unranked)
        yield ordered
