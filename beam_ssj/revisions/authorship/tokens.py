"""Cuts sentences into WikiWho's tokens with the kernels of `text/`, and numbers them.

Scripts without spaces are the exception. They are cut as the tokenizer of the other jobs cuts them.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, offsets_of, span_strings
from beam_ssj.native.batching import batched
from beam_ssj.native.numbering import Numbering
from beam_ssj.text.alphabet import alphabet_for, points_beyond_ascii
from beam_ssj.text.character_classes import LETTER, SEPARATOR, WORD_OF_ITS_OWN, Alphabet
from beam_ssj.text.units import MarkedWords, shingle_hashes

# Each of these is a token, as is each sign of ASCII. All other characters count as letters.
SYMBOLS = (
    "´¸˛’”«»–—¯§‖¦⟨⟩÷×′″‴¡¿©℗®℠™¤₳฿₵¢₡₢₫₯֏₠€ƒ₣₲₴₭₺₾ℳ₥₦₧₱₰£៛₽₹₨₪৳₸₮₩¥"
    "，。、；：！？（）「」『』《》〈〉【】"
)
# Sentences are in lower case, so a capital can stand in for a token of several signs.
_STAND_INS = {"A": "[[", "B": "]]", "C": "{{", "D": "}}", "E": "<!--", "F": "-->"}
_CHARACTERS_AT_ONCE = 2 << 20  # Cutting takes some 20 bytes for each.


class Tokenized(NamedTuple):
    sizes: Array  # for each sentence, how many tokens it has
    hashes: Array  # for each sentence, of its tokens; its spaces make no difference
    words: Array  # for each token, its place in `spellings`; equal tokens have the same
    spellings: pa.Array


def tokenized(sentences: Iterable[str]) -> Tokenized:
    chunks = list(batched(sentences, _CHARACTERS_AT_ONCE, len)) or [[]]
    parts, word_hashes = zip(*map(_tokenized_chunk, chunks), strict=True)
    sizes, hashes, words, spellings = zip(*parts, strict=True)
    numbering = Numbering(np.concatenate(word_hashes))
    numbers = np.split(numbering.codes, offsets_of(np.array(list(map(len, spellings))))[1:-1])
    return Tokenized(
        np.concatenate(sizes),
        np.concatenate(hashes),
        np.concatenate(list(map(np.take, numbers, words)), dtype=np.int32),
        _without_stand_ins(pa.concat_arrays(spellings).take(numbering.firsts)),
    )


def _tokenized_chunk(sentences: list[str]) -> tuple[Tokenized, Array]:
    """Also returns the hash of each spelling."""
    texts = pa.array(sentences, pa.large_string())
    for capital, token in _STAND_INS.items():
        texts = pc.replace_substring(texts, token, f" {capital} ")
    words = MarkedWords(texts, _alphabet(points_beyond_ascii(texts)))
    sizes, word_hashes = np.diff(words.offsets), words.quick_hashes()
    hashes, has_words = np.zeros(len(texts), np.uint64), sizes > 0
    longest = sizes.max(initial=1)  # so that each sentence is one shingle
    hashes[has_words] = shingle_hashes(word_hashes.copy(), words.offsets, longest)
    numbering = Numbering(word_hashes)
    spellings = span_strings(words.content, *words.edges().reshape(-1, 2)[numbering.firsts].T)
    return Tokenized(sizes, hashes, numbering.codes, spellings), numbering.distinct


def _alphabet(points: Array) -> Alphabet:
    punctuated, in_words = alphabet_for("punctuated", points), alphabet_for("words", points)
    classes, usual = punctuated.classes.copy(), in_words.classes[points]
    classes[points] = np.where(usual == SEPARATOR, LETTER, usual)
    classes[list(map(ord, SYMBOLS))] = WORD_OF_ITS_OWN
    return punctuated._replace(classes=classes, lowers_ascii=False)


def _without_stand_ins(spellings: pa.Array) -> pa.Array:
    places = pc.index_in(spellings, pa.array(_STAND_INS, spellings.type))
    return pc.coalesce(pa.array(_STAND_INS.values(), spellings.type).take(places), spellings)
