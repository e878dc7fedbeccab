"""The text of an XML element, for the usual case. All else is left to an XML parser."""

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import (
    STRIDE,
    bytes_within,
    copy_stride,
    load_word,
    trailing_zeros,
)

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _AND, _APOSTROPHE = b"\t\n\r \"#&'"
_ZERO, _SEMICOLON, _LESS, _MORE, _BRACKET = b"0;<>]"
_LT, _GT, _AMP, _QUOT, _APOS = (
    int.from_bytes(name, "little") for name in (b"&lt;", b"&gt;", b"&amp;", b"&quot;", b"&apos;")
)


@step
def _is_allowed(character: int) -> bool:
    return character >= _SPACE or character in (_TAB, _LF, _CR)


@step
def _reference(xml: Array, at: int) -> tuple[int, int]:
    """The ASCII character that it stands for, and its length. That is 0 for any other."""
    word = int64(load_word(xml, at))
    if word & 0xFFFFFFFF == _LT:
        return _LESS, 4
    if word & 0xFFFFFFFF == _GT:
        return _MORE, 4
    if word & 0xFFFFFFFFFFFF == _QUOT:
        return _QUOTE, 6
    if word & 0xFFFFFFFFFF == _AMP:
        return _AND, 5
    if word & 0xFFFFFFFFFFFF == _APOS:
        return _APOSTROPHE, 6
    number, size = 0, 2
    while size < 7 and _ZERO <= xml[at + size] < _ZERO + 10:
        number, size = 10 * number + xml[at + size] - _ZERO, size + 1
    is_decimal = xml[at + 1] == _HASH and xml[at + size] == _SEMICOLON
    return number, size + 1 if is_decimal and number < 0x80 and _is_allowed(number) else 0


@step
def _sequence_length(word: int) -> int:
    """Of the UTF-8 that begins with the word's low byte. 0 unless XML allows the character."""
    first, second = word & 0xFF, word >> 8 & 0xFF
    if word & 0xC0E0 == 0x80C0:
        return 2 * (first >= 0xC2)
    if word & 0xC0C0F0 == 0x8080E0:
        code = (first & 0xF) << 12 | (second & 0x3F) << 6 | word >> 16 & 0x3F
        return 3 * (0x800 <= code < 0xD800 or 0xE000 <= code < 0xFFFE)
    plane = (first & 7) << 2 | second >> 4 & 3
    return 4 * (word & 0xC0C0C0F8 == 0x808080F0 and 1 <= plane <= 16)


@step
def _plain_bytes(xml: Array, at: int) -> int:
    """How many of the next STRIDE bytes stand for themselves."""
    plain = bytes_within(xml, at, _SPACE, 0x80) | bytes_within(xml, at, _TAB, _LF + 1)
    markup = bytes_within(xml, at, _AND, _AND + 1) | bytes_within(xml, at, _LESS, _LESS + 1)
    return trailing_zeros(~plain | markup | bytes_within(xml, at, _MORE, _MORE + 1))


@kernel
def unescape(xml: Array, at: int, text: Array) -> tuple[int, int]:
    """Writes the text up to the next "<". Gives that place and the length, which is -1 on doubt."""
    length = 0
    while at < len(xml):
        if at + STRIDE < len(xml):
            copy_stride(xml, at, text, length)
            run = _plain_bytes(xml, at)
            if run == STRIDE:
                at, length = at + STRIDE, length + STRIDE
                continue
            at, length = at + run, length + run
        character, size = int64(xml[uint64(at)]), 1
        if character == _LESS:
            return at, length
        if at + 8 > len(xml):  # no room for the closing tag
            break
        while character >= 0x80 and at + 8 <= len(xml):
            size = _sequence_length(int64(load_word(xml, at)))
            if not size:
                return at, -1
            for offset in range(4):
                text[uint64(length + offset)] = xml[uint64(at + offset)]
            at, length, size = at + size, length + size, 0
            character = int64(xml[uint64(at)])
        if not size:
            continue
        if character == _AND:
            character, size = _reference(xml, at)
        elif character == _CR:
            character, size = _LF, 1 + (xml[at + 1] == _LF)
        elif character == _MORE and xml[at - 1] == _BRACKET == xml[at - 2]:
            break
        if not size or not _is_allowed(character):
            break
        text[uint64(length)] = character
        at, length = at + size, length + 1
    return at, -1
