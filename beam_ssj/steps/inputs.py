"""What the set transforms accept: typed rows or plain tuples, as one collection or two."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.rows import OrderedSet, SimilarPair, TokenSet

Collections: TypeAlias = beam.PCollection | Mapping[str, beam.PCollection]
Sides = dict[str, beam.PCollection]  # by a label for steps: "" alone, or "Left" and "Right"


def require_global_window(rows: beam.PCollection, transform: str) -> None:
    if not isinstance(rows, beam.PCollection):
        raise InputError(f"{transform} takes one collection, not {type(rows).__name__}")
    if not rows.is_bounded or not rows.windowing.is_default():
        raise InputError(
            f"{transform} needs a bounded collection in the global window, "
            "not a stream or a windowed collection"
        )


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


def with_documents(given: Any, name: str, transform: str) -> tuple[beam.PCollection, Sides]:
    """Gives the collection `name` of a dict, and the documents with it: "left" and any "right"."""
    if not isinstance(given, Mapping) or set(given) - {"right"} != {name, "left"}:
        raise InputError(f"{transform} takes {{{name!r}: ..., 'left': documents}}, and any 'right'")
    for each in given.values():
        require_global_window(each, transform)
    return given[name], {side.title(): given[side] for side in ("left", "right") if side in given}


def collections_of(sides: Sides) -> Collections:
    return sides[""] if "" in sides else {name.lower(): side for name, side in sides.items()}


def as_token_set(row: Any) -> TokenSet:
    identifier, tokens = id_and(row, "tokens")
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputError(
            f"the tokens of {identifier!r} must be a list, not {type(tokens).__name__}; "
            "Tokenize makes one from a text"
        )
    return TokenSet(identifier, [as_text(token, "a token") for token in tokens])


def as_ordered_set(row: Any) -> OrderedSet:
    return OrderedSet(*as_token_set(row))


def as_pair(row: Any) -> SimilarPair:
    """Takes a SimilarPair as it is, and from any other pair the two ids and any `similarity`."""
    if isinstance(row, Mapping):
        row = beam.Row(**row)
    if all(hasattr(row, name) for name in SimilarPair._fields):
        left, right, *numbers = (getattr(row, name) for name in SimilarPair._fields)
        return SimilarPair(as_text(left, "an id"), as_text(right, "an id"), *numbers)
    ids = (row.left, row.right) if hasattr(row, "left") and hasattr(row, "right") else row
    if not isinstance(ids, tuple | list) or len(ids) < 2:
        raise InputError(f"expected a pair of ids, not {row!r:.80}")
    return SimilarPair(
        as_text(ids[0], "an id"), as_text(ids[1], "an id"), getattr(row, "similarity", 1.0), 0, 0, 0
    )


def id_and(row: Any, field: str) -> tuple[str, Any]:
    if hasattr(row, "id") and hasattr(row, field):
        row = row.id, getattr(row, field)
    elif isinstance(row, Mapping) and "id" in row and field in row:
        row = row["id"], row[field]
    elif not isinstance(row, tuple | list) or len(row) != 2:
        raise InputError(f"expected a row of (id, {field}), not {row!r:.80}")
    return as_text(row[0], "an id"), row[1]


def as_text(value: Any, what: str) -> str:
    if not isinstance(value, str) and not isinstance(value, int | Integral):
        raise InputError(f"{what} must be a string or an integer, not {value!r:.80}")
    return str(value)
