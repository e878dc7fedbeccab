"""Kernels that cut UTF-8 text into words.

`mark_words` classifies the text once, a block of STRIDE bytes at a time, and notes the bounds of
the words as bits. The others only follow those bits. A mask has one bit for each byte of a block.
"""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import (
    SHORT_STRIDE,
    STRIDE,
    bytes_within,
    copy_lowered,
    copy_short_stride,
    load_word,
    popcount,
    trailing_zeros,
)
from beam_ssj.native.scanning import character_at
from beam_ssj.text.character_classes import (
    HALF_FLAG,
    LETTER,
    MARK,
    SELECTOR,
    SEPARATOR,
    SIGN,
    WORD_OF_ITS_OWN,
    Alphabet,
    MarkedWords,
    Ranges,
    Words,
)
from beam_ssj.text.punctuation_kernels import is_punctuation, sort_signs

_SPACE, _BANG, _CAPITAL_A, _PAST_CAPITAL_Z = b" !A["
_FIRST_LEAD, _PAST_LEADS = 0xC0, 0xF8  # the first bytes of the characters beyond ASCII
_ONE, _NONE, _LAST = uint64(1), uint64(0), uint64(STRIDE - 1)
_SURE_BITS = 56  # At least this many bits follow any bit in the eight bytes that start with it.


@step
def _bytes_among(content: Array, at: int, ranges: Ranges) -> Any:
    found = _NONE
    for start, stop in ranges:
        found |= bytes_within(content, at, start, stop)
    return found


@step
def _bit(place: Any) -> Any:
    return _ONE << uint64(place)


@step
def _copy_block(content: Array, at: int, lowers: bool, out: Array) -> None:
    """Copies a block. What the last one lacks stays as it is in `out`."""
    past_capitals = _PAST_CAPITAL_Z if lowers else _CAPITAL_A
    if at + STRIDE <= len(content):
        copy_lowered(content, at, out, at, bytes_within(content, at, _CAPITAL_A, past_capitals))
        return
    while at < len(content):
        byte = content[uint64(at)]
        out[uint64(at)] = byte | _SPACE * (_CAPITAL_A <= byte < past_capitals)
        at += 1


@step
def _next_state(kind: Any, in_word: Any) -> tuple[Any, Any]:
    """Whether a character continues the open word, and the class of the word that holds it.

    `in_word` is the class of the open word, or SEPARATOR if there is none.
    """
    if kind == MARK:
        return in_word != SEPARATOR, in_word or LETTER
    if kind == SELECTOR:
        return in_word != SEPARATOR, in_word
    if kind == in_word == HALF_FLAG:
        return True, WORD_OF_ITS_OWN
    return kind == in_word == LETTER, min(kind, WORD_OF_ITS_OWN)


@step
def _punctuation(
    content: Array, at: int, doubtful: Any, offsets: Array, text: int, classes: Array
) -> Any:
    """Gives those of the doubtful signs that are punctuation. None lies before this text."""
    found = _NONE
    while doubtful:
        place = trailing_zeros(doubtful)
        doubtful &= doubtful - _ONE
        while at + place >= offsets[text + 1]:
            text += 1
        start, stop = offsets[text], offsets[text + 1]
        found |= uint64(is_punctuation(content, at + place, start, stop, classes)) << uint64(place)
    return found


