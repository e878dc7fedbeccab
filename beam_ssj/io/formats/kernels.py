"""Holds the compiled loops that cut lines and compute the digests of records."""

from typing import Any

from numpy import uint32, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, load_word, trailing_zeros

_ODD = uint64(0x9E3779B97F4A7C15)
_LF, _CR = b"\n\r"


@kernel
def find_line_ends(content: Array, at: int, ends: Array) -> int:
    """Lists the offsets after the line ends from `at` on, until `ends` is full. Counts them."""
    count = 0
    for block in range(at, len(content), STRIDE):
        if block + STRIDE <= len(content):
            candidates = bytes_within(content, block, _LF, _CR + 1)
        else:
            candidates = (uint64(1) << uint64(len(content) - block)) - uint64(1)
        while candidates:
            past = block + trailing_zeros(candidates) + 1
            candidates &= candidates - uint64(1)
            byte = content[uint64(past - 1)]
            if byte == _LF or (byte == _CR and (past == len(content) or content[past] != _LF)):
                ends[uint64(count)] = past
                count += 1
                if count == len(ends):
                    return count
    return count


@step
def _mixed(state: Any, word: Any) -> Any:
    """Mixes in a word. A change in that word alone always changes the state."""
    state = (state ^ word) * _ODD
    return state ^ state >> uint64(29)


@kernel
def add_to_digests(content: Array, offsets: Array, digests: Array) -> None:
    """Mixes each string into its digest, in four lanes so that the multiplications overlap."""
    for index in range(len(digests)):
        at, stop = offsets[index], offsets[index + 1]
        a = b = c = d = _mixed(uint64(digests[index]) << uint64(32), uint64(stop - at))
        while stop - at >= 32:
            a, b = _mixed(a, load_word(content, at)), _mixed(b, load_word(content, at + 8))
            c, d = _mixed(c, load_word(content, at + 16)), _mixed(d, load_word(content, at + 24))
            at += 32
        while stop - at >= 8:
            a = _mixed(a, load_word(content, at))
            at += 8
        tail = uint64(0)
        for place in range(at, stop):
            tail = tail << uint64(8) | uint64(content[uint64(place)])
        a = _mixed(_mixed(_mixed(_mixed(a, tail), b), c), d)
        digests[index] = uint32(a * _ODD >> uint64(32))
