"""Turns texts into tokens: it cuts words, drops stopwords, and then makes shingles."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.marked_text import View, viewed
from beam_ssj.native.arrays import Array, flags, offsets_of
from beam_ssj.native.hashing import PADDING
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.alphabet import (
    alphabet_for,
    points_beyond_ascii,
    word_shares,
)
from beam_ssj.text.character_classes import Alphabet
from beam_ssj.text.normal_form import normal_form
from beam_ssj.text.spans import WordSpans
from beam_ssj.text.spelling import (
    folded,
    folded_with_signs,
    lowered,
    lowered_with_signs,
    only_folded,
    only_lowered,
    unaccented,
)
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.units import MarkedWords, Spans

TOKENIZERS = ("words", "symbols", "whitespace", "chars", "ready")
# "ready" keeps the items of a list as its tokens in every job, and cuts a string at spaces.
_ALPHABETS = {"chars": "words", "ready": "whitespace"}
# By alphabet, and whether accents are folded.
_RULES = {
    ("words", False): lowered,
    ("words", True): folded,
    ("symbols", False): lowered_with_signs,
    ("symbols", True): folded_with_signs,
    # Here every character but a space counts. `passages` compares lines by it.
    ("punctuated", False): only_lowered,
    ("punctuated", True): only_folded,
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
        view: View = "tokens",
    ) -> None:
        self._alphabet = _ALPHABETS.get(name, name)
        self._view, self._keeps_lists = view, name == "ready"
        self._rule = _RULES[self._alphabet, bool(fold_accents)]
        self._by_character = name == "chars"
        self._ngram = ngram
        listed = pa.array(list(stopwords), pa.large_string())
        self._stopwords = self.words(listed).hashes() if len(listed) else ()

    def tokenize(self, ids: pa.Array, texts: pa.Array) -> Iterator[Tokens]:
        """Gives a batch for the plain texts, and then one for those that hold ready tokens."""
        for alphabet, units, chosen in self._units(ids, texts):
            if self._by_character and alphabet != "ready":
                units = _characters(units)
            if alphabet == "symbols":
                units = self._whole_if_empty(units, chosen)
            yield replace(units, width=self._ngram)

    def count_words(self, texts: pa.Array) -> Array:
        """Counts each text's words. In a script without spaces, several tokens make one."""
        counts = np.zeros(len(texts))
        for _, units, _ in self._units(pa.array(np.arange(len(texts))), texts):
            rows = np.repeat(np.asarray(units.ids), np.diff(units.offsets))
            shares, beyond_ascii = np.ones(len(rows)), units.content[units.starts] > 0x7F
            shares[beyond_ascii] = word_shares(units.strings(np.flatnonzero(beyond_ascii)))
            counts += np.bincount(rows, shares, len(texts))
        return counts.round(3)  # three thirds are one

    def words(self, texts: pa.Array) -> Tokens:
        """Cuts plain texts into words, and keeps the stopwords."""
        return self._split(texts, texts, self._alphabet)

    def spans(self, texts: pa.Array) -> WordSpans:
        """Finds where the words of `words` lie in the texts as they were written."""
        return WordSpans(texts, self._alphabet, self._rule)

    def _units(self, ids: pa.Array, texts: pa.Array) -> Iterator[tuple[str, Tokens, pa.Array]]:
        """Gives each alphabet in use, with its words that are no stopwords, and their texts."""
        texts = viewed(texts, self._view, self._keeps_lists)
        ready = flags(pc.starts_with(texts, READY_TOKEN))
        for alphabet, chosen in (self._alphabet, ~ready), ("ready", ready):
            if not chosen.any():
                continue
            columns = (ids, texts) if chosen.all() else (ids.filter(chosen), texts.filter(chosen))
            units = self._split(*columns, alphabet)
            if len(self._stopwords):
                units = _keep(units, ~np.isin(units.hashes(), self._stopwords))
            yield alphabet, units, columns[1]

    def _split(self, ids: pa.Array, texts: pa.Array, alphabet: str) -> Tokens:
        if self._rule and alphabet != "ready":
            texts, points = normal_form(self._rule)(texts)
        else:
            points = points_beyond_ascii(texts)
        words = split_words(ids, texts, alphabet_for(alphabet, points))
        if alphabet == "ready":  # Such a token may hold spaces.
            return replace(words, units=replace(words.units.spans, are_words=False))
        return words

    def _whole_if_empty(self, words: Tokens, texts: pa.Array) -> Tokens:
        """Makes a text without tokens, such as "?!", one token, so that its copies are found."""
        rows = np.flatnonzero(np.diff(words.unit_offsets) == 0)
        if not len(rows):
            return words
        normal, points = normal_form(self._rule)(texts.take(rows))
        parts = split_words(normal, pc.ascii_lower(normal), alphabet_for("whitespace", points))
        has_text = np.diff(parts.unit_offsets) > 0
        return _with_whole_texts(words, rows[has_text], parts) if has_text.any() else words


def split_words(ids: pa.Array, texts: pa.Array, alphabet: Alphabet) -> Tokens:
    words = MarkedWords(texts, alphabet)
    return Tokens(ids, words.offsets, words)


def _keep(words: Tokens, kept: Array) -> Tokens:
    widths = words.ends - words.starts + 1
    content = words.content[np.repeat(np.append(kept, True), np.append(widths, PADDING))]
    bounds = offsets_of(widths[kept])
    units = Spans(content, bounds[:-1], bounds[1:] - 1, words.units.are_words)
    return Tokens(words.ids, offsets_of(kept)[words.offsets], units)


def _with_whole_texts(words: Tokens, rows: Array, parts: Tokens) -> Tokens:
    """Gives each of these empty rows one word: all of the next text in `parts` that has any."""
    sizes = np.diff(np.append(parts.starts, parts.ends[-1] + 1)[np.unique(parts.unit_offsets)])
    widths, before = words.ends - words.starts + 1, words.unit_offsets[rows]
    places = np.repeat(offsets_of(widths)[before], sizes)
    content = np.insert(words.content, places, parts.content[:-PADDING])
    bounds = offsets_of(np.insert(widths, before, sizes))
    offsets = words.unit_offsets + offsets_of(np.bincount(rows, minlength=len(words)))
    # The spaces in such a word do no harm, since it is alone in its text.
    return Tokens(words.ids, offsets, Spans(content, bounds[:-1], bounds[1:] - 1, are_words=True))


def _characters(words: Tokens) -> Tokens:
    content = words.content[:-PADDING]
    bounds = np.append(np.flatnonzero(content & 0xC0 != 0x80), len(content))
    firsts = np.searchsorted(bounds, np.append(words.starts, len(content))[words.offsets])
    kept = np.ones(len(bounds) - 1, bool)
    kept[firsts[firsts > 0] - 1] = False  # the space after a document's last word
    offsets = offsets_of(kept)[firsts]
    return Tokens(words.ids, offsets, Spans(words.content, bounds[:-1][kept], bounds[1:][kept]))
