"""What a table's cell means, apart from how a program spelled it.

`clean_cell` gives the text to compare, and `canonical_value` a key that is equal for equal values.
Each has a form for a whole column.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import single_chunk

# Letter case counts, since Null is a surname and Nan a first name.
_MISSING = r"NULL|null|\(null\)|<null>|\\N|#?N/A|n/a|N/a|<NA>|NaN|-?nan|NAN|NaT"
# R and Python write these for a missing value, but NA is also Namibia. So they are no evidence
# that two records are alike, and yet each is a value to group by.
_PERHAPS_MISSING = r"NA|None"
# A gap in a column of whole numbers makes pandas write them all like this.
_FLOAT = r"-?[0-9]+\.0|-?[0-9](?:\.[0-9]+)?[eE]\+[0-9]{1,2}"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?"
_TIME = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_INSTANT = rf"(?:[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ])?{_TIME} ?(?:Z|UTC|[-+][0-9:]{{2,5}})?"
_RESPELLED = rf"^\s*(?:{_MISSING}|{_PERHAPS_MISSING}|{_FLOAT}|{_INSTANT})\s*$"

_is_missing, _is_perhaps_missing, _is_float, _is_number, _is_instant = (
    re.compile(pattern).fullmatch
    for pattern in (_MISSING, _PERHAPS_MISSING, _FLOAT, _NUMBER, _INSTANT)
)
_is_respelled = re.compile(_RESPELLED, re.ASCII).match
_FRACTION = re.compile(r"\.[0-9]+")


def cell_text(value: Any) -> str:
    """Spells a Python value as a file would hold it. The items of a list or dict are cleaned."""
    if isinstance(value, str):
        return value
    if getattr(value, "ndim", 0):  # a NumPy array
        value = value.tolist()
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return " ".join(clean_cell(cell_text(item)) for item in items)
    if value is None or _is_missing(text := str(value)):
        return ""
    return text.removesuffix(".0") if isinstance(value, float) else text


def clean_cell(cell: str) -> str:
    """Gives "" for a missing value, 20110 for 20110.0, and one spelling for each instant."""
    if not _is_respelled(cell):
        return cell
    text = cell.strip()
    if _is_float(text):
        return _number(text)
    return _instant(text) if _is_instant(text) else ""


def canonical_value(cell: str) -> str:
    """Gives one key for equal numbers, equal instants, or texts equal but for case and spaces.

    It is "" for a missing value.
    """
    text = cell.strip()
    if not _is_perhaps_missing(text):
        text = clean_cell(text)
    key = "".join(normalize("NFKC", text).casefold().split())
    return _number(key) if _is_number(key) else key


def clean_cells(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Does what `clean_cell` does, for a column of strings. A null is missing too."""
    cells = single_chunk(cells).fill_null("")
    is_respelled = pc.match_substring_regex(cells, _RESPELLED)
    if not is_respelled.true_count:
        return cells
    return pc.replace_with_mask(
        cells, is_respelled, _mapped(clean_cell, cells.filter(is_respelled))
    )


def canonical_values(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Does what `canonical_value` does, for a column of strings. A null is missing too."""
    return _mapped(canonical_value, single_chunk(cells).fill_null(""))


def _mapped(function: Callable[[str], str], cells: pa.Array) -> pa.Array:
    """Calls the function once for each distinct cell."""
    encoded = cells.dictionary_encode()
    return pa.array(map(function, encoded.dictionary.to_pylist()), cells.type).take(encoded.indices)


def _number(text: str) -> str:
    """Spells the number without an exponent or needless zeros. No digit is rounded away."""
    number = Decimal(text)
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def _instant(text: str) -> str:
    """Spells the instant in UTC, and midnight as a date. One without a zone is taken as UTC."""
    found = _FRACTION.search(text)  # Python would drop the nanoseconds
    fraction = found[0].rstrip(".0") if found else ""
    if text[2] == ":":  # a time of day alone
        return _FRACTION.sub(fraction, text)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", text).replace("UTC", "Z"))
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return text
    return f"{moment}{fraction}".removesuffix(" 00:00:00")
