"""Which characters make up a word, as tables that a kernel can read."""

import functools
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.locks import process_lock
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.character_classes import (
    GRAPHEME,
    HALF_FLAG,
    LETTER,
    MARK,
    SELECTOR,
    SEPARATOR,
    SIGN,
    UNSEEN,
    WORD_OF_ITS_OWN,
    Alphabet,
    Ranges,
)
from beam_ssj.text.spelling import VARIATION_SELECTORS

kernels = LazyModule("beam_ssj.text.kernels")

CODE_POINTS = 0x110000
# U+30FC, the long-vowel mark, is shared by both kana and so belongs to neither script.
_HAN_OR_KANA = r"[\p{Han}\p{Hiragana}\p{Katakana}\x{30FC}]"
# The scripts whose lines Unicode breaks by dictionary (UAX #14, class SA).
_WITHOUT_SPACES = (
    r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Le}\p{New_Tai_Lue}\p{Tai_Tham}\p{Tai_Viet}\p{Ahom}]"
)
# Their marks that begin a grapheme (UAX #29, the exceptions to SpacingMark).
_MARKS_APART = (
    r"[\x{102B}\x{102C}\x{1038}\x{1062}-\x{1064}\x{1067}-\x{106D}\x{1083}\x{1087}-\x{108C}\x{108F}"
    r"\x{109A}-\x{109C}\x{1A61}\x{1A63}\x{1A64}\x{AA7B}\x{AA7D}\x{11720}\x{11721}]"
)
# Signs that Unicode files under punctuation or modifiers, and the blocks of emoji, which hold
# some that are newer than Python's tables.
_MORE_SIGNS = r"[-!#%&*/@\\^()\[\]{}§·٪‰‱′\x{1F000}-\x{1FAFF}]"
# Box drawing, and the stand-ins for what was lost.
_NO_SIGNS = r"[\x{2500}-\x{259F}\x{FFFC}\x{FFFD}]"
_REGIONAL_INDICATORS = r"[\x{1F1E6}-\x{1F1FF}]"


def _among(characters: list[str], pattern: str) -> Array:
    return flags(pc.match_substring_regex(pa.array(characters), pattern))


def _word_classes(characters: list[str]) -> Array:
    among = functools.partial(_among, characters)
    kinds = np.array([unicodedata.category(each)[0] for each in characters])
    first_that_holds = {
        SEPARATOR: ~np.isin(kinds, list("LMN")),
        SELECTOR: among(VARIATION_SELECTORS),
        WORD_OF_ITS_OWN: among(_HAN_OR_KANA),
        GRAPHEME: among(_WITHOUT_SPACES) & (kinds == "L") | among(_MARKS_APART),
        MARK: kinds == "M",
    }
    return np.select(list(first_that_holds.values()), list(first_that_holds), LETTER)


def _symbol_classes(characters: list[str]) -> Array:
    among = functools.partial(_among, characters)
    is_symbol = np.array([unicodedata.category(each) in ("Sm", "Sc", "So") for each in characters])
    is_sign = is_symbol & ~among(_NO_SIGNS) | among(_MORE_SIGNS)
    words = _word_classes(characters)
    classes = np.where(is_sign & (words == SEPARATOR), SIGN, words)
    return np.where(among(_REGIONAL_INDICATORS), HALF_FLAG, classes)


def _punctuated_classes(characters: list[str]) -> Array:
    classes, is_space = _word_classes(characters), np.array([each.isspace() for each in characters])
    return np.where((classes == SEPARATOR) & ~is_space, WORD_OF_ITS_OWN, classes)


def _whitespace_classes(characters: list[str]) -> Array:
    classes = np.where([each.isspace() for each in characters], SEPARATOR, LETTER)
    return np.where(_among(characters, VARIATION_SELECTORS), SELECTOR, classes)


def word_shares(tokens: pa.Array) -> Array:
    """Gives the share of a word that each token is, on average in its script."""
    shares = {rf"^{_WITHOUT_SPACES}\pM*$": 1 / 3, f"^{_HAN_OR_KANA}$": 1 / 2}
    matches = [flags(pc.match_substring_regex(tokens, pattern)) for pattern in shares]
    return np.select(matches, list(shares.values()), 1)


_CLASSIFIERS: dict[str, Callable[[list[str]], Array]] = {
    "words": _word_classes,
    "symbols": _symbol_classes,
    "punctuated": _punctuated_classes,
    "whitespace": _whitespace_classes,
    "ready": lambda characters: np.array([each != READY_TOKEN for each in characters]),
}
_LETTER_RANGES, _SIGN_RANGES = 3, 9  # No alphabet has more in ASCII.
_learning = process_lock()


@functools.cache
def _ascii_alphabet(name: str) -> Alphabet:
    characters = [chr(code) for code in range(128)]
    classes = np.full(CODE_POINTS, UNSEEN, np.uint8)
    classes[:128] = _CLASSIFIERS[name](characters)
    letters, signs = classes[:128] == LETTER, np.isin(classes[:128], (WORD_OF_ITS_OWN, SIGN))
    lowers_ascii = name not in ("whitespace", "ready")
    ranges = _ranges_of(letters, _LETTER_RANGES), _ranges_of(signs, _SIGN_RANGES)
    return Alphabet(classes, *ranges, lowers_ascii)


def _ranges_of(is_member: Array, count: int) -> Ranges:
    """Gives exactly `count` ranges, some empty, so that one unrolled loop serves all alphabets."""
    edges = np.flatnonzero(np.diff(is_member, prepend=False, append=False))
    padded = np.pad(edges, (0, 2 * count - len(edges))).tolist()
    return tuple(zip(padded[::2], padded[1::2], strict=True))


def points_beyond_ascii(texts: pa.Array) -> Array:
    """Lists the distinct code points of the texts, without those of ASCII."""
    content, offsets = string_buffers(texts)
    content = content[offsets[0] : offsets[-1]]
    # Few texts need four bytes for a character, and the whole table costs more than a short text.
    occurs = np.zeros(CODE_POINTS if content.max(initial=0) >= 0xF0 else 1 << 16, bool)
    kernels.mark_points(content, occurs)
    return np.flatnonzero(occurs)


def alphabet_for(name: str, points: Array) -> Alphabet:
    """Gives the named alphabet, with the classes of ASCII and of these code points.

    Characters are classified as they turn up: all of Unicode would take longer than a small job.
    """
    with _learning:
        alphabet = _ascii_alphabet(name)
        unseen = points[alphabet.classes[points] == UNSEEN]
        if len(unseen):
            alphabet.classes[unseen] = _CLASSIFIERS[name](list(map(chr, unseen.tolist())))
    return alphabet