@kernel
def mark_words(content: Array, offsets: Array, alphabet: Alphabet, out: MarkedWords) -> None:
    """Fills `out` for the texts between the offsets, which run from 0 to the end of `content`."""
    classes, copy = alphabet.classes, out.content
    text = words = 0
    # The first three say how the block before ended. A character may reach into this block.
    was_letter = was_in_word = earlier_signs = letters_due = members_due = _NONE
    in_word, in_word_until = int64(SEPARATOR), -1  # as the last character beyond ASCII left it
    for block in range(len(out.firsts)):
        at = block * STRIDE
        _copy_block(content, at, alphabet.lowers_ascii, copy)
        within = ~_NONE if at + STRIDE <= len(content) else _bit(len(content) - at) - _ONE
        text_starts, first_text = _NONE, text
        while text < len(offsets) and offsets[text] < at + STRIDE:
            text_starts, text = text_starts | _bit(offsets[text] - at), text + 1

        letters = _bytes_among(copy, at, alphabet.ascii_letters) & within
        signs = _bytes_among(copy, at, alphabet.ascii_signs) & within
        if classes[_BANG] == SIGN:
            sure, doubtful = sort_signs(copy, at, signs, earlier_signs)
            sure |= _punctuation(content, at, doubtful, offsets, max(first_text - 1, 0), classes)
            signs, earlier_signs = signs & ~sure, signs

        # `members` are the bytes of all words, and an ASCII letter continues any of `letters`.
        ascii_letters, firsts = letters, signs
        members, letters = letters | signs | members_due, letters | letters_due
        letters_due = members_due = _NONE
        leads = bytes_within(copy, at, _FIRST_LEAD, _PAST_LEADS) & within
        while leads:
            place = trailing_zeros(leads)
            leads &= leads - _ONE
            if text_starts & _bit(place):
                in_word = SEPARATOR
            elif in_word_until != at + place:
                in_word = LETTER if (letters << _ONE | was_letter) & _bit(place) else SEPARATOR
            point, length = character_at(content, at + place)
            goes_on, kind = _next_state(int64(classes[point]), in_word)
            own = _bit(length) - _ONE if kind != SEPARATOR else _NONE
            here, members_due = own << uint64(place), own >> _ONE >> (_LAST - uint64(place))
            members |= here
            firsts |= _NONE if goes_on else here & _bit(place)
            if kind == LETTER:
                letters, letters_due = letters | here, members_due
            in_word = SEPARATOR if kind == WORD_OF_ITS_OWN else kind
            in_word_until = at + place + length

        firsts |= ascii_letters & (~(letters << _ONE | was_letter) | text_starts)
        out.firsts[block] = firsts
        out.pasts[block] = (members << _ONE | was_in_word) & (~members | firsts)
        was_letter, was_in_word = letters >> _LAST, members >> _LAST
        for begun in range(first_text, text):
            out.offsets[begun] = words + popcount(firsts & _bit(offsets[begun] - at) - _ONE)
        words += popcount(firsts)


@step
def _word_end(pasts: Array, first: int) -> int:
    """Finds the next bit after a word's first. `pasts` is the masks, viewed as bytes."""
    at = first + 1
    while True:
        following = load_word(pasts, at >> 3) >> uint64(at & 7)
        if following:
            return at + trailing_zeros(following)
        at += _SURE_BITS


@kernel
def locate_words(firsts: Array, pasts: Array, edges: Array) -> None:
    """Writes where each word starts and ends."""
    count = 0
    for block in range(len(firsts)):
        left = firsts[block]
        while left:
            first = block * STRIDE + trailing_zeros(left)
            left &= left - _ONE
            edges[uint64(count)], edges[uint64(count + 1)] = first, _word_end(pasts, first)
            count += 2


@kernel
def copy_words(content: Array, firsts: Array, pasts: Array, out: Words) -> int:
    """Copies the words, each followed by one space, and counts these bytes.

    It reads and writes up to SHORT_STRIDE bytes past the last word.
    """
    written = count = 0
    for block in range(len(firsts)):
        left = firsts[block]
        while left:
            first = block * STRIDE + trailing_zeros(left)
            left &= left - _ONE
            length, copied = _word_end(pasts, first) - first, SHORT_STRIDE
            copy_short_stride(content, first, out.content, written)
            while copied < length:
                copy_short_stride(content, first + copied, out.content, written + copied)
                copied += SHORT_STRIDE
            out.starts[uint64(count)], out.ends[uint64(count)] = written, written + length
            out.content[uint64(written + length)] = _SPACE
            written, count = written + length + 1, count + 1
    return written
