"""The kernel that cuts texts into lines or paragraphs."""

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, trailing_zeros

_TAB, _LF, _CR, _SPACE = 9, 10, 13, 32


@step
def _past_line(content: Array, at: int, stop: int) -> int:
    """Finds where the next line starts. LF, CRLF and CR all end a line."""
    while at < stop and content[uint64(at)] != _LF and content[uint64(at)] != _CR:
        if at + STRIDE <= stop:
            ends = bytes_within(content, at, _LF, _LF + 1) | bytes_within(content, at, _CR, _CR + 1)
            at += trailing_zeros(ends)
        else:
            at += 1
    is_pair = at + 1 < stop and content[at] == _CR and content[at + 1] == _LF
    return min(at + 1 + is_pair, stop)


@step
def _is_blank(content: Array, at: int, stop: int) -> bool:
    while at < stop and (content[at] == _SPACE or _TAB <= content[at] <= _CR):
        at += 1
    return at == stop


@kernel
def split_lines(content: Array, offsets: Array, paragraphs: bool, starts: Array) -> int:
    """Writes where each line starts or, for `paragraphs`, each first line after blank ones."""
    count = 0
    for text in range(len(offsets) - 1):
        at, stop, follows_blank = offsets[text], offsets[text + 1], False
        while at < stop:
            past = _past_line(content, at, stop)
            is_blank = paragraphs and _is_blank(content, at, past)
            if not paragraphs or at == offsets[text] or (follows_blank and not is_blank):
                starts[count] = at
                count += 1
            at, follows_blank = past, is_blank
    return count
