"""From texts to tokens: words, then stopwords, then shingles."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, flags, offsets_of, string_buffers
from beam_ssj.native.hashing import PADDING
from beam_ssj.native.lazy import LazyModule
from beam_ssj.rows import READY_TOKEN
from beam_ssj.text.alphabet import alphabet_for
from beam_ssj.text.normal_form import normal_form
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

    def compare(self, left: pa.Array, right: pa.Array) -> tuple[Array, Array, Array]:
        """Row by row: the overlap of the two texts' sets, and the size of each."""
        ours, theirs = self._members(left), self._members(right)
        common = np.intersect1d(ours[0], theirs[0], assume_unique=True, return_indices=True)[1]
        overlap, left_size, right_size = (
            np.bincount(rows, minlength=len(left)) for rows in (ours[1][common], ours[1], theirs[1])
        )
        return overlap, left_size, right_size

    def _split(self, ids: pa.Array, texts: pa.Array, alphabet: str) -> Tokens:
        if self._rule and alphabet != "ready":
            texts = normal_form(self._rule)(texts)
        return _split(ids, texts, alphabet)

    def _members(self, texts: pa.Array) -> tuple[Array, Array]:
        """A key for each distinct token of each text, and that text's row."""
        batches = list(self.tokenize(pa.array(np.arange(len(texts))), texts))
        rows = np.concatenate([np.repeat(np.asarray(b.ids), np.diff(b.offsets)) for b in batches])
        hashes = np.concatenate([batch.hashes() for batch in batches])
        keys, firsts = np.unique(hashes + rows.view(np.uint64), return_index=True)
        return keys, rows[firsts]


def _split(ids: pa.Array, texts: pa.Array, alphabet: str) -> Tokens:
    """The words, laid out with one space after each, so that a shingle is a span too."""
    content, offsets = string_buffers(texts)
    used = content[offsets[0] : offsets[-1]]
    # At worst a Han character follows a letter, and their four bytes gain two spaces.
    out = np.empty(len(used) * 3 // 2 + len(texts) + kernels.STRIDE + PADDING, np.uint8)
    ends = np.empty(len(used) // 2 + len(texts) + 1, np.int64)
    counts = np.zeros(len(texts) + 1, np.int64)
    kernels.split_words(content, offsets, alphabet_for(alphabet, used), out, ends, counts)
    return _spaced_words(ids, counts, out, ends[: counts[-1]])


def _spaced_words(ids: pa.Array, offsets: Array, content: Array, ends: Array) -> Tokens:
    bounds = np.empty(len(ends) + 1, np.int64)
    bounds[0] = 0
    np.add(ends, 1, out=bounds[1:])
    return Tokens(ids, offsets, content[: bounds[-1] + PADDING], bounds[:-1], ends)


def _keep(words: Tokens, kept: Array) -> Tokens:
    widths = words.ends - words.starts + 1
    content = words.content[np.repeat(np.append(kept, True), np.append(widths, PADDING))]
    offsets = offsets_of(kept)[words.offsets]
    return _spaced_words(words.ids, offsets, content, np.cumsum(widths[kept]) - 1)


def _characters(words: Tokens) -> Tokens:
    content = words.content[:-PADDING]
    bounds = np.append(np.flatnonzero(content & 0xC0 != 0x80), len(content))
    firsts = np.searchsorted(bounds, np.append(words.starts, len(content))[words.offsets])
    kept = np.ones(len(bounds) - 1, bool)
    kept[firsts[firsts > 0] - 1] = False  # the space after a document's last word
    offsets = offsets_of(kept)[firsts]
    return replace(words, unit_offsets=offsets, starts=bounds[:-1][kept], ends=bounds[1:][kept])
