"""Judging the pairs of a join by another similarity, for which they are the candidates."""

from collections.abc import Callable, Iterator

import apache_beam as beam
import pyarrow as pa

from beam_ssj.join.transforms.attach_texts import attach_texts
from beam_ssj.rows import READY_TOKEN, SimilarPair, ready_text
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.lookup import DocumentLookup
from beam_ssj.steps.mapping import map_batches
from beam_ssj.text.tokens import Tokens

Verifier = Callable[[list[str], list[str]], float | None]


def verified(pairs: beam.PCollection, tokens: Sides, verifier: Verifier) -> beam.PCollection:
    """Takes packed SimilarPair rows, and the packed Tokens that they were found in."""
    lookups = [
        DocumentLookup(side | f"Spell{name}" >> map_batches(_spelled), are_from_files=False)
        for name, side in tokens.items()
    ]
    return attach_texts(pairs, *lookups) | "Verify" >> map_batches(_accepted, verifier)


def _spelled(tokens: Tokens) -> Iterator[DocumentBatch]:
    texts = pa.array([ready_text(row.tokens) for row in tokens.rows()], pa.large_string())
    yield DocumentBatch(pa.table({"id": tokens.ids, "text": texts}))


def _accepted(pairs: Rows, verifier: Verifier) -> Iterator[Rows]:
    lefts, rights = (
        [text.split(READY_TOKEN)[1:] for text in pairs.table[name].to_pylist()]
        for name in ("left_text", "right_text")
    )
    scores = pa.array(list(map(verifier, lefts, rights)), pa.float64())
    count("rejected_pairs", scores.null_count)
    table = pairs.select(SimilarPair._fields).drop_columns("similarity")
    yield Rows(table.add_column(2, "similarity", scores).filter(scores.is_valid()))
