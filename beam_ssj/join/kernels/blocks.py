"""Kernels that verify the pairs in blocks. A member's codes are its keys, not its tokens.

Few candidates are left to verify, so each set goes into a small table of its own, which stays in
the processor's cache, where one numbering of all the tokens would not.
"""

import math
from typing import Any

from numpy import uint64

from beam_ssj.join.kernels.scan import (
    count_marked,
    flip_bits,
    is_match,
    list_of,
    mark,
    partner_list,
    partners_end,
    past_connected,
    record,
    required_overlap,
    wide_distance,
)
from beam_ssj.join.measures import OverlapBound
from beam_ssj.join.task_arrays import Keys, Members, Postings, Scratch
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import popcount
from beam_ssj.native.kernels import look_ahead, slot_of

_FITS_THE_CACHE = 1 << 15  # hashes


@step
def _clear(room: Array, size: int, free: Any = -1) -> int:
    """Empties as many slots as a set of this size needs, and returns their number."""
    slots = 4
    while slots <= 4 * size:
        slots *= 2
    for slot in range(slots):
        room[slot] = free
    return slots


@step
def _append_new(table: Array, free: Any, given: Array, out: Array, kept: Any) -> Any:
    """Enters hashes into the table, and appends the new ones to `out`. Gives its new length."""
    mask = uint64(len(table) - 1)
    for index in range(len(given)):
        if len(table) > _FITS_THE_CACHE:
            look_ahead(table, given, index)
        token = given[index]
        slot = token & mask
        # One branch for both tests, since only a collision is rare enough to be predicted.
        while min(table[slot] ^ free, table[slot] ^ token):
            slot = (slot + uint64(1)) & mask
        out[uint64(kept)] = token
        kept += table[slot] != token
        table[slot] = token
    return kept


@kernel
def drop_repeated_hashes(offsets: Array, hashes: Array, room: Array) -> None:
    """Keeps the first use of each hash in each list, in place, and updates `offsets` to match.

    The table grows with the distinct hashes, so a long list of few of them stays in the cache.
    """
    start, kept = 0, 0
    for row in range(len(offsets) - 1):
        stop, first, table = offsets[row + 1], kept, room[:0]
        if start < stop:
            free = hashes[kept] = hashes[start]  # The first hash marks a free slot too.
            start, kept = start + 1, kept + 1
        while start < stop:
            coming = hashes[start : min(stop, start + _FITS_THE_CACHE)]
            most = kept - first + len(coming)
            if 2 * most > len(table):
                table = room[: _clear(room, most, free)]
                _append_new(table, free, hashes[first + 1 : kept], hashes, first + 1)
            start, kept = start + len(coming), _append_new(table, free, coming, hashes, kept)
        offsets[row + 1] = kept


@step
def _enter(table: Array, tokens: Array) -> None:
    for index in range(len(tokens)):
        look_ahead(table, tokens, index)
        table[slot_of(table, tokens, tokens[index])] = index


@step
def _count_entered(table: Array, entered: Array, tokens: Array) -> int:
    count = 0
    for index in range(len(tokens)):
        look_ahead(table, tokens, index)
        count += table[slot_of(table, entered, tokens[index])] >= 0
    return count


@kernel
def count_shared(
    offsets: Array, hashes: Array, ones: Array, others: Array, room: Array, shared: Array
) -> None:
    """Counts each pair's common tokens. Consecutive pairs with one `other` share its table."""
    table = room
    for pair in range(len(ones)):
        entered = hashes[offsets[others[pair]] : offsets[others[pair] + 1]]
        if pair == 0 or others[pair] != others[pair - 1]:
            table = room[: _clear(room, len(entered))]
            _enter(table, entered)
        tokens = hashes[offsets[ones[pair]] : offsets[ones[pair] + 1]]
        shared[pair] = _count_entered(table, entered, tokens)


@step
def _tokens_of(members: Members, member: int) -> slice:
    start = members.hash_starts[member]
    return slice(start, start + members.sizes[member])


@kernel
def fill_blocks(
    members: Members, first: int, stop: int, _bound: OverlapBound, cursors: Array, out: Postings
) -> None:
    """Writes a posting for each key, with the bitmap of the whole set."""
    for member in range(first, stop):
        wide = members.wide[members.wide_starts[member] : members.wide_starts[member + 1]]
        bitmap = uint64(0)
        for token in members.hashes[_tokens_of(members, member)]:
            bitmap ^= flip_bits(token, wide)
        for position in range(members.probe_prefixes[member]):
            target = list_of(members, member, position)
            if target >= 0:
                at = cursors[target]
                cursors[target] += 1
                out.members[at], out.sizes[at] = member, members.sizes[member]
                out.remaining[at], out.bitmaps[at] = position, bitmap


@kernel
def scan_blocks(
    members: Members,
    postings: Postings,
    list_starts: Array,
    first_list: int,
    first_probe: int,
    stop_probe: int,
    bound: OverlapBound,
    crossing: bool,
    _exhaustive: bool,
    _keys: Keys,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """Does what `scan_postings` does, for keys. A pair is tested in its first common block."""
    found = comparisons = scanned = 0
    own_list, start, stop = first_list - 1, 0, 0
    for probe in range(first_probe, stop_probe):
        while probe >= list_starts[own_list + 1]:
            own_list += 1
            start, stop = partner_list(list_starts, own_list, crossing)
        end = partners_end(postings, start, stop, probe, math.inf)
        scanned += end - start
        large, size = postings.members[probe], postings.sizes[probe]
        tokens, table = members.hashes[_tokens_of(members, large)], scratch.table[:0]
        mark(members, large, postings.remaining[probe], scratch.marks, 1)
        at = start
        while at < end:
            other = past_connected(postings, scratch, at, end, large)
            at = other + 1
            if other >= end:
                break
            small, small_size = postings.members[other], postings.sizes[other]
            keys = members.code_starts[small]
            if count_marked(members.codes, keys, keys + postings.remaining[other], scratch.marks):
                continue
            comparisons += members.weights[small] * members.weights[large]
            required = required_overlap(bound, small_size, size)
            leeway = size + small_size - 2 * required
            if popcount(postings.bitmaps[other] ^ postings.bitmaps[probe]) > leeway:
                continue
            if wide_distance(members, small, large) > leeway:
                continue
            if len(table) == 0:
                table = scratch.table[: _clear(scratch.table, size)]
                _enter(table, tokens)
            overlap = _count_entered(table, tokens, members.hashes[_tokens_of(members, small)])
            if overlap >= required and is_match(bound, overlap, small_size, size):
                record(scratch, found, small, large, overlap)
                found += 1
        mark(members, large, postings.remaining[probe], scratch.marks, 0)
    return found, comparisons, scanned
