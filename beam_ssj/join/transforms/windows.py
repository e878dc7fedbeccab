"""Joining token sets window by window."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_ssj.ids import require_distinct
from beam_ssj.join.measures import Similarity
from beam_ssj.join.one_task import one_task, pairs_of
from beam_ssj.rows import SimilarPair, TokenSet
from beam_ssj.steps.batches import Rows, to_single_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.inputs import Sides, as_token_set
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.windows import by_window
from beam_ssj.text.tokens import Tokens, salt_of
from beam_ssj.text.transforms import require_sets


def tokens_by_window(sets: Sides) -> beam.PCollection:
    """Gives a list with the Tokens of each side, for each group of each window."""
    require_sets(sets)
    keyed = {name: side | f"ByGroup{name}" >> beam.Map(_by_group) for name, side in sets.items()}
    return by_window(keyed) | "AsTokens" >> map_batches(_as_tokens)


def pairs_by_window(
    sets: Sides, similarity: Similarity, top_k: int | None, exclusive: bool
) -> beam.PCollection:
    """Gives SimilarPair rows."""
    pairs = tokens_by_window(sets) | "Join" >> map_batches(_pairs, similarity, top_k, exclusive)
    return pairs | "Unpack" >> to_single_rows(SimilarPair)


def _by_group(row: Any) -> Any:
    identifier, tokens = as_token_set(row)
    return str(salt_of(tokens)), (identifier, tuple(tokens))


def _as_tokens(sides: dict[str, list[Any]]) -> Iterator[list[Tokens]]:
    """A set that a stream has delivered twice counts once."""
    batches = [
        Tokens.from_rows([TokenSet(*row) for row in sorted(set(rows))]) for rows in sides.values()
    ]
    for tokens in batches:
        require_distinct(tokens.ids)
    yield batches


def _pairs(
    sides: list[Tokens], similarity: Similarity, top_k: int | None, exclusive: bool
) -> Iterator[Rows]:
    if task := one_task([[side] for side in sides], similarity, top_k=top_k):
        for pairs in pairs_of(task, similarity, len(sides) == 2, top_k, exclusive):
            count("selected_pairs" if top_k or exclusive else "pairs", len(pairs))
            yield Rows(pairs)
        count("comparisons", task.comparisons)
