"""Finding the strings of the links in JSON whose syntax has been checked.

A list of flat objects of strings is read here. A page with anything else is marked as odd.
"""

from typing import Any

from numpy import uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import STRIDE, bytes_within, load_word, trailing_zeros
from beam_ssj.native.scanning import put_character

PADDING = STRIDE  # what the kernel may read past the last page
_QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE, _OPEN, _CLOSE, _U = b'"\\:, {}u'
_BACKSPACE, _FEED, _NEWLINE, _RETURN, _TAB = b"bfnrt"
_URL, _TEXT, _REL, _PATH, _ANCHOR = (
    uint64(int.from_bytes(word, "little"))
    for word in (b"url", b"text", b"rel", b"path", b"A@/href")
)


@step
def _word(content: Array, start: int, end: int) -> Any:
    """A string of up to seven bytes, none of them NUL at its end, as a number. Otherwise 0."""
    if end - start > 7 or content[end - 1] == 0:
        return uint64(0)
    return load_word(content, start) & (uint64(1) << uint64(8 * (end - start))) - uint64(1)


@step
def _after_spaces(content: Array, at: int) -> int:
    while content[at] <= _SPACE:
        at += 1
    return at


@step
def _hexadecimal(content: Array, at: int) -> int:
    number = 0
    for place in range(at, at + 4):
        number = 16 * number + (content[place] & 15) + 9 * (content[place] >> 6)
    return number


@step
def _escaped(letter: int) -> int:
    for each, meaning in (_BACKSPACE, 8), (_FEED, 12), (_NEWLINE, 10), (_RETURN, 13), (_TAB, 9):
        if letter == each:
            return meaning
    return letter


@step
def _string(content: Array, at: int) -> tuple[int, int]:
    """Unescapes it in place. Gives its new end, or -1 if it is no text, and what follows it."""
    run = STRIDE
    while run == STRIDE:
        quotes = bytes_within(content, at, _QUOTE, _QUOTE + 1)
        run = trailing_zeros(quotes | bytes_within(content, at, _BACKSLASH, _BACKSLASH + 1))
        at += run
    to = at
    while content[at] != _QUOTE:
        if content[at] != _BACKSLASH:
            content[to] = content[at]
            to, at = to + 1, at + 1
        elif content[at + 1] != _U:
            content[to] = _escaped(int(content[at + 1]))
            to, at = to + 1, at + 2
        else:
            point, at = _hexadecimal(content, at + 2), at + 6
            if point >> 11 == 0xD800 >> 11:
                low = _hexadecimal(content, at + 2)
                is_escape = content[at] == _BACKSLASH and content[at + 1] == _U
                if point >= 0xDC00 or not is_escape or low >> 10 != 0xDC00 >> 10:
                    return -1, at
                point, at = 0x10000 + ((point & 0x3FF) << 10 | low & 0x3FF), at + 6
            to = put_character(content, to, point)
    return to, at + 1


@step
def _object(content: Array, at: int, spans: Array, link: int) -> tuple[int, bool]:
    """From after its brace. Gives what follows it, or -1 if it is odd, and whether it is an <a>."""
    for column in range(6):
        spans[column, link] = 0
    is_anchor = False
    at = _after_spaces(content, at)
    while content[at] == _QUOTE:
        start = at + 1
        end, at = _string(content, start)
        if end < 0:
            return -1, False
        name = _word(content, start, end)
        start = _after_spaces(content, _after_spaces(content, at) + 1) + 1
        if content[start - 1] != _QUOTE:
            return -1, False
        end, at = _string(content, start)
        if end < 0:
            return -1, False
        if name == _PATH:
            is_anchor = _word(content, start, end) == _ANCHOR
        elif name == _URL or name == _TEXT or name == _REL:  # noqa: SIM109
            column = 2 * (name == _TEXT) + 4 * (name == _REL)
            spans[column, link], spans[column + 1, link] = start, end
        at = _after_spaces(content, at)
        at = _after_spaces(content, at + (content[at] == _COMMA))
    return at + 1, is_anchor


@kernel
def find_links(content: Array, offsets: Array, spans: Array, bounds: Array, is_odd: Array) -> None:
    """The rows of `spans` become the start and end of each <a>'s url, text and rel, 0 if missing.

    `offsets` bounds the pages' lists in `content`, and `bounds` their links.
    """
    link = 0
    for page in range(len(is_odd)):
        at = _after_spaces(content, offsets[page] + 1) if content[offsets[page]] == 0x5B else -1
        while at >= 0 and content[at] == _OPEN:
            at, is_anchor = _object(content, at + 1, spans, link)
            link += is_anchor
            if at >= 0:
                at = _after_spaces(content, at)
                at = _after_spaces(content, at + (content[at] == _COMMA))
        is_odd[page] = at != offsets[page + 1] - 1 or content[at] != 0x5D
        bounds[page + 1] = link
