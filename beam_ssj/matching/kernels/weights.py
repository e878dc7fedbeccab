"""Kernels that count and weigh the tokens of records. `spans` is by tokenizer and record."""

import math

from numpy import uint32

from beam_ssj.matching.search_arrays import WEIGHT_BITS, Vectors
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step


@kernel
def count_records(spans: Array, tokens: Array, last_seen: Array, records: Array) -> None:
    for view in range(spans.shape[0]):
        for record in range(spans.shape[1]):
            for token in tokens[spans[view, record, 0] : spans[view, record, 1]]:
                records[token] += last_seen[token] != record
                last_seen[token] = record


@step
def _weight(repeats: int, idf: float) -> float:
    return idf if repeats == 1 else (1 + math.log(repeats)) * idf


@step
def _distinct(tokens: Array, repeats: Array, distinct: Array, count: int) -> int:
    """Append each token once, and count its repeats."""
    for token in tokens:
        if repeats[token] == 0:
            distinct[count] = token
            count += 1
        repeats[token] += 1
    return count


@kernel
def weigh(
    spans: Array,
    tokens: Array,
    codes: Array,
    idf: Array,
    levels: Array,
    repeats: Array,
    held: Array,
    cursors: Array,
    out: Vectors,
) -> None:
    """Give each tokenizer an equal share of a unit vector. Tokens without a code are left out."""
    views, distinct, weights = spans.shape[0], held[0], held[1]
    for record in range(spans.shape[1]):
        count = 0
        cursors[:] = 0
        for view in range(views):
            first, squares = count, 0.0
            own = tokens[spans[view, record, 0] : spans[view, record, 1]]
            stop = _distinct(own, repeats, distinct, first)
            for token in distinct[first:stop]:
                squares += _weight(repeats[token], idf[token]) ** 2
            scale = 2.0**WEIGHT_BITS / math.sqrt(squares * views)
            for token in distinct[first:stop]:
                if codes[token] >= 0:
                    distinct[count] = codes[token]
                    weights[count] = uint32(_weight(repeats[token], idf[token]) * scale + 0.5)
                    cursors[levels[codes[token]] + 1] += 1
                    count += 1
                repeats[token] = 0
        cursors[0] = out.offsets[record]
        for level in range(1, len(cursors)):
            cursors[level] += cursors[level - 1]
        out.offsets[record + 1] = cursors[-1]
        for entry in range(count):
            at = cursors[levels[distinct[entry]]]
            cursors[levels[distinct[entry]]] += 1
            out.codes[at], out.weights[at] = distinct[entry], weights[entry]
