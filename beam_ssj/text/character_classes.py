"""The tables by which the kernels cut text into words."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array

SEPARATOR, LETTER, WORD_OF_ITS_OWN, UNSEEN = range(4)


class Alphabet(NamedTuple):
    classes: Array  # by code point
    ascii_letters: Array  # three ranges of codes, as start and stop
    lowers_ascii: bool
