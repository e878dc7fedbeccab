"""Reading `group_by`: rows are compared only if they have the same group key."""

import datetime
import enum
import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from beam_ssj.errors import InputError
from beam_ssj.fields.access import Field, has_field
from beam_ssj.fields.field_text import ABSENT, LISTS, nested_value

GroupBy: TypeAlias = Field | Iterable[Field] | None


@dataclass(frozen=True)
class Groups:
    """The fields and functions that rows must agree in. With none, all rows are one group."""

    fields: tuple[Field, ...] = ()

    @classmethod
    def of(cls, group_by: GroupBy) -> Self:
        if group_by is None:
            return cls()
        fields = tuple(group_by) if isinstance(group_by, list | tuple) else (group_by,)
        if not all(callable(each) or (isinstance(each, str) and each) for each in fields):
            raise InputError(
                "group_by must be a field's name, a function or a list of these, "
                f"not {group_by!r:.80}"
            )
        return cls(fields)

    def key(self, row: Any) -> str:
        """Gives a string that is the same on every worker for rows of the same group."""
        if not self.fields:
            return ""
        return json.dumps(
            [_canonical(value) for field in self.fields for value in _values(row, field)]
        )


def _values(row: Any, field: Field) -> list[Any]:
    """As in `text`, names may have commas between them and dots inside."""
    if callable(field):
        return [field(row)]
    values = []
    for name in [field] if has_field(row, field) else field.split(","):
        if (value := nested_value(row, name)) is ABSENT:
            raise InputError(f"no field {name!r}, which group_by names, in the row {row!r:.80}")
        values.append(value)
    return values


def _canonical(value: Any) -> Any:
    """Spells a value as text, so that 7, 7.0 and "7" agree whichever format they came from."""
    if isinstance(value, enum.Enum):
        return _canonical(value.value)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Real | Decimal):
        return _number(Decimal(str(value)))
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.astimezone(datetime.UTC).isoformat()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, uuid.UUID | np.datetime64):
        return str(value)
    if hasattr(value, "to_utc_datetime"):  # Beam's Timestamp
        return _canonical(value.to_utc_datetime(has_tz=True))
    if isinstance(value, LISTS):
        return list(map(_canonical, value))
    if isinstance(value, set | frozenset | Mapping):
        items = value.items() if isinstance(value, Mapping) else value
        return sorted(map(_canonical, items), key=json.dumps)
    raise InputError(
        f"group_by needs strings, numbers, dates or lists of them, not {type(value).__name__}"
    )


def _number(value: Decimal) -> str | None:
    if value.is_nan():  # pandas has this for a missing value
        return None
    spelled = f"{value:f}" if value else "0"
    return spelled.rstrip("0").rstrip(".") if "." in spelled else spelled
