"""Reading a field of any kind of row."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from beam_ssj.errors import InputError
from beam_ssj.rows import StoredDocument

Field: TypeAlias = str | Callable[[Any], Any]

FIELD_PREFIX = "field "  # of the column of a further field in a batch


def field_of(row: Any, name: str) -> Any:
    return row[name] if isinstance(row, Mapping) else getattr(row, name)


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


def with_field(row: Any, name: str, value: Any) -> Any:
    """A copy of the row with one field changed."""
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
