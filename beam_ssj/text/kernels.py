"""Kernels that find, count and respell the characters of UTF-8 text."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, copy_stride, trailing_zeros
from beam_ssj.native.scanning import character_at
from beam_ssj.text.character_classes import ASK

_PAST_ASCII = 0x80
_FIRST_LEAD, _PAST_LEADS = 0xC0, 0xF8  # the first bytes of all other characters


@step
def _ascii_run(content: Array, at: int) -> Any:
    """Counts the ASCII bytes that one stride can take, which is 0 where it would pass the end."""
    if content[at] >= _PAST_ASCII or at + STRIDE > len(content):
        return 0
    return trailing_zeros(~bytes_within(content, at, 0, _PAST_ASCII))


@kernel
def mark_points(content: Array, occurs: Array) -> None:
    """Mark the code point of each character that is not ASCII."""
    whole = len(content) - len(content) % STRIDE
    for at in range(0, whole, STRIDE):
        leads = bytes_within(content, at, _FIRST_LEAD, _PAST_LEADS)
        while leads:
            occurs[character_at(content, at + trailing_zeros(leads))[0]] = True
            leads &= leads - uint64(1)
    for at in range(whole, len(content)):
        if content[at] >= _FIRST_LEAD:
            occurs[character_at(content, at)[0]] = True


@kernel
def respell(
    content: Array, offsets: Array, spellings: Array, out: Array, ends: Array, is_left: Array
) -> None:
    """Copy the texts in the table's spelling, and flag those with a character that it lacks.

    Writes up to STRIDE bytes past the last text.
    """
    written = 0
    for document in range(len(is_left)):
        at, stop = offsets[document], offsets[document + 1]
        while at < stop:
            run = min(_ascii_run(content, at), stop - at)
            if run > 0:
                copy_stride(content, at, out, written)
                at, written = at + run, written + run
                continue
            point, length = character_at(content, at)
            if length == 1:
                out[written] = point
                at, written = at + 1, written + 1
                continue
            spelled = int64(spellings[point])
            if spelled == ASK:
                is_left[document] = True
                break
            while spelled > 0:
                out[written] = spelled & 0xFF
                spelled >>= 8
                written += 1
            at += length
        ends[document + 1] = written


@kernel
def locate_points(content: Array, wanted: Array, starts: Array, points: Array) -> int:
    """Lists each character beyond ASCII that is `wanted`. Returns how many there are."""
    count = at = 0
    while at < len(content):
        run = _ascii_run(content, at)
        if run == 0:
            point, run = character_at(content, at)
            if wanted[point]:
                starts[count], points[count] = at, point
                count += 1
        at += run
    return count


@kernel
def count_characters(content: Array, starts: Array, ends: Array, counts: Array) -> None:
    for span in range(len(starts)):
        count = 0
        for at in range(uint64(starts[span]), uint64(ends[span])):
            count += content[at] & 0xC0 != 0x80
        counts[span] = count
