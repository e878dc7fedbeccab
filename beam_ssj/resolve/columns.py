"""What kind of values a column holds, and one spelling for each value."""

from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.cells import canonical_values
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.text.tokenizer import Tokenizer

Kind = Literal["text", "whole number", "decimal number", "date"]

_WORDS = Tokenizer("words", fold_accents=True)
_NUMBER = r"^[-+]?(?:[0-9]{1,18}\.?[0-9]*|\.[0-9]+)$"
_AMOUNT = r"^[$€£¥]? ?[-+]?[0-9]{1,3}(?:,?[0-9]{3})*(?:\.[0-9]+)? ?[$€£¥]?$"
_COMPACT_DATE = r"^(?:1[89]|20)[0-9]{6}$"
_NAMED_MONTHS = "%d %b %y", "%d %b %Y", "%b %d %Y"
_DAY_FIRST, _MONTH_FIRST = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
# The shares of the distinct values that decide a kind. The rest may be typing errors, most of
# which make a date impossible.
_MOST_NUMBERS, _MOST_DATES = 0.8, 0.5
_QUANTILES = 1000


class Column(NamedTuple):
    """How a column's cells are read, as a sample of them shows."""

    name: str
    kind: Kind
    is_day_first: bool = True  # whether 03/04/2020 is in April

    @classmethod
    def of(cls, name: str, cells: pa.Array) -> Self:
        cells = pc.unique(cells)
        words = _words(cells)
        filled = pc.not_equal(words, "").true_count
        by_day, by_month = (_dates(words, first).is_valid().true_count for first in (True, False))
        if max(by_day, by_month) >= max(1, _MOST_DATES * filled):
            return cls(name, "date", by_day >= by_month)
        numbers = _numbers(cells).drop_null()
        if len(numbers) < max(1, _MOST_NUMBERS * filled):
            return cls(name, "text")
        # Telephone numbers and other codes are whole, and a typing error changes them much.
        has_fractions = 4 * pc.match_substring(numbers, ".").true_count > len(numbers)
        return cls(name, "decimal number" if has_fractions else "whole number")

    def values(self, cells: pa.Array) -> pa.Array:
        """Gives each cell's number, its date as 20200403, or else its folded words."""
        encoded = cells.dictionary_encode()
        values = _words(encoded.dictionary)
        if self.kind == "date":
            dates = pc.strftime(_dates(values, self.is_day_first), "%Y%m%d")
            values = pc.coalesce(dates.cast(pa.large_string()), values)
        elif self.kind != "text":
            values = pc.coalesce(_numbers(encoded.dictionary), values)
        return values.take(encoded.indices)

    def magnitudes(self, values: pa.Array | pa.ChunkedArray) -> Array:
        """Gives floats in the order of these numbers or dates, and NaN for any other value."""
        numbers = pc.if_else(pc.match_substring_regex(values, _NUMBER), values, None)
        return np.asarray(single_chunk(numbers).cast(pa.float64()).fill_null(np.nan))

    def quantiles(self, values: pa.Array) -> Array:
        """Gives the scale on which two numbers or dates are near, which texts do not have."""
        magnitudes = np.zeros(0) if self.kind == "text" else self.magnitudes(values)
        known = np.sort(magnitudes[~np.isnan(magnitudes)])
        return known[np.arange(_QUANTILES) * len(known) // _QUANTILES] if len(known) else known


def _words(cells: pa.Array) -> pa.Array:
    words = _WORDS.words(cells)
    lists = pa.LargeListArray.from_arrays(words.offsets, words.strings())
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def _numbers(cells: pa.Array) -> pa.Array:
    """Spells $1,200.50 as 1200.5, and gives null for what is no number."""
    cells = pc.utf8_trim_whitespace(cells)
    bare = pc.replace_substring_regex(cells, "[$€£¥, ]", "")
    cells = pc.if_else(pc.match_substring_regex(cells, _AMOUNT), bare, cells)
    numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, None)
    is_padded = pc.match_substring_regex(numbers, r"^[-+0]|\.").fill_null(False)
    return pc.replace_with_mask(numbers, is_padded, canonical_values(numbers.filter(is_padded)))


def _dates(words: pa.Array, is_day_first: bool) -> pa.Array:
    """Reads dates whose punctuation has become spaces, and gives null for the rest."""

    def read(pattern: str, layout: str) -> pa.Array:
        fitting = pc.if_else(pc.match_substring_regex(words, pattern), words, None)
        return pc.strptime(fitting, layout, "s", error_is_null=True)

    return pc.coalesce(
        read(r"^[0-9]{4} [0-9]+ [0-9]+$", "%Y %m %d"),
        read(_COMPACT_DATE, "%Y%m%d"),
        *(read(r"^[a-z0-9]+ [a-z0-9]+ [0-9]+$", layout) for layout in _NAMED_MONTHS),
        *(
            read(r"^[0-9]+ [0-9]+ [0-9]+$", layout)
            for layout in (_DAY_FIRST if is_day_first else _MONTH_FIRST)
        ),
    )
