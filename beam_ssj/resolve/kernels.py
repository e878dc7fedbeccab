"""Kernels that build, sketch and compare the token lists of records."""

from typing import Any

from numpy import int32, int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.heaps import offer
from beam_ssj.native.instructions import popcount
from beam_ssj.resolve.lists import Lists


@kernel
def unite_lists(
    offsets: Array, tokens: Array, weights: Array, parts: Array, places: Array, out: Lists
) -> None:
    """Unites the lists in each row of `parts`. A token weighs as its heaviest list does."""
    size = 0
    for row in range(len(parts)):
        for part in parts[row]:
            for token in tokens[offsets[part] : offsets[part + 1]]:
                if places[token] < out.offsets[row]:
                    places[token] = size
                    out.tokens[size], out.weights[size] = token, weights[part]
                    size += 1
                else:
                    out.weights[places[token]] = max(out.weights[places[token]], weights[part])
        out.offsets[row + 1] = size


@kernel
def sketch(records: Lists, hashes: Array, signs: Array, sums: Array, out: Array) -> None:
    """Gives each record's SimHash. A token's hash picks a row of `signs` for each row of `sums`."""
    for record in range(len(out)):
        sums[:] = 0
        for at in range(records.offsets[record], records.offsets[record + 1]):
            weight, choice = int32(records.weights[at]), hashes[records.tokens[at]]
            for segment in range(len(sums)):
                row, total = signs[choice % uint64(len(signs))], sums[segment]
                choice >>= uint64(16)
                for bit in range(len(row)):
                    total[bit] += weight * row[bit]
        for segment in range(len(sums)):
            for bit in range(sums.shape[1]):
                out[record, segment, bit] = sums[segment, bit] > 0


@step
def _offer_once(heap: Array, key: Any) -> None:
    if key > heap[0]:
        for held in heap:
            if held == key:
                return
        offer(heap, key)


@kernel
def find_nearest(
    keys: Array, records: Array, sketches: Array, window: int, least_bits: int, heaps: Array
) -> None:
    """Offers each record the next `window` entries of its key, as equal bits << 32 | record."""
    for one in range(len(keys)):
        for other in range(one + 1, min(one + 1 + window, len(keys))):
            if keys[other] != keys[one]:
                break
            bits = int64(0)
            for word in range(sketches.shape[1]):
                bits += int64(popcount(~(sketches[one, word] ^ sketches[other, word])))
            if bits >= least_bits:
                _offer_once(heaps[records[one]], bits << 32 | records[other])
                _offer_once(heaps[records[other]], bits << 32 | records[one])


@kernel
def dot_records(records: Lists, lefts: Array, rights: Array, held: Array, out: Array) -> None:
    """Gives the dot product of each pair. `held` is zeros, and is left so."""
    for pair in range(len(lefts)):
        left, right = lefts[pair], rights[pair]
        for at in range(records.offsets[left], records.offsets[left + 1]):
            held[records.tokens[at]] = records.weights[at]
        total = 0.0
        for at in range(records.offsets[right], records.offsets[right + 1]):
            total += held[records.tokens[at]] * records.weights[at]
        out[pair] = total
        for at in range(records.offsets[left], records.offsets[left + 1]):
            held[records.tokens[at]] = 0


@step
def _toggle_columns(values: Lists, cells: Array, marks: Array) -> None:
    for column in range(len(cells)):
        for at in range(values.offsets[cells[column]], values.offsets[cells[column] + 1]):
            marks[values.tokens[at]] ^= uint64(1) << uint64(column)


@kernel
def overlap_cells(
    values: Lists,
    cells: Array,
    lefts: Array,
    rights: Array,
    marks: Array,
    here: Array,
    elsewhere: Array,
) -> None:
    """For each right cell, adds up the weights of the tokens that the left record has too.

    Those in the same column go to `here`, and those in other columns only to `elsewhere`.
    `marks` is zeros. It holds the columns of the left record's tokens while that stays the same.
    """
    for pair in range(len(lefts)):
        if pair == 0 or lefts[pair - 1] != lefts[pair]:
            _toggle_columns(values, cells[lefts[pair]], marks)
        for column in range(cells.shape[1]):
            value, same, other = cells[rights[pair], column], 0.0, 0.0
            for at in range(values.offsets[value], values.offsets[value + 1]):
                columns = marks[values.tokens[at]]
                is_here = columns >> uint64(column) & uint64(1)
                same += values.weights[at] * is_here
                other += values.weights[at] * ((columns != 0) & (is_here == 0))
            here[pair, column], elsewhere[pair, column] = same, other
        if pair + 1 == len(lefts) or lefts[pair + 1] != lefts[pair]:
            _toggle_columns(values, cells[lefts[pair]], marks)
