"""The normal forms of one text, in plain Python. docs/tokens.md gives the rules."""

import functools
import re
import unicodedata

# Category Cf, but for the zero-width space, which marks a word's end, and the visible signs that
# span a number. Spelled out, since a search of all Unicode would take longer than a small job.
_INVISIBLE = re.compile(
    "[\xad\u061c\u180e\u200c-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f\ufeff\ufff9-\ufffb"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0001\U000e0020-\U000e007f]"
)
VARIATION_SELECTORS = "[\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
# The flags of England, Scotland and Wales are a black flag, and a name in invisible tags.
TAGS = range(0xE0020, 0xE0080)
_FLAG_NAME = re.compile("(?<=\U0001f3f4)([\U000e0030-\U000e007a]+)\U000e007f")
# NFKC would make "2³" the number 23, and put an accent that was typed as an apostrophe in a word.
_BEFORE_NFKC = {"\xb4": "'"} | {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_ASCII_SIGNS = dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2212", "-") | {
    "\u2044": "/",
    "\u2215": "/",
    "\u2217": "*",
}
# Small letters that share their capital with another: dotless i, iota below, old Cyrillic forms.
_SECOND_SMALL_LETTER = re.compile("[\u0131\u0345\u1c80-\u1c88]")
_GREEK = "[\u0300-\u036f\u0386-\u03f5\u1f00-\u1fff]"
_FINAL_SIGMA = re.compile(f"σ(?<={_GREEK}σ)(?!{_GREEK})")
# Marks that writers leave out at will. The vowels and tones of Indic scripts and kana's voicing
# marks are not among them, nor is the stroke of "≠".
_ACCENTS = re.compile(
    "[\u0300-\u0337\u0339-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew
    "\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed"  # Arabic
    "\u08ca-\u08e1\u08e3-\u08ff\u0711\u0730-\u074a"  # more Arabic, and Syriac
    "\u0640\u07fa]"  # strokes that only stretch a word
    f"|{VARIATION_SELECTORS}"
)
_LATIN_BEYOND_ASCII = re.compile("[\xc0-\u02af\u1d00-\u1eff\u2c60-\u2c7f\ua720-\ua7ff]")
_LATIN_NAME = re.compile(r"LATIN (SMALL|CAPITAL) (?:LETTER|LIGATURE) (.+?)(?: BAR| WITH .+)?")
_LATIN_SPELLINGS = {"ETH": "D", "THORN": "TH", "SHARP S": "SS", "DOTLESS I": "I", "DOTLESS J": "J"}


def lowered(text: str) -> str:
    """Applies NFKC, lowers the case, and drops invisible characters."""
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower()
    text = _SECOND_SMALL_LETTER.sub(lambda letter: letter[0].upper().lower(), text)
    text = _FINAL_SIGMA.sub("ς", text.replace("ς", "σ"))
    # Some letters have a composed form only when small.
    return unicodedata.normalize("NFC", text.replace("i\u0307", "i"))


def unaccented(text: str) -> str:
    """Drops accents, and changes nothing else."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    text = _LATIN_BEYOND_ASCII.sub(lambda letter: _plain_latin(letter[0]), text)
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """Does what `lowered` does, and drops accents."""
    return unaccented(lowered(text).casefold())


def only_lowered(text: str) -> str:
    """Lowers the case, and changes nothing else that a reader can see."""
    return unicodedata.normalize("NFC", text.lower())


def only_folded(text: str) -> str:
    """Lowers the case and drops accents, and changes nothing else."""
    return unaccented(text.casefold())


def lowered_with_signs(text: str) -> str:
    """Does what `lowered` does, and gives each sign and emoji one spelling."""
    text = _FLAG_NAME.sub(_spelled_out, re.sub(VARIATION_SELECTORS, "", text))
    return _replaced(lowered(_replaced(text, _BEFORE_NFKC)), _ASCII_SIGNS)


def folded_with_signs(text: str) -> str:
    """Does what `folded` does, and gives each sign and emoji one spelling."""
    return unaccented(lowered_with_signs(text).casefold())


def _spelled_out(flag_name: re.Match[str]) -> str:
    return "".join(chr(ord(tag) & 0x7F) for tag in flag_name[1]) + " "


def _replaced(text: str, spellings: dict[str, str]) -> str:
    """For a few characters this is many times faster than `str.translate`."""
    for character, spelling in spellings.items():
        text = text.replace(character, spelling)
    return text


@functools.cache
def _plain_latin(letter: str) -> str:
    """Unicode does not decompose "ø" or "ł", but their names tell the plain letter."""
    named = _LATIN_NAME.fullmatch(unicodedata.name(letter, ""))
    if not named or not (len(named[2]) == 1 or named[2] in ("AE", "OE", *_LATIN_SPELLINGS)):
        return letter
    plain = _LATIN_SPELLINGS.get(named[2], named[2])
    return plain.lower() if named[1] == "SMALL" else plain
