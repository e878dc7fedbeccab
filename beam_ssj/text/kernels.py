"""Kernels that cut UTF-8 text into tokens."""

from typing import Any

from numpy import int64, uint8, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import (
    STRIDE,
    bytes_within,
    copy_with_spaces,
    trailing_zeros,
)
from beam_ssj.text.character_classes import (
    ASK,
    GRAPHEME,
    LETTER,
    MARK,
    SEPARATOR,
    WORD_OF_ITS_OWN,
    Alphabet,
)

_SPACE, _CAPITAL_A, _PAST_CAPITAL_Z, _PAST_ASCII = 32, 65, 91, 128


@step
def _decode(content: Array, at: int) -> tuple[Any, int]:
    """The code point of the character at `at`, and its length."""
    lead = int64(content[at])
    if lead < _PAST_ASCII:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        point = point << 6 | content[following] & 0x3F
    return point, length


@step
def _ascii_run(content: Array, at: int) -> Any:
    """How many bytes of ASCII to take in one stride. None where a stride would pass the end."""
    if content[at] >= _PAST_ASCII or at + STRIDE > len(content):
        return 0
    return trailing_zeros(~bytes_within(content, at, 0, _PAST_ASCII))


@kernel
def mark_points(content: Array, occurs: Array) -> None:
    """Mark the code point of each character that is not ASCII, and some that are."""
    at = 0
    while at < len(content):
        length = _ascii_run(content, at)
        if length == 0:
            point, length = _decode(content, at)
            occurs[point] = True
        at += length


@kernel
def respell(
    content: Array, offsets: Array, spellings: Array, out: Array, ends: Array, is_left: Array
) -> None:
    """Copy the texts in the spelling of the table. One with a character that has none is left.

    Writes up to STRIDE bytes past the last text.
    """
    written = 0
    for document in range(len(is_left)):
        at, stop = offsets[document], offsets[document + 1]
        while at < stop:
            run = min(_ascii_run(content, at), stop - at)
            if run > 0:
                copy_with_spaces(content, at, out, written, ~uint64(0), uint64(0))
                at, written = at + run, written + run
                continue
            point, length = _decode(content, at)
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


@step
def _low_bits(count: Any) -> Any:
    return ~uint64(0) if count == 64 else (uint64(1) << uint64(count)) - uint64(1)


@step
def _split_ascii(
    content: Array, at: int, stop: int, alphabet: Alphabet,
    out: Array, written: int, ends: Array, words: int, in_word: int,
) -> tuple[int, int, int, Any]:  # fmt: skip
    """Copy ASCII up to a run of surplus separators, and pass that. Masks have a bit a byte."""
    ranges = alphabet.ascii_letters
    letters = uint64(0)
    for number in range(3):
        letters |= bytes_within(content, at, ranges[number, 0], ranges[number, 1])
    past_capitals = _PAST_CAPITAL_Z if alphabet.lowers_ascii else _CAPITAL_A
    capitals = bytes_within(content, at, _CAPITAL_A, past_capitals)
    usable = min(trailing_zeros(~bytes_within(content, at, 0, _PAST_ASCII)), stop - at)
    after_letters = letters << uint64(1) | uint64(in_word)
    copied = min(trailing_zeros(~(letters | after_letters)), usable)
    copy_with_spaces(content, at, out, written, letters, capitals)
    word_ends = ~letters & _low_bits(copied)
    while word_ends:
        ends[uint64(words)] = written + trailing_zeros(word_ends)
        word_ends &= word_ends - uint64(1)
        words += 1
    passed = min(trailing_zeros(letters & ~_low_bits(copied)), usable)
    return at + passed, written + copied, words, int64(letters >> uint64(passed - 1) & uint64(1))


@kernel
def split_words(
    content: Array, offsets: Array, alphabet: Alphabet, out: Array, ends: Array, counts: Array
) -> None:
    """Copy the words to `out`, each followed by one space at `ends`; `counts` is cumulative.

    Writes up to STRIDE bytes past the last word.
    """
    written, words = 0, 0
    for document in range(len(offsets) - 1):
        at, stop, in_word = offsets[document], offsets[document + 1], 0
        while at < stop:
            if content[at] < _PAST_ASCII and in_word != GRAPHEME and at + STRIDE <= len(content):
                at, written, words, in_word = _split_ascii(
                    content, at, stop, alphabet, out, written, ends, words, in_word
                )
                continue
            point, length = _decode(content, at)
            kind: Any = int64(alphabet.classes[point])
            if kind == MARK:
                kind = in_word or LETTER
            elif in_word and not kind == in_word == LETTER:
                out[written], ends[words] = _SPACE, written
                written, words = written + 1, words + 1
            if kind != SEPARATOR:
                for index in range(length):
                    out[written + index] = content[at + index]
                if alphabet.lowers_ascii and _CAPITAL_A <= point < _PAST_CAPITAL_Z:
                    out[written] |= _SPACE
                written += length
            if kind == WORD_OF_ITS_OWN:
                out[written], ends[words] = _SPACE, written
                written, words = written + 1, words + 1
            in_word = SEPARATOR if kind == WORD_OF_ITS_OWN else kind
            at += length
        if in_word:
            out[written], ends[words] = uint8(_SPACE), written
            written, words = written + 1, words + 1
        counts[document + 1] = words
