"""The units in which repeated text is found and cut: runs of words, lines, or paragraphs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, binary_array, ranges, span_strings, string_buffers
from beam_ssj.native.hashing import hash_runs, hash_strings
from beam_ssj.native.lazy import LazyModule
from beam_ssj.passages.fingerprints import Fingerprints
from beam_ssj.passages.runs import joined, run_hashes
from beam_ssj.text.spans import character_counts
from beam_ssj.text.tokenizer import Tokenizer

kernels = LazyModule("beam_ssj.passages.kernels.runs")
line_kernels = LazyModule("beam_ssj.passages.kernels.lines")

UNITS = ("words", "line", "paragraph")
TOKENIZERS = ("symbols", "words", "whitespace")
DEFAULT_RUN = 50
_MOST_CHOICES = 64  # of a window's anchor


class TextBatch(NamedTuple):
    """The texts of some documents that share a source key, in input order."""

    texts: pa.Array  # The marks between a list's items are replaced by as many bytes of space.
    marked: pa.Array
    record_positions: Array
    source_key: int
    salts: Array | None = None  # by text: added to its hashes, to keep groups apart

    def rows_of(self, table: pa.Table) -> Array:
        return np.searchsorted(self.record_positions, table["record_position"].to_numpy())


class Spans(NamedTuple):
    """What is cut from some texts, in order. Spans count bytes from the start of their text."""

    copies: Array  # the row of the copy that opens each
    rows: Array  # of the texts
    starts: Array
    ends: Array
    is_emptied: Array  # by text: no token is left

    def hashes(self, texts: pa.Array) -> Array:
        """Gives a hash of the bytes of each span."""
        content, offsets = string_buffers(texts)
        before = offsets[self.rows]
        return hash_strings(span_strings(content, before + self.starts, before + self.ends))

    def in_characters(self, texts: pa.Array) -> tuple[Array, Array]:
        """Gives the starts and the ends in characters, as users index a text."""
        content, offsets = string_buffers(texts)
        edges = np.column_stack([self.starts, self.ends]).ravel()
        rows = np.repeat(self.rows, 2)
        opens = np.diff(rows, prepend=-1) > 0
        earlier = np.where(opens, 0, np.roll(edges, 1))
        steps = character_counts(content, offsets[rows] + earlier, offsets[rows] + edges)
        totals = np.cumsum(steps)
        totals -= np.maximum.accumulate((totals - steps) * opens)
        return totals[::2], totals[1::2]


@dataclass(frozen=True)
class WordRuns:
    """Finds repeated windows of `length` tokens.

    Winnowing (Schleimer et al., 2003) gives equal windows the same anchor. So a segment of
    neighbouring windows with one anchor can travel as one fingerprint.
    """

    tokenizer: Tokenizer
    word_tokenizer: Tokenizer  # gives the tokens that count towards `length`
    length: int

    @property
    def _choices(self) -> int:
        return min((self.length + 1) // 2, _MOST_CHOICES)

    def _grams(self, batch: TextBatch) -> tuple[Array, Array]:
        words = replace(self.tokenizer.words(batch.texts), salts=batch.salts)
        return run_hashes(words.hashes(quick=True), self.length - self._choices + 1), words.offsets

    def fingerprints(self, batch: TextBatch) -> Fingerprints:
        grams, offsets = self._grams(batch)
        out = np.empty((len(grams), 4), np.uint64)
        count = kernels.winnow(grams, offsets, self.length, self._choices, out)
        anchors, hashes, starts, counts = out[:count].T
        rows = np.searchsorted(offsets, starts.view(np.int64), "right") - 1
        starts = starts.view(np.int64) - offsets[rows]
        # Anchors are minima, so their top bits are zeros. This spreads them over the partitions.
        anchors *= np.uint64(0xC4CEB9FE1A85EC53)
        return Fingerprints.of(
            anchors, hashes, batch.record_positions[rows], batch.source_key, starts, counts
        )

    def window_fingerprints(self, batch: TextBatch, asked: pa.Table) -> Fingerprints:
        """Gives a fingerprint for each single window that is asked for."""
        grams, offsets = self._grams(batch)
        counts = asked["count"].to_numpy().astype(np.int64)
        rows = np.repeat(batch.rows_of(asked), counts)
        starts = ranges(asked["start"].to_numpy().astype(np.int64), counts)
        firsts = offsets[rows] + starts
        hashes = joined(grams[firsts], grams[firsts + self._choices - 1])
        anchors = np.repeat(asked["anchor"].to_numpy(), counts)
        ones = np.ones(len(rows), np.uint32)
        return Fingerprints.of(
            anchors, hashes, batch.record_positions[rows], batch.source_key, starts, ones
        )

    def spans(self, batch: TextBatch, copies: pa.Table) -> Spans:
        """Gives each stretch of tokens that the copies cover. They must be in text order."""
        words, rows = self.tokenizer.spans(batch.texts), batch.rows_of(copies)
        firsts = words.offsets[rows] + copies["start"].to_numpy()
        lasts = np.maximum.accumulate(firsts + copies["count"].to_numpy() + self.length - 2)
        opens = np.flatnonzero(
            np.append(True, (firsts[1:] > lasts[:-1] + 1) | (rows[1:] != rows[:-1]))
        )
        rows, firsts, lasts = rows[opens], firsts[opens], lasts[np.append(opens[1:], 0) - 1]
        starts, ends = words.starts(firsts), words.ends(lasts)
        # Signs are not words, so the rule under a table's header is no passage.
        stretches = span_strings(words.content, starts, ends)
        is_long = np.diff(self.word_tokenizer.words(stretches).offsets) >= self.length
        opens, rows, firsts, lasts, starts, ends = (
            each[is_long] for each in (opens, rows, firsts, lasts, starts, ends)
        )
        # One character, as "ﷺ", can be several words.
        starts[1:] = np.maximum(starts[1:], ends[:-1])
        gone = np.bincount(rows, lasts - firsts + 1, len(batch.texts))
        before = words.text_offsets[rows]
        return Spans(opens, rows, starts - before, ends - before, gone == np.diff(words.offsets))


@dataclass(frozen=True)
class Lines:
    """Finds repeated lines with their line ends, or paragraphs with the blank lines after them."""

    tokenizer: Tokenizer  # gives the tokens that keep a document from being dropped
    word_tokenizer: Tokenizer  # gives those that count towards `min_words`
    line_tokenizer: Tokenizer  # gives those in which two lines must agree
    min_words: int
    paragraphs: bool

    def fingerprints(self, batch: TextBatch) -> Fingerprints:
        content, offsets = string_buffers(batch.texts)
        bounds = np.empty(offsets[-1] - offsets[0] + 1, np.int64)
        count = line_kernels.split_lines(content, offsets, self.paragraphs, bounds)
        bounds[count] = offsets[-1]
        bounds = bounds[: count + 1]
        texts = binary_array(content, bounds).view(pa.large_string())
        words, counted = self.line_tokenizer.words(texts), self.word_tokenizer.words(texts)
        lines = np.flatnonzero(np.diff(counted.offsets) >= self.min_words)
        starts, ends = words.starts[words.offsets[lines]], words.ends[words.offsets[lines + 1] - 1]
        whole = np.array([0, len(lines)])
        # The second hash is of the same words with the space that follows them.
        anchors, hashes = (
            hash_runs(words.content, whole, starts, ends + more, 1, len(lines)) for more in (0, 1)
        )
        rows = np.searchsorted(offsets, bounds[lines], "right") - 1
        if batch.salts is not None:
            anchors += batch.salts[rows]
        within, lengths = bounds[lines] - offsets[rows], np.diff(bounds)[lines]
        return Fingerprints.of(
            anchors, hashes, batch.record_positions[rows], batch.source_key, within, lengths
        )

    def spans(self, batch: TextBatch, copies: pa.Table) -> Spans:
        """Gives the lines that are copies. They must be in text order."""
        words, rows = self.tokenizer.spans(batch.texts), batch.rows_of(copies)
        starts = copies["start"].to_numpy().astype(np.int64)
        ends, before = starts + copies["count"].to_numpy(), words.text_offsets[rows]
        cut = words.words_before(before + ends) - words.words_before(before + starts)
        is_emptied = np.bincount(rows, cut, len(batch.texts)) == np.diff(words.offsets)
        return Spans(np.arange(len(rows)), rows, starts, ends, is_emptied)


Unit = WordRuns | Lines


def unit_named(
    name: str, min_words: int | None, tokenizer: str = "symbols", fold_accents: bool = False
) -> Unit:
    """With `symbols`, signs count for no word, and lines must agree in punctuation too."""
    names = ("symbols", "words", "punctuated") if tokenizer == "symbols" else (tokenizer,) * 3
    tokens, words, lines = (Tokenizer(each, fold_accents=fold_accents) for each in names)
    if name == "words":
        return WordRuns(tokens, words, min_words or DEFAULT_RUN)
    return Lines(tokens, words, lines, min_words or 1, name == "paragraph")
