"""CountTokens: the exact count of every token, with its text."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
import pyarrow as pa

from beam_ssj.join.sets import Sets
from beam_ssj.rows import TokenCount
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Tokenize, packed_tokens
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.inputs import Collections, sides_of
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shuffle import merged, whole_table
from beam_ssj.wiring.threaded import groups_in_threads, in_threads
from beam_ssj.wiring.transform import Transform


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
        counts = merged(list(packed_tokens(sides).values()), "Both") | "Count" >> in_threads(_count)
        parts = counts | "ByWord" >> by_text("word", partitions_for("Words", counts))
        return groups_in_threads(parts, "Add", _add) | beam.ParDo(Unpack(TokenCount))


def _count(tokens: Tokens) -> Iterator[Rows]:
    sets, occurrences = Sets.encode(tokens, keep_words=True)
    yield Rows(pa.table([sets.words, occurrences], names=TokenCount._fields))


def _add(parts: Iterable[Rows]) -> Iterator[Rows]:
    totals = whole_table(parts).group_by("word").aggregate([("occurrences", "sum")])
    yield Rows(totals.rename_columns({"occurrences_sum": "occurrences"}))
