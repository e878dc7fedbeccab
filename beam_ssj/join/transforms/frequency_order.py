"""FrequencyOrder: each set's distinct tokens, rarest first."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import require_positive
from beam_ssj.io.formats.word_lists import read_frequencies
from beam_ssj.io.storage.files import Location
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
from beam_ssj.native.arrays import narrowed
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import OrderedSet
from beam_ssj.steps.batches import to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.inputs import Collections, Sides, collections_of, sides_of
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, map_groups
from beam_ssj.steps.transform import Transform, with_side_outputs
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import SetOrigin, tokenizers_of, unique_tokens

Frequencies = Mapping[str, int] | str | os.PathLike[str]


_BYTES_PER_TOKEN = 32


class Counting(NamedTuple):
    """Where the counts of an order come from."""

    frequencies: Mapping[str, int] | Location | None
    limit: int
    num_shards: int | None

    @classmethod
    def checked(cls, given: Frequencies | None, limit: int, num_shards: int | None) -> Self:
        require_positive("max_vocabulary", limit)
        require_positive("num_shards", num_shards)
        return cls(
            Location.of(given) if isinstance(given, str | os.PathLike) else given, limit, num_shards
        )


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
        self._counting = Counting.checked(frequencies, max_vocabulary, num_shards)

    def expand(self, sets: Collections) -> Collections:
        sides, rows, ordering = sides_of(sets, "FrequencyOrder"), {}, object()
        ordered = ordered_sets(unique_tokens(sides), self._counting, keep_words=True)
        for name, side in ordered.items():
            origin = SetOrigin(tokenizers_of(sides[name]), ordering)
            rows[name] = attach(side | f"Unpack{name}" >> to_rows(OrderedSet, Sets), origin)
        return collections_of(rows)


def ordered_sets(tokens: Sides, counting: Counting, keep_words: bool) -> Sides:
    """Turns packed Tokens into packed Sets, each with its rarest tokens first."""
    frequencies, limit, num_shards = counting
    encoded, counts = {}, {}
    for name, side in tokens.items():
        step = map_batches(encode, keep_words, frequencies is None, threads=True)
        encoded[name], counts[name] = with_side_outputs(
            side, f"Encode{name}", step, sets=Packed, counts=Packed
        )
    if frequencies is None:
        partitions = partitions_for(
            "Counts", *counts.values(), weigh=_weight, num_shards=num_shards
        )
        cut = [Cut(each, _cut_counts, partitions) for each in counts.values()]
        table = map_groups(cut, "AddCounts", _repeated, limit, partitions, threads=True)
    else:
        table = run_once(
            next(iter(tokens.values())).pipeline, "LoadCounts", _supplied_counts, frequencies, limit
        )
        if isinstance(frequencies, Location):
            attach(table, Upstream([frequencies]))
    order = SideInput(table, lambda parts: TokenOrder(list(parts), limit))
    return {
        name: side | f"Sort{name}" >> map_batches(_sort, order, threads=True)
        for name, side in encoded.items()
    }


def encode(tokens: Tokens, keep_words: bool = False, with_counts: bool = False) -> Iterator[Any]:
    sets, occurrences = Sets.encode(tokens, keep_words)
    yield sets
    if with_counts:
        yield TaggedOutput("counts", Counts(sets.hashes, narrowed(occurrences)))


def _weight(counts: Counts) -> int:
    """Weighs by occurrences, since the number of distinct tokens depends on the batches."""
    return _BYTES_PER_TOKEN * int(counts.counts.sum())


def _cut_counts(parts: list[Counts], partitions: int) -> Iterator[tuple[int, Counts]]:
    return partition_counts(add_counts(parts), partitions)


def _repeated(parts: list[Counts], limit: int, partitions: int) -> Iterator[Counts]:
    yield repeated_tokens(add_counts(parts), limit, partitions)


def _sort(sets: Sets, order: TokenOrder) -> Iterator[Any]:
    ordered, unranked = order.sort(sets)
    count("unranked_tokens", unranked)
    yield ordered


def _supplied_counts(given: Any, limit: int) -> Iterator[Counts]:
    if isinstance(given, Location):
        tables = read_frequencies(given)
    else:
        tables = iter([(pa.array(given.keys(), pa.string()), np.array([*given.values()], int))])
    totals = add_counts(Counts(hash_strings(words), counts) for words, counts in tables)
    yield commonest(totals, limit)
