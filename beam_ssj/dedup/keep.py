"""Which document of a cluster is preferred: the rules of `keep`."""

import pickle
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX, value_or_none
from beam_ssj.ids import id_ranks
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.rows import StoredDocument

Keep = str | Callable[[Any], Any] | Sequence[str | Callable[[Any], Any]]

_RULE = re.compile(r"first|longest|shortest|(?:max|min):.+", re.S)
_BETWEEN_RULES = re.compile(r"\s*,\s*(?=first\b|longest\b|shortest\b|max:|min:)")
_NUMBER = re.compile(r"|[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,9})?|nan|inf(?:inity)?)", re.I)
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d)|\.0+)?")  # pandas writes a year as 2024.0
_LENGTH = "length"


class Preference:
    """Ranks documents by the rules in turn. Remaining ties go by input order, and then by id."""

    def __init__(self, keep: Keep) -> None:
        listed = _BETWEEN_RULES.split(keep) if isinstance(keep, str) else keep
        self.rules: list[Any] = list(listed) if isinstance(listed, Sequence) else [listed]
        for rule in self.rules:
            if not (callable(rule) or (isinstance(rule, str) and _RULE.fullmatch(rule))):
                raise InputError(
                    "keep must be first, longest or max:FIELD, the opposites shortest or "
                    f"min:FIELD, or several with commas between, not {rule!r:.80}"
                )
        named = [rule for rule in self.rules if isinstance(rule, str)]
        self.fields = tuple(dict.fromkeys(rule[4:] for rule in named if ":" in rule))
        self.functions = [rule for rule in self.rules if callable(rule)]
        self.needs_length = not {"longest", "shortest"}.isdisjoint(named)

    def __str__(self) -> str:
        return ", ".join("a function" if callable(rule) else rule for rule in self.rules)

    @property
    def columns(self) -> dict[str, pa.DataType]:
        """Gives the columns that `ranks` needs besides the id."""
        return {
            "record_position": pa.int64(),
            **({_LENGTH: pa.int64()} if self.needs_length else {}),
            **{FIELD_PREFIX + name: pa.large_string() for name in self.fields},
            **{f"key {number}": pa.large_binary() for number in range(len(self.functions))},
        }

    def values(self, row: Any, text: str) -> list[Any]:
        """Gives the values of `columns` for a row of the user's."""
        values: list[Any] = [row.record_position if isinstance(row, StoredDocument) else 0]
        if self.needs_length:
            values.append(len(text))
        for name in self.fields:
            value = value_or_none(row, name)
            values.append(None if value is None else str(value))
        for function in self.functions:
            values.append(pickle.dumps(function(row)))
        return values

    def keys(self, documents: pa.Table) -> pa.Table:
        """Gives the id and those columns, of a batch from a reader or from `values`."""
        if self.needs_length and _LENGTH not in documents.column_names:
            documents = documents.append_column(_LENGTH, pc.utf8_length(documents["text"]))
        return documents.select(["id", *self.columns])

    def ranks(self, keys: pa.Table, groups: Array) -> Array:
        """Ranks the rows from 0 for the most preferred. Ranks compare only within a group."""
        by_rule = [self._ranks_by(rule, keys, groups) for rule in self.rules]
        order = np.lexsort(
            [id_ranks(keys["id"]), keys["record_position"].to_numpy(), *by_rule[::-1]]
        )
        return np.argsort(order)

    def _ranks_by(self, rule: Any, keys: pa.Table, groups: Array) -> Array:
        if callable(rule):
            pickled = keys[f"key {self.functions.index(rule)}"].to_pylist()
            return best_first(list(map(pickle.loads, pickled)), largest=True)
        if rule == "first":
            return np.asarray(keys["record_position"])
        if rule in ("longest", "shortest"):
            return np.asarray(keys[_LENGTH]) * (-1 if rule == "longest" else 1)
        return _field_ranks(keys, rule[4:], groups, largest=rule.startswith("max"))


def _field_ranks(keys: pa.Table, field: str, groups: Array, largest: bool) -> Array:
    """Ranks by a field. In a group that has a date, a number such as 2024 is a date too."""
    encoded = single_chunk(keys[FIELD_PREFIX + field]).fill_null("").dictionary_encode()
    texts = [each.strip() for each in encoded.dictionary.to_pylist()]
    codes = np.asarray(encoded.indices)
    is_date = np.array([_NUMBER.fullmatch(text) is None for text in texts], bool)[codes]
    is_dated = np.isin(groups, groups[is_date])
    # Dates are read first, so that an error names an invalid date and not a number beside it.
    readings = (2 * ~is_date + is_dated) * len(texts) + codes
    _, firsts, kinds = np.unique(readings, return_index=True, return_inverse=True)
    values = []
    for row in firsts.tolist():
        text = texts[codes[row]]
        try:
            values.append(_moment(text) if is_dated[row] else _number(text))
        except ValueError:
            cause = "neither a number nor a date" if is_date[row] else "a number beside dates"
            raise InputError(
                f"the {field} of document {keys['id'][row].as_py()!r} is {text!r:.60}, "
                f"which is {cause} such as 2024-01-31"
            ) from None
    return best_first(values, largest)[kinds]


def _is_missing(value: Any) -> bool:
    """NaN differs from itself, and the NA of pandas gives itself as the answer."""
    is_same = value == value
    return (
        value is None
        or (is_same is value and not isinstance(value, bool | np.bool_))
        or not is_same
    )


def best_first(values: list[Any], largest: bool) -> Array:
    """Ranks values, equal ones alike. None and NaN come last either way."""
    present = [row for row, value in enumerate(values) if not _is_missing(value)]
    try:
        present.sort(key=values.__getitem__, reverse=largest)
    except TypeError as error:
        raise InputError(f"the keys of keep cannot be compared: {error}") from None
    ranks = np.full(len(values), len(values))
    for rank, (_, rows) in enumerate(groupby(present, values.__getitem__)):
        ranks[list(rows)] = rank
    return ranks


def _number(text: str) -> Decimal | None:
    number = Decimal(text or "NaN")
    return None if number.is_nan() else number


def _moment(text: str) -> Decimal | None:
    """Gives seconds since 1970. A bare year or month stands for its first day."""
    if text.lower() in ("", "nan"):
        return None
    if start := _YEAR_OR_MONTH.fullmatch(text):
        text = f"{start[1]}-{start[2] or '01'}-01"
    moment = datetime.fromisoformat(text if _NUMBER.fullmatch(text) is None else _basic(text))
    return Decimal(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _basic(number: str) -> str:
    if not (day := re.fullmatch(r"(\d{8})(?:\.0+)?", number)):
        raise ValueError(number)
    return day[1]
