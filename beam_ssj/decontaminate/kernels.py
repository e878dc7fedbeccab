"""Kernels that look for the n-grams of test items in documents."""

from typing import Any

from numpy import int64, uint8, uint64

from beam_ssj.decontaminate.item_arrays import Postings, Scratch
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import prefetch
from beam_ssj.native.kernels import quick_hash

_AHEAD = 24


@step
def _bloom_word(bloom: Array, gram: Any) -> Any:
    return gram >> uint64(18) & uint64(len(bloom) - 1)


@step
def _bit(number: Any) -> Any:
    return uint64(1) << (number & uint64(63))


@step
def _bloom_bits(gram: Any) -> Any:
    return _bit(gram) | _bit(gram >> uint64(6)) | _bit(gram >> uint64(12))


@kernel
def hash_spans(content: Array, starts: Array, ends: Array, places: Array, hashes: Array) -> None:
    for index in range(len(places)):
        place = uint64(places[index])
        hashes[index] = quick_hash(content, starts[place], ends[place])


@kernel
def fill_bloom_filter(bloom: Array, hashes: Array) -> None:
    for place in range(len(hashes)):
        prefetch(bloom, int64(_bloom_word(bloom, hashes[min(place + _AHEAD, len(hashes) - 1)])))
        bloom[_bloom_word(bloom, hashes[place])] |= _bloom_bits(hashes[place])


@kernel
def pass_bloom_filter(bloom: Array, hashes: Array, places: Array) -> int:
    """Lists the indices of the hashes that the Bloom filter may have. Returns how many."""
    passed = 0
    for place in range(len(hashes)):
        prefetch(bloom, int64(_bloom_word(bloom, hashes[min(place + _AHEAD, len(hashes) - 1)])))
        bits = _bloom_bits(hashes[place])
        places[uint64(passed)] = place
        passed += bloom[_bloom_word(bloom, hashes[place])] & bits == bits
    return passed


@kernel
def fill_postings(numbers: Array, items: Array, ends: Array, listed: Array) -> None:
    """List each item under its gram. `ends` come as the lists' ends, and leave as their starts."""
    for index in range(len(numbers)):
        if items[index] >= 0:
            ends[numbers[index]] -= 1
            listed[ends[numbers[index]]] = items[index]


@step
def _is_held(scratch: Scratch, number: Any) -> Any:
    return scratch.held[number >> 3] >> (number & 7) & 1


@step
def _tally(numbers: Array, start: int, stop: int, postings: Postings, scratch: Scratch) -> int:
    """Count each distinct gram for the items that list it. Returns how many were touched."""
    touched = 0
    for hit in range(start, stop):
        number = numbers[hit]
        if _is_held(scratch, number):
            continue
        scratch.held[number >> 3] |= uint8(1 << (number & 7))
        for index in range(postings.starts[number], postings.starts[number + 1]):
            item = postings.items[index]
            scratch.touched[touched] = item
            touched += scratch.counts[item] == 0
            scratch.counts[item] += 1
    return touched


@kernel
def count_hits(
    numbers: Array, offsets: Array, first: int, postings: Postings, scratch: Scratch, out: Array
) -> tuple[int, int]:
    """Write (text, item, grams held) for the texts from `first`, while `out` surely has room.

    Text i holds the grams `numbers[offsets[i]:offsets[i + 1]]`. Returns the next text and the rows.
    """
    rows = 0
    for text in range(first, len(offsets) - 1):
        if rows + len(postings.required) > len(out):
            return text, rows
        for index in range(_tally(numbers, offsets[text], offsets[text + 1], postings, scratch)):
            item = scratch.touched[index]
            held, scratch.counts[item] = scratch.counts[item], 0
            start, stop = postings.common_starts[item], postings.common_starts[item + 1]
            if held + stop - start >= postings.required[item]:
                for common in range(start, stop):
                    held += _is_held(scratch, postings.common[common])
                out[rows, 0], out[rows, 1], out[rows, 2] = text, item, held
                rows += held >= postings.required[item]
        for hit in range(offsets[text], offsets[text + 1]):
            scratch.held[numbers[hit] >> 3] = 0
    return len(offsets) - 1, rows
