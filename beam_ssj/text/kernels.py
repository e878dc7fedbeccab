"""Kernels that cut UTF-8 text into tokens."""

from typing import Any

from numpy import int64, uint64

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import (
    STRIDE,
    bytes_within,
    copy_with_spaces,
    popcount,
    trailing_zeros,
)
from beam_ssj.native.scanning import character_at
from beam_ssj.text.character_classes import (
    ASK,
    HALF_FLAG,
    LETTER,
    MARK,
    SELECTOR,
    SEPARATOR,
    WORD_OF_ITS_OWN,
    Alphabet,
    Words,
)

_SPACE, _CAPITAL_A, _PAST_CAPITAL_Z, _PAST_ASCII = 32, 65, 91, 128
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
                copy_with_spaces(content, at, out, written, ~uint64(0), uint64(0))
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


@step
def _low_bits(count: Any) -> Any:
    return ~uint64(0) if count == 64 else (uint64(1) << uint64(count)) - uint64(1)


@step
def bytes_among(content: Array, at: int, ranges: Array) -> Any:
    """A mask of the next STRIDE bytes: which lie in one of the ranges."""
    found = uint64(0)
    for number in range(len(ranges)):
        found |= bytes_within(content, at, ranges[number, 0], ranges[number, 1])
    return found


@kernel
def bound_words(content: Array, alphabet: Alphabet) -> tuple[int, int]:
    """Upper bounds on the number of words in one text, and on the number of their bytes."""
    words = word_bytes = len(content) % STRIDE
    carried = uint64(0)
    for at in range(0, len(content) - STRIDE + 1, STRIDE):
        letters = bytes_among(content, at, alphabet.ascii_letters)
        signs = bytes_among(content, at, alphabet.ascii_signs)
        words += popcount(letters & ~(letters << uint64(1) | carried) | signs)
        words += popcount(bytes_within(content, at, _FIRST_LEAD, _PAST_LEADS))
        beyond_ascii = bytes_within(content, at, _PAST_ASCII, _PAST_LEADS)
        word_bytes += popcount(letters | signs | beyond_ascii)
        carried = letters >> uint64(STRIDE - 1)
    return words, word_bytes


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
def _end_word(out: Words, written: int, words: int) -> tuple[int, int]:
    out.content[uint64(written)] = _SPACE
    out.ends[uint64(words)], out.starts[uint64(words + 1)] = written, written + 1
    return written + 1, words + 1


@step
def _split_ascii(
    content: Array, at: int, stop: int, alphabet: Alphabet,
    out: Words, written: int, words: int, in_word: int,
) -> tuple[int, int, int, Any]:  # fmt: skip
    """Copy the words of up to STRIDE bytes of ASCII. A mask has one bit for each byte."""
    usable = min(trailing_zeros(~bytes_within(content, at, 0, _PAST_ASCII)), stop - at)
    letters = bytes_among(content, at, alphabet.ascii_letters) & _low_bits(usable)
    signs = bytes_among(content, at, alphabet.ascii_signs) & _low_bits(usable)
    past_capitals = _PAST_CAPITAL_Z if alphabet.lowers_ascii else _CAPITAL_A
    # Branch-free, since this is as good as random: a word ended just before these bytes.
    _end_word(out, written, words)
    has_ended: Any = in_word & int64(~letters & uint64(1))
    written, words = written + has_ended, words + has_ended
    firsts = letters & ~(letters << uint64(1)) | signs
    pasts = ~letters & letters << uint64(1) | signs << uint64(1)
    while firsts:
        first = trailing_zeros(firsts)
        capitals = bytes_within(content, at + first, _CAPITAL_A, past_capitals)
        copy_with_spaces(content, at + first, out.content, written, ~uint64(0), capitals)
        written, words = _end_word(out, written + trailing_zeros(pasts) - first, words)
        firsts &= firsts - uint64(1)
        pasts &= pasts - uint64(1)
    goes_on: Any = int64(letters >> uint64(usable - 1))  # then the last word was ended too soon
    return at + usable, written - goes_on, words - goes_on, goes_on


@kernel
def split_words(content: Array, offsets: Array, alphabet: Alphabet, out: Words) -> None:
    """Copy the words, each followed by one space. Needs room for one more, of STRIDE bytes."""
    written = words = out.starts[0] = out.offsets[0] = 0
    for document in range(len(offsets) - 1):
        at, stop, in_word = offsets[document], offsets[document + 1], SEPARATOR
        while at < stop:
            if content[at] < _PAST_ASCII and in_word <= LETTER and at + 2 * STRIDE <= len(content):
                at, written, words, in_word = _split_ascii(
                    content, at, stop, alphabet, out, written, words, in_word
                )
                continue
            point, length = character_at(content, at)
            goes_on, kind = _next_state(int64(alphabet.classes[point]), in_word)
            if in_word and not goes_on:
                written, words = _end_word(out, written, words)
            if kind != SEPARATOR:
                for index in range(length):
                    out.content[uint64(written + index)] = content[uint64(at + index)]
                if alphabet.lowers_ascii and _CAPITAL_A <= point < _PAST_CAPITAL_Z:
                    out.content[written] |= _SPACE
                written += length
            if kind == WORD_OF_ITS_OWN:
                written, words = _end_word(out, written, words)
            in_word = SEPARATOR if kind == WORD_OF_ITS_OWN else kind
            at += length
        if in_word:
            written, words = _end_word(out, written, words)
        out.offsets[document + 1] = words


@step
def _locate_ascii(
    content: Array, at: int, run: int, alphabet: Alphabet, edges: Array, count: Any, in_word: Any
) -> tuple[int, Any]:
    """Writes the edges in a run of up to STRIDE bytes of ASCII."""
    letters = bytes_among(content, at, alphabet.ascii_letters)
    signs = bytes_among(content, at, alphabet.ascii_signs)
    changes = letters ^ (letters << uint64(1) | uint64(in_word))
    places = (changes | signs) & _low_bits(run)
    while places:
        place = trailing_zeros(places)
        places &= places - uint64(1)
        # Branch-free: an edge that is not counted is overwritten by the next.
        edges[uint64(count)] = at + place
        count += int64(changes >> uint64(place) & uint64(1))
        edges[uint64(count)], edges[uint64(count + 1)] = at + place, at + place + 1
        count += 2 * int64(signs >> uint64(place) & uint64(1))
    return count, int64(letters >> uint64(run - 1) & uint64(1))


@kernel
def locate_words(content: Array, offsets: Array, alphabet: Alphabet, edges: Array) -> int:
    """Writes where each word of `split_words` starts and ends, and counts these edges.

    Needs room for two more.
    """
    count = 0
    for document in range(len(offsets) - 1):
        at, stop = offsets[document], offsets[document + 1]
        in_word: Any = SEPARATOR
        while at < stop:
            run = min(_ascii_run(content, at), stop - at)
            if run > 0 and in_word <= LETTER:
                count, in_word = _locate_ascii(content, at, run, alphabet, edges, count, in_word)
                at += run
                continue
            point, length = character_at(content, at)
            goes_on, kind = _next_state(int64(alphabet.classes[point]), in_word)
            if in_word and not goes_on:
                edges[count], count = at, count + 1
            if kind != SEPARATOR and not goes_on:
                edges[count], count = at, count + 1
            if kind == WORD_OF_ITS_OWN:
                edges[count], count = at + length, count + 1
            in_word = SEPARATOR if kind == WORD_OF_ITS_OWN else kind
            at += length
        if in_word:
            edges[count], count = stop, count + 1
    return count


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
