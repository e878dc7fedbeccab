"""From texts to tokens: words, then stopwords, then shingles."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags, offsets_of, room_for, string_buffers
from beam_ssj.native.hashing import PADDING
from beam_ssj.native.lazy import LazyModule
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.alphabet import alphabet_for, points_beyond_ascii
from beam_ssj.text.character_classes import Alphabet, Words
from beam_ssj.text.normal_form import normal_form
from beam_ssj.text.spans import WordSpans
from beam_ssj.text.spelling import folded, lowered, unaccented
from beam_ssj.text.tokens import Tokens

kernels = LazyModule("beam_ssj.text.kernels")

TOKENIZERS = ("words", "whitespace", "chars")
# By alphabet, and whether accents are folded.
_RULES = {
    ("words", False): lowered,
    ("words", True): folded,
    ("whitespace", False): None,
    ("whitespace", True): unaccented,
}


class Tokenizer:
    """Cuts batches of texts into tokens. Stopwords are cut by the same rule as the texts."""

    def __init__(
        self,
        name: str = "words",
        ngram: int = 1,
        stopwords: Iterable[str] = (),
        fold_accents: bool = False,
    ) -> None:
        self._alphabet = "whitespace" if name == "whitespace" else "words"
        self._rule = _RULES[self._alphabet, bool(fold_accents)]
        self._by_character = name == "chars"
        self._ngram = ngram
        listed = pa.array(list(stopwords), pa.large_string())
        self._stopwords = (
            self._split(listed, listed, self._alphabet).hashes() if len(listed) else ()
        )

    def tokenize(self, ids: pa.Array, texts: pa.Array) -> Iterator[Tokens]:
        """The tokens of the plain texts, then of those that hold ready tokens."""
        ready = flags(pc.starts_with(texts, READY_TOKEN))
        for alphabet, chosen in (self._alphabet, ~ready), ("ready", ready):
            if not chosen.any():
                continue
            columns = (ids, texts) if chosen.all() else (ids.filter(chosen), texts.filter(chosen))
            units = self._split(*columns, alphabet)
            if len(self._stopwords):
                units = _keep(units, ~np.isin(units.hashes(), self._stopwords))
            if self._by_character and alphabet != "ready":
                units = _characters(units)
            yield replace(units, width=self._ngram)

    def words(self, texts: pa.Array) -> Tokens:
        """All the words of plain texts, stopwords among them."""
        return self._split(texts, texts, self._alphabet)

    def spans(self, texts: pa.Array) -> WordSpans:
        """Where those lie in the texts."""
        return WordSpans(texts, self._alphabet, self._rule)

    def _split(self, ids: pa.Array, texts: pa.Array, alphabet: str) -> Tokens:
        if self._rule and alphabet != "ready":
            texts, points = normal_form(self._rule)(texts)
        else:
            points = points_beyond_ascii(texts)
        return _words(ids, texts, alphabet_for(alphabet, points))


def _words(ids: pa.Array, texts: pa.Array, alphabet: Alphabet) -> Tokens:
    """The words, laid out with one space after each, so that a shingle is a span too."""
    content, offsets = string_buffers(texts)
    count, size = kernels.bound_words(content[offsets[0] : offsets[-1]], alphabet.ascii_letters)
    count += len(texts) + 2  # the end of a text may cut a word in two
    out = room_for(size + count + kernels.STRIDE + PADDING, np.uint8)
    starts, ends = room_for(2 * count, np.int64).reshape(2, -1)
    bounds = np.empty_like(offsets)
    kernels.split_words(content, offsets, alphabet, Words(out, starts, ends, bounds))
    count = bounds[-1]
    return Tokens(ids, bounds, out[: starts[count] + PADDING], starts[:count], ends[:count])


def _keep(words: Tokens, kept: Array) -> Tokens:
    widths = words.ends - words.starts + 1
    content = words.content[np.repeat(np.append(kept, True), np.append(widths, PADDING))]
    bounds = offsets_of(widths[kept])
    return Tokens(words.ids, offsets_of(kept)[words.offsets], content, bounds[:-1], bounds[1:] - 1)


def _characters(words: Tokens) -> Tokens:
    content = words.content[:-PADDING]
    bounds = np.append(np.flatnonzero(content & 0xC0 != 0x80), len(content))
    firsts = np.searchsorted(bounds, np.append(words.starts, len(content))[words.offsets])
    kept = np.ones(len(bounds) - 1, bool)
    kept[firsts[firsts > 0] - 1] = False  # the space after a document's last word
    offsets = offsets_of(kept)[firsts]
    return replace(words, unit_offsets=offsets, starts=bounds[:-1][kept], ends=bounds[1:][kept])
