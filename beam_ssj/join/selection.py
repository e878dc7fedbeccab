"""Choosing among pairs and among the members of a cluster. Ties always go by id."""

from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.ids import id_ranks
from beam_ssj.native.arrays import Array, single_chunk

_SAME_SIMILARITY = 12  # decimals; equal cosines can differ in their last bit


def _worst_last(pairs: pa.Table) -> Array:
    return -pairs["similarity"].to_numpy().round(_SAME_SIMILARITY)


def run_starts(ordered: Array) -> Array:
    """For each of these sorted keys, the index of the first that equals it."""
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    return np.maximum.accumulate(np.where(is_first, np.arange(len(ordered)), 0))


def best_for_each_left(pairs: pa.Table, count: int) -> pa.Table:
    lefts = id_ranks(pairs["left"])
    order = np.lexsort((id_ranks(pairs["right"]), _worst_last(pairs), lefts))
    return pairs.take(order[np.arange(len(order)) - run_starts(lefts[order]) < count])


def one_to_one(pairs: pa.Table) -> pa.Table:
    """Best first, each pair whose two documents are both still free."""
    lefts, rights = id_ranks(pairs["left"]), id_ranks(pairs["right"])
    order = np.lexsort((rights, lefts, _worst_last(pairs)))
    taken_lefts, taken_rights, chosen = set(), set(), np.zeros(len(order), bool)
    for row, left, right in zip(
        order.tolist(), lefts[order].tolist(), rights[order].tolist(), strict=True
    ):
        if left not in taken_lefts and right not in taken_rights:
            taken_lefts.add(left)
            taken_rights.add(right)
            chosen[row] = True
    return pairs.filter(chosen)


def leaders(roots: Array, *preferences: Array) -> Array:
    """For each row, the row of its cluster that is least by the preferences in turn."""
    order = np.lexsort((*reversed(preferences), roots))
    chosen = np.empty(len(order), np.int64)
    chosen[order] = order[run_starts(roots[order])]
    return chosen


def value_ranks(values: pa.ChunkedArray, ids: pa.ChunkedArray, field: str) -> Array:
    """Integers that compare as these numbers or ISO dates do. An empty value is the least."""
    encoded = single_chunk(values).fill_null("").dictionary_encode()
    parsed = []
    for number, text in enumerate(encoded.dictionary.to_pylist()):
        value = _number_or_date(text.strip())
        if value is None:
            row = int(np.argmax(np.asarray(encoded.indices) == number))
            raise InputError(
                f"the {field} of document {ids[row].as_py()!r} is {text!r:.60}, "
                "which is neither a number nor a date such as 2024-01-31"
            )
        parsed.append(value)
    ranks = {value: rank for rank, value in enumerate(sorted(set(parsed)))}
    return np.array([ranks[value] for value in parsed], np.int64)[np.asarray(encoded.indices)]


def _number_or_date(text: str) -> Decimal | None:
    try:
        number = Decimal(text or "-Infinity")
        return Decimal("-Infinity") if number.is_nan() else number
    except InvalidOperation:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return Decimal(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
