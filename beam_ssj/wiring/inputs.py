"""What the set transforms accept: typed rows or plain tuples, as one collection or two."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.rows import Document, OrderedSet, SimilarPair, TokenSet
from beam_ssj.wiring.shuffle import require_global_window

Collections: TypeAlias = beam.PCollection | Mapping[str, beam.PCollection]
Sides = dict[str, beam.PCollection]  # by a label for steps: "" alone, or "Left" and "Right"


def sides_of(collections: Collections, transform: str, windows: bool = False) -> Sides:
    if isinstance(collections, beam.PCollection):
        sides = {"": collections}
    elif isinstance(collections, Mapping) and set(collections) == {"left", "right"}:
        sides = {"Left": collections["left"], "Right": collections["right"]}
    else:
        raise InputError(f"{transform} takes one collection, or {{'left': ..., 'right': ...}}")
    if not windows:
        for side in sides.values():
            require_global_window(side, transform)
    return sides


def collections_of(sides: Sides) -> Collections:
    return sides[""] if "" in sides else {name.lower(): side for name, side in sides.items()}


def as_document(row: Any) -> Document:
    identifier, text = _id_and(row, "text")
    if not isinstance(text, str):
        raise InputError(f"the text of {identifier!r} must be a string, not {type(text).__name__}")
    return Document(identifier, text)


def as_token_set(row: Any) -> TokenSet:
    identifier, tokens = _id_and(row, "tokens")
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputError(
            f"the tokens of {identifier!r} must be a list, not {type(tokens).__name__}; "
            "Tokenize makes one from a text"
        )
    return TokenSet(identifier, [_as_text(token, "a token") for token in tokens])


def as_ordered_set(row: Any) -> OrderedSet:
    return OrderedSet(*as_token_set(row))


def as_pair(row: Any) -> SimilarPair:
    """Only the two ids of the pair."""
    ids = (row.left, row.right) if hasattr(row, "left") and hasattr(row, "right") else row
    if not isinstance(ids, tuple | list) or len(ids) < 2:
        raise InputError(f"expected a pair of ids, not {row!r:.80}")
    return SimilarPair(_as_text(ids[0], "an id"), _as_text(ids[1], "an id"), 0.0, 0, 0, 0)


def _id_and(row: Any, field: str) -> tuple[str, Any]:
    if hasattr(row, "id") and hasattr(row, field):
        row = row.id, getattr(row, field)
    elif isinstance(row, Mapping) and "id" in row and field in row:
        row = row["id"], row[field]
    elif not isinstance(row, tuple | list) or len(row) != 2:
        raise InputError(f"expected a row of (id, {field}), not {row!r:.80}")
    return _as_text(row[0], "an id"), row[1]


def _as_text(value: Any, what: str) -> str:
    if not isinstance(value, str | Integral):
        raise InputError(f"{what} must be a string or an integer, not {value!r:.80}")
    return str(value)
