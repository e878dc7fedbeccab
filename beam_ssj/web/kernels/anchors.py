"""Lowers the case of texts and collapses their white space."""

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel
from beam_ssj.native.scanning import character_at

_SPACE = ord(" ")


@kernel
def normalize(
    content: Array, offsets: Array, spellings: Array, out: Array, bounds: Array, is_left: Array
) -> None:
    """Writes the texts' normal forms, and marks in `is_left` those that need Python.

    `spellings` has each code point's UTF-8 as a little-endian number, or 0 if it needs Python.
    """
    to = 0
    for text in range(len(is_left)):
        at, first = offsets[text], to
        while at < offsets[text + 1]:
            point, size = character_at(content, at)
            spelling = int(spellings[point]) if point < len(spellings) else 0
            at += size
            if spelling == 0:
                is_left[text], to = True, first
                break
            if spelling == _SPACE and (to == first or out[to - 1] == _SPACE):
                continue
            while spelling:
                out[to] = spelling & 0xFF
                to, spelling = to + 1, spelling >> 8
        to -= to > first and out[to - 1] == _SPACE
        bounds[text + 1] = to
