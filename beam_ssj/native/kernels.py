"""Kernels that copy lists, hash bytes and number hashes. A table has -1 for a free slot."""

from hashlib import sha256
from typing import Any

from numpy import int64, tri, uint8, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import folded_product, load_word, prefetch

_AHEAD = 16


@kernel
def copy_lists(values: Array, starts: Array, offsets: Array, out: Array) -> None:
    for row in range(len(starts)):
        source, target = values[starts[row] :], out[offsets[row] : offsets[row + 1]]
        for at in range(len(target)):
            target[at] = source[at]


@step
def slot_of(table: Array, keys: Array, key: Any) -> Any:
    """Finds the slot that holds the index of `key` in `keys`, or the free one where it belongs."""
    mask = uint64(len(table) - 1)
    slot = key & mask
    while table[slot] >= 0 and keys[uint64(table[slot])] != key:
        slot = (slot + uint64(1)) & mask
    return slot


@step
def look_ahead(table: Array, keys: Array, index: int) -> None:
    coming = keys[min(index + _AHEAD, len(keys) - 1)]
    prefetch(table, int64(coming & uint64(len(table) - 1)))


@kernel
def number_keys(keys: Array, table: Array, codes: Array, distinct: Array, firsts: Array) -> int:
    """Numbers the distinct keys as they appear. Returns -1 if `distinct` is too short."""
    count = 0
    for index in range(len(keys)):
        look_ahead(table, keys, index)
        slot = slot_of(table, distinct, keys[index])
        if table[slot] < 0:
            if count == len(distinct):
                return -1
            table[slot], distinct[count], firsts[count] = count, keys[index], index
            count += 1
        codes[index] = table[slot]
    return count


@kernel
def find_keys(wanted: Array, table: Array, distinct: Array, found: Array) -> None:
    """Looks up the number that `number_keys` gave each wanted key, or -1."""
    for index in range(len(wanted)):
        look_ahead(table, wanted, index)
        found[index] = table[slot_of(table, distinct, wanted[index])]


_C1, _C2 = uint64(0x87C37B91114253D5), uint64(0x4CF5AD432745937F)


_TAIL_MASKS = (tri(16, k=-1, dtype=uint8) * uint8(0xFF)).view(uint64)  # row n keeps n bytes


@step
def _rotate(word: Any, bits: int) -> Any:
    return word << uint64(bits) | word >> uint64(64 - bits)


@step
def _avalanche(word: Any) -> Any:
    word = (word ^ word >> uint64(33)) * uint64(0xFF51AFD7ED558CCD)
    word = (word ^ word >> uint64(33)) * uint64(0xC4CEB9FE1A85EC53)
    return word ^ word >> uint64(33)


@step
def murmur_pair(content: Array, at: int, stop: int) -> tuple[Any, Any]:
    """Computes both halves of MurmurHash3 x64-128, seed 0. Reads up to 16 bytes past `stop`."""
    length = uint64(stop - at)
    low = high = uint64(0)
    while stop - at >= 16:
        low ^= _rotate(load_word(content, at) * _C1, 31) * _C2
        low = (_rotate(low, 27) + high) * uint64(5) + uint64(0x52DCE729)
        high ^= _rotate(load_word(content, at + 8) * _C2, 33) * _C1
        high = (_rotate(high, 31) + low) * uint64(5) + uint64(0x38495AB5)
        at += 16
    tail = uint64(stop - at)
    low ^= _rotate((load_word(content, at) & _TAIL_MASKS[tail, 0]) * _C1, 31) * _C2
    high ^= _rotate((load_word(content, at + 8) & _TAIL_MASKS[tail, 1]) * _C2, 33) * _C1
    low, high = low ^ length, high ^ length
    low += high
    high += low
    low, high = _avalanche(low), _avalanche(high)
    return low + high, low + high + high


@step
def murmur(content: Array, at: int, stop: int) -> Any:
    return murmur_pair(content, at, stop)[0]


# No UTF-8 has the byte 0xFF, so no text cancels one of these and so makes a product zero.
_SALTS = tuple(
    uint64(int.from_bytes(sha256(bytes([number])).digest()[:8]) | 0xFF << 24) for number in range(8)
)


@step
def _block(content: Array, at: int, salt: int) -> Any:
    first, second = load_word(content, at), load_word(content, at + 8)
    return folded_product(first ^ _SALTS[salt], second ^ _SALTS[salt + 1])


@step
def quick_hash(content: Array, at: int, stop: int) -> Any:
    """Hashes by folded products, as XXH3 does. Most words and shingles take the same branches."""
    state = uint64(stop - at) * _C1
    while stop - at > 48:
        state = _avalanche(state + _block(content, at, 0) + _block(content, at + 16, 2))
        at += 32
    if stop - at >= 16:
        middle = (at + stop >> 1) - 8
        state += _block(content, at, 0) + _block(content, middle, 2) + _block(content, stop - 16, 4)
    else:
        first = load_word(content, at) & _TAIL_MASKS[uint64(stop - at), 0]
        second = load_word(content, at + 8) & _TAIL_MASKS[uint64(stop - at), 1]
        state += folded_product(first ^ _SALTS[6], second ^ _SALTS[7])
    return folded_product(state, _C2)


@kernel
def hash_runs(
    content: Array, units: Array, starts: Array, ends: Array, width: int, quick: bool, hashes: Array
) -> None:
    """Hashes each run of `width` units, or all the units of a shorter document."""
    token = 0
    for document in range(len(units) - 1):
        first, stop = units[document], units[document + 1]
        reach = max(min(width, stop - first) - 1, 0)
        firsts, lasts, own = starts[first : stop - reach], ends[first + reach :], hashes[token:]
        if quick:
            for run in range(len(firsts)):
                own[run] = quick_hash(content, firsts[run], lasts[run])
        else:
            for run in range(len(firsts)):
                own[run] = murmur(content, firsts[run], lasts[run])
        token += len(firsts)
