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


class Alphabet(NamedTuple):
    """The class of every character. Those of ASCII are also given as ranges, for vector code."""

    classes: Array  # by code point
    ascii_letters: Array  # a start and a stop in each row
    ascii_signs: Array
    lowers_ascii: bool


class Words(NamedTuple):
    """The arrays that `split_words` fills."""

    content: Array
    starts: Array
    ends: Array
    offsets: Array  # by document, into the words
