"""The exact count of every token, with its text."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from beam_ssj.join.sets import Sets
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import packed_tokens
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.inputs import Collections, sides_of
from beam_ssj.wiring.shuffle import (
    flat_map,
    for_each_group,
    merged,
    partition_count,
    partition_rows,
    whole_table,
)
from beam_ssj.wiring.transform import Transform


class TokenCount(NamedTuple):
    word: str
    occurrences: int


class CountTokens(Transform):
    def expand(self, sets: Collections) -> beam.PCollection:
        tokens = merged(list(packed_tokens(sides_of(sets, "CountTokens")).values()), "Both")
        parts = tokens | flat_map(_count, partition_count(tokens.pipeline), keyed=True)
        return for_each_group(parts, "Add", _add) | beam.ParDo(Unpack(TokenCount))


def _count(tokens: Tokens, partitions: int) -> Iterator[Any]:
    sets, occurrences = Sets.encode(tokens, keep_words=True)
    table = pa.table([sets.words, occurrences], names=TokenCount._fields)
    return partition_rows(Rows(table), "word", partitions)


def _add(parts: Iterable[Rows]) -> Iterator[Rows]:
    totals = whole_table(parts).group_by("word").aggregate([("occurrences", "sum")])
    yield Rows(totals.rename_columns({"occurrences_sum": "occurrences"}))
