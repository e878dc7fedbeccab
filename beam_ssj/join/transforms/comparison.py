"""How documents are compared in a search for duplicates, whose defaults are the safe ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from beam_ssj.errors import InputError
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array
from beam_ssj.steps.counters import count
from beam_ssj.steps.own_rows import RowFields
from beam_ssj.text.transforms import Tokenize, TokenizerSettings

DEFAULT_TOKENS: dict[str, Any] = {"tokenizer": "symbols", "ngram": 5}
OF_TOKENIZE = "tokenizer", "ngram", "stopwords", "fold_accents"
# One changed word changes five shingles, which takes a shorter set below Jaccard 0.8.
_SHORT_SET = 45


@dataclass(frozen=True)
class Comparison:
    """The checked settings that `Deduplicate`, `WriteIndex` and a stored index have in common."""

    similarity: Similarity
    tokens: TokenizerSettings
    fields: RowFields
    count_boilerplate: bool

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Takes the arguments of those transforms, as `given_settings` leaves them."""
        tokenize = given.get("tokenizer")
        if isinstance(tokenize, Tokenize):
            refuse_beside("a Tokenize", given, *OF_TOKENIZE[1:])
            if tokenize.groups.fields:
                raise InputError(
                    "give group_by to Deduplicate, not to its Tokenize; an index knows no groups"
                )
        else:
            chosen = {name: given[name] for name in (*OF_TOKENIZE, "encoding") if name in given}
            tokenize = Tokenize(**DEFAULT_TOKENS | chosen)
        if "view" in given:
            tokenize = tokenize.viewing(given["view"])
        fields = {name: given[name] for name in ("id", "text") if name in given}
        for name, field in fields.items():
            if getattr(tokenize.fields, name) not in (None, field):
                raise InputError(f"{name} is given twice, here and in the Tokenize")
        return cls(
            Similarity.parse(given.get("measure", "jaccard"), given.get("threshold", 0.8)),
            tokenize.settings,
            replace(tokenize.fields, **fields),
            bool(given.get("count_boilerplate")),
        )


def given_settings(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def refuse_beside(other: str, given: Mapping[str, Any], *names: str) -> None:
    """Refuses an argument that another would override, or make useless."""
    for name in names:
        if name in given:
            raise InputError(f"{name} has no use beside {other}")


def count_short_documents(sizes: Array) -> None:
    """Counts the sets that are too small for the default shingles to find a reworded copy."""
    count("short_documents", np.count_nonzero((sizes > 0) & (sizes < _SHORT_SET)))
