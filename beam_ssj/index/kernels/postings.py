"""Kernels that fill and search buckets. An entry is a fingerprint, a size class and a number."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.index.entries import CLASS_BITS, FINGERPRINT_BITS, KEY_BITS, Bounds
from beam_ssj.join.kernels.scan import required_overlap
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.kernels import slot_of


@step
def _bucket(token: Any, bucket_bits: int) -> Any:
    return (token & uint64((1 << KEY_BITS) - 1)) >> uint64(KEY_BITS - bucket_bits)


@step
def _least_entry(token: Any, bucket_bits: int, number_bits: int) -> Any:
    fingerprint = token >> uint64(KEY_BITS - bucket_bits - FINGERPRINT_BITS)
    return (fingerprint & uint64((1 << FINGERPRINT_BITS) - 1)) << uint64(CLASS_BITS + number_bits)


@kernel
def count_by_bucket(tokens: Array, bucket_bits: int, totals: Array) -> None:
    """Counts the tokens of each bucket. The length of `totals` is a power of two."""
    for token in tokens:
        totals[_bucket(token, bucket_bits) & uint64(len(totals) - 1)] += 1


@kernel
def deal_to_files(
    offsets: Array, tokens: Array, file_bits: int, cursors: Array, dealt: Array, rows: Array
) -> None:
    for row in range(len(offsets) - 1):
        for token in tokens[offsets[row] : offsets[row + 1]]:
            file = _bucket(token, file_bits)
            dealt[uint64(cursors[file])], rows[uint64(cursors[file])] = token, row
            cursors[file] += 1


@kernel
def deal_to_buckets(
    offsets: Array, tokens: Array, owners: Array, bucket_bits: int, number_bits: int,
    cursors: Array, entries: Array,
) -> None:  # fmt: skip
    """Writes each token's entry into its bucket. An owner packs a size class and a number."""
    for row in range(len(owners)):
        for token in tokens[offsets[row] : offsets[row + 1]]:
            bucket = _bucket(token, bucket_bits) & uint64(len(cursors) - 1)
            entry = _least_entry(token, bucket_bits, number_bits) | owners[row]
            entries[uint64(cursors[bucket])] = entry
            cursors[bucket] += 1


@kernel
def list_buckets(keys: Array, bucket_bits: int, buckets: Array) -> int:
    """Lists the distinct buckets of ascending keys, and returns how many there are."""
    count, last = 0, int64(-1)
    for key in keys:
        bucket = int64(_bucket(key, bucket_bits))
        buckets[count] = bucket
        count, last = count + (bucket != last), bucket
    return count


@step
def _first_from(entries: Array, start: int, stop: int, least: Any) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        if entries[uint64(middle)] < least:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def find_entries(
    keys: Array, queries: Array, classes: Array, bucket_bits: int, number_bits: int,
    offsets: Array, entries: Array, found: Array,
) -> int:  # fmt: skip
    """Finds each key's entries in its bucket, as rows of (query, start, stop). Keys ascend.

    `classes` has the first size class that each query accepts, and the last.
    """
    count, row, last, at, stop = 0, -1, int64(-1), 0, 0
    for probe in range(len(keys)):
        bucket = int64(_bucket(keys[probe], bucket_bits))
        if bucket != last:
            row, last = row + 1, bucket
            at, stop = offsets[row], offsets[row + 1]
        least = _least_entry(keys[probe], bucket_bits, number_bits)
        while at < stop and entries[uint64(at)] < least:
            at += 1
        if at == stop or (entries[uint64(at)] ^ least) >> uint64(CLASS_BITS + number_bits):
            continue
        query = queries[probe]
        start = _first_from(entries, at, stop, least | uint64(classes[query, 0] << number_bits))
        end = _first_from(entries, at, stop, least | uint64(classes[query, 1] + 1 << number_bits))
        found[count, 0], found[count, 1], found[count, 2] = query, start, end
        count += start < end
    return count


@step
def _may_match(hits: int, query: int, size_class: Any, bounds: Bounds) -> Any:
    """Past the prefix that ends first, the common tokens are all in that set's suffix."""
    size, other = bounds.sizes[query], bounds.least_sizes[size_class]
    needed = required_overlap(bounds.overlap, min(size, other), max(size, other))
    return hits + max(bounds.suffixes[query], bounds.longest_suffixes[size_class]) >= needed


@kernel
def choose_candidates(
    found: Array, entries: Array, number_bits: int, bounds: Bounds,
    slots: Array, hits: Array, queries: Array, owners: Array,
) -> int:  # fmt: skip
    """Counts each query's hits by document, and keeps those with enough. `found` is by query."""
    kept, first = 0, 0
    while first < len(found):
        query, past, total, length = found[first, 0], first, 0, 2
        while past < len(found) and found[past, 0] == query:
            past, total = past + 1, total + found[past, 2] - found[past, 1]
        while length < 2 * total:
            length *= 2
        table, seen, count = slots[:length], owners[kept:], 0
        for slot in range(length):
            table[slot] = -1
        for row in range(first, past):
            for entry in entries[found[row, 1] : found[row, 2]]:
                owner = entry & uint64((1 << CLASS_BITS + number_bits) - 1)
                slot = slot_of(table, seen, owner)
                if table[slot] < 0:
                    table[slot], seen[count], hits[count] = count, owner, 0
                    count += 1
                hits[table[slot]] += 1
        for index in range(count):
            owner = seen[index]
            queries[kept], owners[kept] = query, owner
            kept += _may_match(hits[index], query, owner >> uint64(number_bits), bounds)
        first = past
    return kept
