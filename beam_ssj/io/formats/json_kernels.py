"""Parses the usual JSON record, whose wanted fields are scalars at the top, in compiled code.

A record that this does not accept is not thereby bad. A whole parser has the last word.
"""

from typing import Any

import numpy as np
from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, copy_stride, trailing_zeros
from beam_ssj.native.scanning import put_character

_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _POINT, _SPACE = b'"\\,:-+. '
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _ZERO, _NINE, _A, _E, _U, _Z = b"{}[]09aeuz"
_TAB, _LF, _CR = b"\t\n\r"
_SMALL = 0x20  # the bit that lowers a capital
_TRUE, _FALSE, _NULL, _NAN, _INFINITY = map(
    int.from_bytes, (b"true", b"false", b"null", b"NaN", b"Infinity")
)
_VALUE_DUE, _KEY_DUE, _COLON_DUE, _COMMA_DUE = range(4)
_DEEPEST = 60  # the open brackets are the bits of one number
_FAILED = 1 << 62  # a place beyond any record's end

_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEXADECIMAL = np.full(256, -1, np.int64)
_HEXADECIMAL[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@step
def _byte(content: Array, at: int, stop: int) -> Any:
    return int64(content[uint64(at)]) if at < stop else 0


@step
def _code_unit(content: Array, at: int, stop: int) -> Any:
    """Gives the value of the \\uXXXX at this position, or a negative number if there is none."""
    is_escape = _byte(content, at, stop) == _BACKSLASH and _byte(content, at + 1, stop) == _U
    unit = 0 if is_escape else -1
    for place in range(at + 2, at + 6):
        unit = unit << 4 | _HEXADECIMAL[_byte(content, place, stop)]
    return unit


@step
def _copy_code_point(content: Array, at: int, stop: int, out: Array, to: int) -> Any:
    unit, next_unit = _code_unit(content, at, stop), _code_unit(content, at + 6, stop)
    is_pair = (unit >> 10 == 0xD800 >> 10) & (next_unit >> 10 == 0xDC00 >> 10)
    point = 0x10000 + ((unit & 0x3FF) << 10 | next_unit & 0x3FF) if is_pair else unit
    if point < 0 or point >> 11 == 0xD800 >> 11:
        return _FAILED, to
    return at + (12 if is_pair else 6), put_character(out, to, point)


@step
def _copy_string(content: Array, at: int, stop: int, out: Array, to: int) -> Any:
    """Unescapes a string from after its opening quote. Gives the next positions in and out."""
    stride_end, special = at, uint64(0)
    while at < stop:
        if at + STRIDE <= len(content):
            if at >= stride_end:
                stride_end = at + STRIDE
                special = (
                    bytes_within(content, at, _QUOTE, _QUOTE + 1)
                    | bytes_within(content, at, _BACKSLASH, _BACKSLASH + 1)
                    | bytes_within(content, at, 0, _SPACE)
                )
            copy_stride(content, at, out, to)
            ahead = special >> uint64(at + STRIDE - stride_end)
            if not ahead:
                at, to = stride_end, to + stride_end - at
                continue
            plain = trailing_zeros(ahead)
            at, to = at + plain, to + plain
        byte = _byte(content, at, stop)
        if byte == _BACKSLASH:
            meant = _ESCAPED[uint64(_byte(content, at + 1, stop))]
            if meant:
                out[uint64(to)], at, to = meant, at + 2, to + 1
            else:
                at, to = _copy_code_point(content, at, stop, out, to)
        elif byte == _QUOTE:
            return at + 1, to
        elif byte < _SPACE:
            break
        else:
            out[uint64(to)], at, to = byte, at + 1, to + 1
    return _FAILED, to


@step
def _after_digits(content: Array, first: int, stop: int) -> Any:
    at = first
    while _ZERO <= _byte(content, at, stop) <= _NINE:
        at += 1
    return at if at > first else _FAILED


@step
def _after_scalar(content: Array, first: int, stop: int) -> Any:
    """Gives the position after a number or a word, and whether that is null or NaN."""
    is_negative = _byte(content, first, stop) == _MINUS
    at, word = first + is_negative, 0
    while _A <= _byte(content, at, stop) | _SMALL <= _Z and at - first - is_negative < 8:
        at, word = at + 1, word << 8 | _byte(content, at, stop)
    if word:
        is_nothing = (word == _NULL) | (word == _NAN)
        is_known = is_nothing | (word == _TRUE) | (word == _FALSE)
        return at if word == _INFINITY or (is_known and not is_negative) else _FAILED, is_nothing
    at = at + 1 if _byte(content, at, stop) == _ZERO else _after_digits(content, at, stop)
    if _byte(content, at, stop) == _POINT:
        at = _after_digits(content, at + 1, stop)
    if _byte(content, at, stop) | _SMALL == _E:
        sign = _byte(content, at + 1, stop)
        at = _after_digits(content, at + 1 + ((sign == _MINUS) | (sign == _PLUS)), stop)
    return at, False


@step
def _field_named(out: Array, start: int, stop: int, names: Array, bounds: Array) -> Any:
    for field in range(len(bounds) - 1):
        same = bounds[field + 1] - bounds[field] == stop - start
        for offset in range(stop - start if same else 0):
            byte = out[start + offset]
            lowered = byte | _SMALL if _A - _SMALL <= byte <= _Z - _SMALL else byte
            same &= lowered == names[bounds[field] + offset]
        if same:
            return field
    return -1


@kernel
def copy_fields(
    content: Array,
    offsets: Array,
    names: Array,
    name_bounds: Array,
    texts: Array,
    text_offsets: Array,
    others: Array,
    spans: Array,
) -> None:
    """Unescapes the first of the fields into `texts`, and the rest into `others`.

    spans[field, record] is set for each field that an accepted record has. The names are lowered.
    """
    others_end = 0
    for record in range(len(offsets) - 1):
        at, stop, texts_end = offsets[record], offsets[record + 1], text_offsets[record]
        due, field, brackets, may_close = _VALUE_DUE, -1, 1, False
        while at < stop:
            byte, first = _byte(content, at, stop), at
            at += 1
            if (byte == _SPACE) | (byte == _LF) | (byte == _CR) | (byte == _TAB):
                continue
            is_nested, in_object = brackets > 1, brackets & 1
            out, start = (texts, texts_end) if field == 0 else (others, others_end)
            end = start
            if is_nested and may_close and byte == (_OBJECT_END if in_object else _ARRAY_END):
                due, brackets = _COMMA_DUE, brackets >> 1
            elif is_nested and due == _COMMA_DUE and byte == _COMMA:
                due, may_close = _KEY_DUE if in_object else _VALUE_DUE, False
            elif due == _COLON_DUE and byte == _COLON:
                due = _VALUE_DUE
            elif due == _VALUE_DUE and field < 0 and byte | _SMALL == _OBJECT:  # or an array
                brackets, may_close = brackets << 1 | (byte == _OBJECT), True
                due = _KEY_DUE if byte == _OBJECT else _VALUE_DUE
                at = _FAILED if brackets >> _DEEPEST else at
            elif due == _VALUE_DUE or (due == _KEY_DUE and byte == _QUOTE):
                if byte == _QUOTE:
                    at, end = _copy_string(content, at, stop, out, start)
                else:
                    at, is_nothing = _after_scalar(content, first, stop)
                    for place in range(first, first if is_nothing or at > stop else at):
                        out[end], end = content[place], end + 1
                if due == _KEY_DUE:
                    due, may_close = _COLON_DUE, False
                    if brackets >> 1 == 1:
                        field = _field_named(out, start, end, names, name_bounds)
                    continue
                if field >= 0:
                    at = at if spans[field, record, 0] < 0 else _FAILED
                    spans[field, record, 0], spans[field, record, 1] = start, end
                    texts_end, others_end = (end, others_end) if field == 0 else (texts_end, end)
                due, field, may_close = _COMMA_DUE, -1, True
            else:
                at = _FAILED
        if at != stop or brackets != 1:
            texts_end = text_offsets[record]
            for field in range(len(spans)):
                spans[field, record, 0] = -1
        text_offsets[record + 1] = texts_end


@kernel
def find_outer_marks(content: Array, state: Array, marks: Array) -> int:
    """Finds the outermost brackets, and the commas of an outermost array. Gives their number.

    `state` goes on to the next piece of the file, and starts with the depth.
    """
    depth, in_array, in_string, is_escaped = state[0], state[1], state[2], state[3]
    count = 0
    for at in range(len(content)):
        byte, is_mark = content[uint64(at)], False
        if is_escaped:
            is_escaped = 0
        elif byte == _QUOTE:
            in_string ^= 1
        elif in_string:
            is_escaped = int64(byte == _BACKSLASH)
        elif byte | _SMALL == _OBJECT:
            is_mark, in_array = depth == 0, in_array if depth else int64(byte == _ARRAY)
            depth += 1
        elif byte | _SMALL == _OBJECT_END and depth:
            depth -= 1
            is_mark = depth == 0
        elif byte == _COMMA:
            is_mark = depth == 1 and in_array == 1
        if is_mark:
            marks[count] = at
            count += 1
    state[0], state[1], state[2], state[3] = depth, in_array, in_string, is_escaped
    return count
