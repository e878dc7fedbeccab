"""Kernels that cut UTF-8 text into words, and hash those.

`mark_words` classifies the text once, a block of STRIDE bytes at a time, and notes the bounds of
the words as bits. The others only follow those bits. A mask has one bit for each byte of a block.
"""

from typing import Any

from numpy import int64, tri, uint8, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import (
    SHORT_STRIDE,
    STRIDE,
    bytes_within,
    copy_lowered,
    copy_short_stride,
    folded_product,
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
    Marks,
    Ranges,
)
from beam_ssj.text.punctuation_kernels import is_punctuation, sort_signs

_SPACE, _BANG, _CAPITAL_A, _PAST_CAPITAL_Z = b" !A["
_FIRST_LEAD, _PAST_LEADS = 0xC0, 0xF8  # the first bytes of the characters beyond ASCII
_ONE, _NONE, _LAST = uint64(1), uint64(0), uint64(STRIDE - 1)
_EACH_BYTE, _ODD = uint64(0x0101010101010101), uint64(0x9E3779B97F4A7C15)
# Row n fills all but n of 16 bytes with 0xFF, which no UTF-8 has. Each salt has another byte after
# that one, so no short word cancels a salt and makes a product zero.
_FILLS = (~(tri(17, 16, -1, uint8) * uint8(0xFF))).view(uint64)
_FIRST_SALT, _SECOND_SALT = uint64(0x6E340B9CFFB37A98), uint64(0x4BF5122FFF4554C5)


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
def mark_words(content: Array, offsets: Array, alphabet: Alphabet, out: Marks) -> None:
    """Fills `out` for the texts between the offsets, which run from 0 to the end of `content`."""
    classes, copy = alphabet.classes, out.content
    text = words = 0
    # The first three say how the block before ended. A character may reach into this block.
    was_letter = was_in_word = earlier_signs = letters_due = members_due = _NONE
    in_word, in_word_until = SEPARATOR, -1  # as the last character beyond ASCII left it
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
    following = load_word(pasts, at >> 3) >> uint64(at & 7)
    while not following:
        at = (at | 7) + 1
        following = load_word(pasts, at >> 3)
    return at + trailing_zeros(following)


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
def copy_words(
    content: Array, firsts: Array, pasts: Array, out: Array, starts: Array, ends: Array
) -> int:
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
            copy_short_stride(content, first, out, written)
            while copied < length:
                copy_short_stride(content, first + copied, out, written + copied)
                copied += SHORT_STRIDE
            starts[uint64(count)], ends[uint64(count)] = written, written + length
            out[uint64(written + length)] = _SPACE
            written, count = written + length + 1, count + 1
    return written


@step
def _stirred(state: Any) -> Any:
    """Mixes the hash of some words before the next word's is added. It loses nothing."""
    return (state ^ state >> uint64(32)) * _ODD


@step
def _folded(content: Array, at: int, length: Any, state: Any) -> Any:
    """Adds up to 16 bytes to a hash by one folded product, as XXH3 does."""
    first = load_word(content, at) | _FILLS[uint64(length), 0]
    second = load_word(content, at + 8) | _FILLS[uint64(length), 1]
    return folded_product(first ^ _FIRST_SALT, second ^ _SECOND_SALT ^ state)


@step
def _word_hash(content: Array, at: int, past: int) -> Any:
    state = _NONE
    while past - at > 16:
        at, state = at + 16, _folded(content, at, 16, state)
    return _folded(content, at, past - at, state)


@kernel
def hash_words(content: Array, firsts: Array, pasts: Array, hashes: Array) -> None:
    count = 0
    for block in range(len(firsts)):
        left = firsts[block]
        while left:
            first = block * STRIDE + trailing_zeros(left)
            left &= left - _ONE
            hashes[uint64(count)] = _word_hash(content, first, _word_end(pasts, first))
            count += 1


@step
def _next_space(content: Array, at: int, stop: int) -> int:
    while at < stop:
        others = load_word(content, at) ^ _EACH_BYTE * uint64(_SPACE)
        # The lowest byte that borrows in this subtraction is the first that is zero.
        spaces = (others - _EACH_BYTE) & ~others & _EACH_BYTE << uint64(7)
        if spaces:
            return min(at + (trailing_zeros(spaces) >> 3), stop)
        at += 8
    return stop


@kernel
def hash_phrases(content: Array, starts: Array, ends: Array, hashes: Array) -> None:
    """Hashes each span from the hashes of its words, which single spaces part."""
    for span in range(len(starts)):
        at, state = starts[span], _NONE
        while at <= ends[span]:
            past = _next_space(content, at, ends[span])
            at, state = past + 1, _stirred(state) + _word_hash(content, at, past)
        hashes[span] = state


@kernel
def hash_shingles(words: Array, offsets: Array, width: int, room: Array) -> int:
    """Combines the hashes of each run of words as `hash_phrases` does, and mixes the result.

    It takes one word of as many runs as fit the `room` at a time, since such a loop is vectorised.
    The results replace the first of `words`, and it returns their number.
    """
    done = 0
    for text in range(len(offsets) - 1):
        length = min(width, offsets[text + 1] - offsets[text])
        stop = offsets[text + 1] - max(length - 1, 0)
        for first in range(offsets[text], stop, len(room)):
            states = room[: stop - first]
            for run in range(len(states)):
                states[run] = _stirred(words[uint64(first + run)])
            for place in range(first + 1, first + length):
                for run in range(len(states)):
                    states[run] = _stirred(states[run] + words[uint64(place + run)])
            for run in range(len(states)):
                words[uint64(done + run)] = states[run] ^ states[run] >> uint64(32)
            done += len(states)
    return done
