"""Which document of a cluster is preferred: the rules of `keep`."""

import pickle
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.ids import id_ranks
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.rows import StoredDocument
from beam_ssj.wiring.fields import FIELD_PREFIX, value_or_none

Keep = str | Callable[[Any], Any] | Sequence[str | Callable[[Any], Any]]

_RULE = re.compile(r"first|longest|shortest|(?:max|min):.+", re.S)
_BETWEEN_RULES = re.compile(r"\s*,\s*(?=first\b|longest\b|shortest\b|max:|min:)")
_LENGTH = "length"


class Preference:
    """Each rule breaks the ties of those before it. The last word has the place, then the id."""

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
        """What `ranks` needs besides the id."""
        return {
            "place": pa.int64(),
            **({_LENGTH: pa.int64()} if self.needs_length else {}),
            **{FIELD_PREFIX + name: pa.large_string() for name in self.fields},
            **{f"key {number}": pa.large_binary() for number in range(len(self.functions))},
        }

    def values(self, row: Any, text: str) -> list[Any]:
        """Those columns for a row of the user's."""
        values: list[Any] = [row.place if isinstance(row, StoredDocument) else 0]
        if self.needs_length:
            values.append(len(text))
        for name in self.fields:
            value = value_or_none(row, name)
            values.append(None if value is None else str(value))
        for function in self.functions:
            values.append(pickle.dumps(function(row)))
        return values

    def facts(self, documents: pa.Table) -> pa.Table:
        """The id and those columns, of a batch from a reader or from `values`."""
        if self.needs_length and _LENGTH not in documents.column_names:
            documents = documents.append_column(_LENGTH, pc.utf8_length(documents["text"]))
        return documents.select(["id", *self.columns])

    def ranks(self, facts: pa.Table) -> Array:
        """Each row's turn, from 0 for the most preferred."""
        keys = [
            *(self._key(rule, facts) for rule in self.rules),
            facts["place"].to_numpy(),
            id_ranks(facts["id"]),
        ]
        return np.argsort(np.lexsort(keys[::-1]))

    def _key(self, rule: Any, facts: pa.Table) -> Array:
        if callable(rule):
            pickled = facts[f"key {self.functions.index(rule)}"].to_pylist()
            return best_first(list(map(pickle.loads, pickled)), largest=True)
        if rule == "first":
            return np.asarray(facts["place"])
        if rule in ("longest", "shortest"):
            return np.asarray(facts[_LENGTH]) * (-1 if rule == "longest" else 1)
        encoded = single_chunk(facts[FIELD_PREFIX + rule[4:]]).fill_null("").dictionary_encode()
        codes, values = np.asarray(encoded.indices), []
        for code, text in enumerate(encoded.dictionary.to_pylist()):
            try:
                values.append(_number_or_date(text.strip()))
            except ValueError:
                document = facts["id"][int(np.argmax(codes == code))].as_py()
                raise InputError(
                    f"the {rule[4:]} of document {document!r} "
                    f"is {text!r:.60}, which is neither a number nor a date such as 2024-01-31"
                ) from None
        return best_first(values, largest=rule.startswith("max"))[codes]


def best_first(values: list[Any], largest: bool) -> Array:
    """Integers that are equal where the values are. None and NaN come last either way."""
    present = [row for row, value in enumerate(values) if value is not None and value == value]
    try:
        present.sort(key=values.__getitem__, reverse=largest)
    except TypeError as error:
        raise InputError(f"the keys of keep cannot be compared: {error}") from None
    ranks = np.full(len(values), len(values))
    for rank, (_, rows) in enumerate(groupby(present, values.__getitem__)):
        ranks[list(rows)] = rank
    return ranks


def _number_or_date(text: str) -> Decimal | None:
    try:
        number = Decimal(text or "NaN")
        return None if number.is_nan() else number
    except InvalidOperation:
        moment = datetime.fromisoformat(text)
        return Decimal(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
