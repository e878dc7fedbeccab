"""The tables by which the kernels cut text into words."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array

(
    SEPARATOR,
    LETTER,
    MARK,  # continues a word or a grapheme, and otherwise starts a word
    SELECTOR,  # a variation selector, which continues them too but starts nothing
    GRAPHEME,  # takes the marks that follow it, and nothing else
    HALF_FLAG,  # a regional indicator: two of them make one flag
    WORD_OF_ITS_OWN,
    SIGN,  # a word of its own too, unless its neighbours show that it is punctuation
    UNSEEN,
) = range(9)
ASK = 0xFF  # This is not UTF-8. It is the spelling of a character that is left to Python.

Ranges = tuple[tuple[int, int], ...]  # starts and stops


class Alphabet(NamedTuple):
    """The class of every character. Those of ASCII are also given as ranges, for vector code."""

    classes: Array  # by code point
    ascii_letters: Ranges
    ascii_signs: Ranges
    lowers_ascii: bool


class Marks(NamedTuple):
    """The arrays that `mark_words` fills. The masks have one bit for each byte."""

    content: Array  # padded, and with ASCII in small letters if the alphabet lowers it
    firsts: Array  # marks the first byte of each word
    pasts: Array  # marks the byte after each word
    offsets: Array  # by text, into the words
