"""Reading a field of any kind of row."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from beam_ssj.errors import InputError
from beam_ssj.fields.marked_text import changed_value
from beam_ssj.rows import StoredDocument

Field: TypeAlias = str | Callable[[Any], Any]

FIELD_PREFIX = "field "  # of the column of a further field in a batch


def find_field(names: Sequence[str], wanted: str) -> int | None:
    """Finds a name, whatever its letter case and the spaces around it. -1 means several."""
    for spelling in str, lambda name: name.strip().casefold():
        found = [index for index, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if found:
            return found[0] if len(found) == 1 else -1
    return None


def field_steps(names: Sequence[str], dotted: str) -> Iterator[tuple[int, str | None]]:
    """Gives each field that a dotted name may begin with, longest first, and the name's rest."""
    first, rest = dotted, None
    while first:
        if (index := find_field(names, first)) is not None and index >= 0:
            yield index, rest
        first = first.rpartition(".")[0]
        rest = dotted[len(first) + 1 :]


def field_of(row: Any, name: str) -> Any:
    return row[name] if isinstance(row, Mapping) else getattr(row, name)


def has_field(row: Any, name: str) -> bool:
    if isinstance(row, StoredDocument) and name in row.fields:
        return True
    return name in row if isinstance(row, Mapping) else hasattr(row, name)


def value_of(row: Any, field: Field) -> Any:
    if callable(field):
        return field(row)
    if type(row) is dict and field in row:  # the usual case, at a fraction of the cost
        return row[field]
    if isinstance(row, StoredDocument) and field in row.fields:
        return row.fields[field]
    try:
        return field_of(row, field)
    except (KeyError, AttributeError):
        raise InputError(f"no field {field!r} in the row {row!r:.80}") from None


def with_field(row: Any, name: str, text: str) -> Any:
    """Copies the row with a new text in one field. The text of a list becomes a list again."""
    if not has_field(row, name):
        raise InputError(f"{name!r} is not one field of the row, so its text cannot be changed")
    old = value_of(row, name)
    try:
        value = changed_value(old, text)
    except ValueError as error:
        raise InputError(f"the field {name!r} {error}, so it cannot be changed") from None
    return with_value(row, name, value)


def with_value(row: Any, name: str, value: Any) -> Any:
    """Copies the row with another value in one field."""
    if isinstance(row, Mapping):
        return {**row, name: value}
    is_further = isinstance(row, StoredDocument) and name in row.fields
    if hasattr(row, "_replace") and not is_further:
        return row._replace(**{name: value})
    changed = copy.copy(row)
    if is_further:
        changed.fields = {**row.fields, name: value}
    else:
        object.__setattr__(changed, name, value)  # a dataclass may be frozen
    return changed


def value_or_none(row: Any, name: str) -> Any:
    if isinstance(row, StoredDocument) and name in row.fields:
        return row.fields[name]
    return row.get(name) if isinstance(row, Mapping) else getattr(row, name, None)
