"""The tables by which the kernels cut text into words."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array

# A grapheme takes the marks that follow it, and nothing else.
SEPARATOR, LETTER, MARK, GRAPHEME, WORD_OF_ITS_OWN, UNSEEN = range(6)
ASK = 0xFF  # no UTF-8: the spelling of a character that is left to Python


class Alphabet(NamedTuple):
    classes: Array  # by code point
    ascii_letters: Array  # three ranges of codes, as start and stop
    lowers_ascii: bool


class Words(NamedTuple):
    content: Array
    starts: Array
    ends: Array
    offsets: Array  # by document, into the words
