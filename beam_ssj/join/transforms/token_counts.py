"""CountTokens: the exact count of every token, with its text."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa

from beam_ssj.join.sets import Sets
from beam_ssj.rows import TokenCount
from beam_ssj.steps.batches import Rows, to_rows, whole_table
from beam_ssj.steps.inputs import Collections, sides_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, map_groups, merged
from beam_ssj.steps.transform import Transform
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Tokenize, packed_tokens


class CountTokens(Transform):
    """Turns `TokenSet` rows into a `TokenCount(word, occurrences)` for each distinct token.

        sets | CountTokens()

    Args:
        tokenize: a `Tokenize`, to take its documents. They are not added to its counters.
    """

    def __init__(self, tokenize: Tokenize | None = None) -> None:
        super().__init__()
        self._tokenize = tokenize

    def expand(self, given: Collections) -> beam.PCollection:
        sides = sides_of(given, "CountTokens")
        if self._tokenize:
            sides = self._tokenize.sets(sides, counted=False)[0]
        counts = merged(list(packed_tokens(sides).values()), "Both") | "Count" >> map_batches(
            _count, threads=True
        )
        parts = by_column(counts, "word", partitions_for("Words", counts))
        return map_groups(parts, "Add", _add, threads=True) | to_rows(TokenCount)


def _count(tokens: Tokens) -> Iterator[Rows]:
    sets, occurrences = Sets.encode(tokens, keep_words=True)
    yield Rows(pa.table([sets.words, occurrences], names=TokenCount._fields))


def _add(parts: Iterable[Rows]) -> Iterator[Rows]:
    totals = whole_table(parts).group_by("word").aggregate([("occurrences", "sum")])
    yield Rows(totals.rename_columns({"occurrences_sum": "occurrences"}))
