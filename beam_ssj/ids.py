"""The order of ids: whole numbers first, by value, then the others by code point."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import repeated_id
from beam_ssj.native.arrays import Array, single_chunk

_DIGITS_IN_INT64 = 18


def id_key(identifier: str) -> tuple[bool, int, str, str]:
    is_number = identifier.isascii() and identifier.isdigit()
    digits = identifier.lstrip("0") if is_number else ""
    return not is_number, len(digits), digits, identifier


def id_ranks(ids: pa.Array | pa.ChunkedArray) -> Array:
    """Gives integers that order these ids as `id_key` does."""
    ids = single_chunk(ids)
    if len(ids) == 0:
        return np.zeros(0, np.int64)
    if _are_plain_numbers(ids):
        return np.asarray(ids.cast(pa.int64()))
    encoded = ids.dictionary_encode()
    distinct = encoded.dictionary
    is_number = pc.ascii_is_decimal(distinct)
    digits = pc.if_else(is_number, pc.ascii_ltrim(distinct, "0"), "")
    keys = pa.table(
        [pc.invert(is_number), pc.binary_length(digits), digits, distinct], names=list("abcd")
    )
    order = np.asarray(pc.sort_indices(keys, [(name, "ascending") for name in "abcd"]))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return ranks[np.asarray(encoded.indices)]


def distinct_in_order(ids: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Gives the distinct ids in order, and the index of each given id among them."""
    _, firsts, places = np.unique(id_ranks(ids), return_index=True, return_inverse=True)
    return single_chunk(ids).take(firsts), places


def require_distinct(ids: pa.Array | pa.ChunkedArray) -> None:
    """Raises an InputError that names an id which is repeated, if any is."""
    counts = pc.value_counts(ids)
    if len(counts) < len(ids):
        repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        raise repeated_id(pc.min(repeated).as_py())


def _are_plain_numbers(ids: pa.Array) -> bool:
    lengths = pc.binary_length(ids)
    return bool(
        pc.all(pc.ascii_is_decimal(ids)).as_py()
        and pc.max(lengths).as_py() <= _DIGITS_IN_INT64
        and not pc.any(pc.and_(pc.starts_with(ids, "0"), pc.greater(lengths, 1))).as_py()
    )
