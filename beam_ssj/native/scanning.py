"""Steps that find bytes and characters in UTF-8, for the kernels of any feature."""

from typing import Any

from numba import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import step
from beam_ssj.native.instructions import STRIDE, bytes_within, trailing_zeros


@step
def next_byte(content: Array, at: int, byte: int) -> int:
    """Returns the position at which the byte next occurs, or the length of the content."""
    while at + STRIDE <= len(content):
        found = bytes_within(content, at, byte, byte + 1)
        if found:
            return at + trailing_zeros(found)
        at += STRIDE
    while at < len(content) and content[uint64(at)] != byte:
        at += 1
    return at


@step
def holds(content: Array, at: int, end: int, word: Array) -> bool:
    matched = 0
    while matched < len(word) and at + matched < end and content[at + matched] == word[matched]:
        matched += 1
    return matched == len(word)


@step
def character_at(content: Array, at: int) -> tuple[Any, int]:
    """Decodes one character, and returns its code point and the number of its bytes."""
    lead = int64(content[at])
    if lead < 0x80:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        point = point << 6 | content[following] & 0x3F
    return point, length


@step
def put_character(out: Array, to: int, point: int) -> int:
    """Encodes one character, and returns the position after it."""
    more = int(point >= 0x80) + int(point >= 0x800) + int(point >= 0x10000)
    out[to] = (0xFF80 >> more & 0xFF) | point >> 6 * more if more else point
    for place in range(1, more + 1):
        out[to + place] = 0x80 | point >> 6 * (more - place) & 0x3F
    return to + more + 1
