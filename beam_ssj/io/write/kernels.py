"""The compiled loop that finds the members of JSON objects."""

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, trailing_zeros

_QUOTE, _BACKSLASH, _COMMA, _COLON, _OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END = b'"\\,:{}[]'


@step
def _closing_quote(content: Array, opening: int, stop: int) -> int:
    at = opening + 1
    while at < stop:
        if content[uint64(at)] == _QUOTE:
            before = at - 1
            while content[uint64(before)] == _BACKSLASH:
                before -= 1
            if (at - before) & 1:
                break
            at += 1
        elif at + STRIDE <= stop:
            at += trailing_zeros(bytes_within(content, at, _QUOTE, _QUOTE + 1))
        else:
            at += 1
    return at


@kernel
def find_members(content: Array, starts: Array, stops: Array, out: Array) -> int:
    """For the valid objects in some spans, rows of the span's number and of where a member
    begins, has its colon, and ends. Gives their number, which `out` may have no room for.
    """
    count = 0
    for span in range(len(starts)):
        at, stop, depth, begins, colon = starts[span], stops[span], 0, 0, -1
        while at < stop:
            byte = content[uint64(at)]
            depth += (byte == _OBJECT) | (byte == _ARRAY)
            if byte == _QUOTE:
                at = _closing_quote(content, at, stop)
            elif depth == 1 and byte == _COLON:
                colon = at
            elif depth == 1 and (byte == _OBJECT) | (byte == _COMMA) | (byte == _OBJECT_END):
                if colon >= 0 and count < len(out):
                    out[count, 0], out[count, 1] = span, begins
                    out[count, 2], out[count, 3] = colon, at
                count += colon >= 0
                begins, colon = at + 1, -1
            depth -= (byte == _OBJECT_END) | (byte == _ARRAY_END)
            at += 1
    return count
