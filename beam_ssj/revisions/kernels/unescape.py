"""Finds and unescapes the texts in a dump's XML. Anything unusual is left to the XML parser."""

from numpy import frombuffer, int64, uint8, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, phase, step
from beam_ssj.native.instructions import (
    STRIDE,
    bytes_within,
    copy_stride,
    load_word,
    trailing_zeros,
)
from beam_ssj.native.scanning import holds, next_byte

PADDING = STRIDE  # what may be written past the last text
_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _AND, _APOSTROPHE = b"\t\n\r \"#&'"
_ZERO, _SEMICOLON, _LESS, _MORE, _BRACKET, _BANG, _DASH = b"0;<>]!-"
_TEXT_TAG, _TEXT_END, _CDATA = (frombuffer(each, uint8) for each in (b"<text", b"</text>", b"<!["))
_LT, _GT, _AMP, _QUOT, _APOS = (
    int.from_bytes(name, "little") for name in (b"&lt;", b"&gt;", b"&amp;", b"&quot;", b"&apos;")
)


@step
def _is_allowed(character: int) -> bool:
    return character >= _SPACE or character in (_TAB, _LF, _CR)


@step
def _reference(xml: Array, at: int) -> tuple[int, int]:
    """Returns the ASCII character that a reference stands for and its length, or the length 0."""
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
    """Returns the length of the character at the word's low byte, or 0 if XML forbids it."""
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
    """Counts how many of the next STRIDE bytes stand for themselves."""
    plain = bytes_within(xml, at, _SPACE, 0x80) | bytes_within(xml, at, _TAB, _LF + 1)
    markup = bytes_within(xml, at, _AND, _AND + 1) | bytes_within(xml, at, _LESS, _LESS + 1)
    return trailing_zeros(~plain | markup | bytes_within(xml, at, _MORE, _MORE + 1))


@phase
def unescape(xml: Array, at: int, text: Array) -> tuple[int, int]:
    """Writes the text up to the next "<". Returns that place, and the length or -1 if in doubt."""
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


@step
def _text_start(xml: Array, at: int) -> int:
    """Returns where the content begins if this is a <text> of the usual form, and otherwise -1."""
    if not holds(xml, at, len(xml), _TEXT_TAG):
        return -1
    name_end, is_quoted = at + len(_TEXT_TAG), False
    for place in range(name_end, len(xml)):
        byte = xml[place]
        if byte == _MORE and not is_quoted:
            return place + 1 if xml[place - 1] == _QUOTE or place == name_end else -1
        if byte == _LESS or byte == _APOSTROPHE or (place == name_end and byte > _SPACE):  # noqa: SIM109
            break
        is_quoted ^= byte == _QUOTE
    return -1


@step
def _after_hidden(xml: Array, at: int) -> int:
    """Returns the end of the comment or CDATA that begins here, or -1 if it is not in sight."""
    closer = _BRACKET if holds(xml, at, len(xml), _CDATA) else _DASH
    at = next_byte(xml, at + len("<!----"), _MORE)
    while at < len(xml) and not xml[at - 1] == xml[at - 2] == closer:
        at = next_byte(xml, at + 1, _MORE)
    return at + 1 if at < len(xml) else -1


@kernel
def find_texts(
    xml: Array, starts_in_text: bool, unescapes: bool, texts: Array, spans: Array
) -> tuple[int, int, bool]:
    """Each row of `spans` becomes a text's start and stop in `xml`, and its end in `texts`.

    Gives their number, where an unfinished one begins, and whether the XML ends outside comments.
    """
    count, used, at, start = 0, 0, int64(0), int64(0 if starts_in_text else -1)
    while True:
        if start >= 0:
            at, length = unescape(xml, start, texts[used:]) if unescapes else (start, 0)
            at = next_byte(xml, at, _LESS)
            if at == len(xml):
                return count, start, True
            if at > start and length >= 0 and holds(xml, at, len(xml), _TEXT_END):
                used += length
                spans[count, 0], spans[count, 1], spans[count, 2] = start, at, used
                count += 1
        at = next_byte(xml, at, _LESS)
        if at + 1 >= len(xml):
            return count, len(xml), True
        start = _text_start(xml, at)
        at = _after_hidden(xml, at) if xml[at + 1] == _BANG else at + 1
        if at < 0:
            return count, len(xml), False
