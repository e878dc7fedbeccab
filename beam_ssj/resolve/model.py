"""The weights that turn a pair's levels of agreement into a probability, and their JSON form."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.native.arrays import Array
from beam_ssj.resolve.comparison import RECORD_STEPS, Level
from beam_ssj.resolve.guess import first_guess
from beam_ssj.resolve.tables import arrays, as_matrix

RECORD_LEVELS = [f"below {RECORD_STEPS[0]}", *(f"from {least}" for least in RECORD_STEPS)]

_FORMAT, _VERSION = "beam_ssj.resolve", 1
_LEVELS = [level.words for level in Level][1:]
_OF_COPIES = 0.99


class _Header(msgspec.Struct):
    format: str
    version: int


class _StoredColumn(msgspec.Struct, forbid_unknown_fields=True):
    importance: float
    weights: dict[str, float]


class _Stored(_Header, forbid_unknown_fields=True):
    prior: float
    prior_across_tables: float
    first_guess: float
    whole_record: dict[str, float]
    columns: dict[str, _StoredColumn]


def logistic(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))


@dataclass(frozen=True)
class Model:
    """A Fellegi-Sunter model. A pair's log odds are the sum of its `terms`."""

    columns: list[str]
    weights: Array  # by column and level; the last row is for the whole record
    importance: Array  # of each column in the first guess
    prior: float
    prior_across_tables: float
    first_guess: float  # how much that counts

    def terms(self, compared: pa.Table) -> Array:
        """Gives each pair's weights: of each column, the whole record, the guess and the prior."""
        guess, is_across = first_guess(compared, self.importance), compared["is_across"].to_numpy()
        weights = self.weights[np.arange(len(self.weights)), as_matrix(compared["levels"])]
        priors = np.where(is_across, self.prior_across_tables, self.prior)
        return np.column_stack([weights, self.first_guess * guess, priors])

    def probabilities(self, compared: pa.Table) -> Array:
        """Records that are the same in every column match, whatever was learnt of the others."""
        is_copy, is_full = arrays(compared, "is_copy", "is_full")
        probabilities = logistic(self.terms(compared).sum(axis=1))
        return np.round(np.maximum(probabilities, _OF_COPIES * (is_copy & is_full)), 4)

    def to_json(self) -> str:
        def named(levels: list[str], weights: Array) -> dict[str, float]:
            pairs = zip(levels, weights[1:].tolist(), strict=False)
            return {level: weight for level, weight in pairs if weight}

        stored = _Stored(
            _FORMAT,
            _VERSION,
            self.prior,
            self.prior_across_tables,
            self.first_guess,
            named(RECORD_LEVELS, self.weights[-1]),
            {
                name: _StoredColumn(float(self.importance[at]), named(_LEVELS, self.weights[at]))
                for at, name in enumerate(self.columns)
            },
        )
        return msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n"

    @classmethod
    def from_json(cls, text: str, name: str) -> Self:
        """Reads a model, which a message calls `name`. A level that is left out weighs 0."""
        try:
            header = msgspec.json.decode(text, type=_Header)
            if header != _Header(_FORMAT, _VERSION):
                raise ValueError(f"it is {header.format!r:.40} in version {header.version}")
            stored = msgspec.json.decode(text, type=_Stored)
            columns = sorted(stored.columns)
            rows = [_row(_LEVELS, stored.columns[column].weights) for column in columns]
            weights = np.array([*rows, _row(RECORD_LEVELS, stored.whole_record)])
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"{name}: not a model of version {_VERSION}: {error}") from None
        importance = np.array([stored.columns[column].importance for column in columns])
        priors = stored.prior, stored.prior_across_tables
        return cls(columns, weights, importance, *priors, stored.first_guess)


def _row(levels: list[str], weights: dict[str, float]) -> Array:
    row = np.zeros(len(Level))
    for level, weight in weights.items():
        if level not in levels:
            raise ValueError(f"{level!r:.40} is no level of agreement")
        row[1 + levels.index(level)] = weight
    return row
