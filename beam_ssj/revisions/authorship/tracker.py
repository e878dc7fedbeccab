"""Follows the tokens of some pages from revision to revision.

A paragraph, or else a sentence, that any earlier revision had gets its tokens back. What is left
is compared word by word with what the revision has lost. A token is a number, which counts up as
tokens are first written, and it is never in one text twice. `kernels/tracking.py` has the loops.

Most pages are too small to pay for the calls here, so many are taken at once.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.numbering import Numbering
from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.authorship.segmenter import Lists
from beam_ssj.revisions.authorship.tokens import Tokenized, tokenized

kernels = LazyModule("beam_ssj.revisions.kernels.tracking")
run_kernels = LazyModule("beam_ssj.revisions.kernels.common_runs")

# A text that falls below this length, and to this share of the one before, has been wiped.
_SHORT_TEXT, _WIPED_SHARE = 1000, 0.6
_LONG_PASSAGE = 20_000  # words. The common ends of longer ones are matched first, and cheaply.
_MAX_STEPS = 20_000_000  # for matching the words of one revision. The rest then count as new.
_WORKSPACE_BYTES = 48  # about, for each token of the longest text


class Tracked(NamedTuple):
    """Texts are numbered through all the pages, and hidden ones are left out."""

    changes: Array  # for each text, how many tokens it added, removed and restored
    last_sizes: Array  # for each page, the number of tokens in its last text
    words: Array  # for each of those tokens, its place in `spellings`
    origins: Array  # and the number of the text that first had it
    spellings: pa.Array


class _Level(NamedTuple):
    """The texts, blocks or paragraphs of all the pages, each a list of those one level down."""

    offsets: Array
    parts: Array

    def sums(self, by_part: Array) -> Array:
        return np.diff(offsets_of(by_part[self.parts])[self.offsets])


def track(pages: Sequence[PageHistory], budget: Budget | None) -> Tracked:
    spend = budget.spend if budget else lambda _: None
    segments = [page.segments for page in pages]
    counts = [len(each.sentences) for each in segments]
    sentences = tokenized(chain.from_iterable(each.sentences for each in segments))
    paragraphs = _joined([each.paragraphs for each in segments], counts)
    blocks = _joined([each.blocks for each in segments], [len(s.paragraphs) for s in segments])
    texts = _joined([page.texts for page in pages], [len(each.blocks) for each in segments])
    sizes = texts.sums(blocks.sums(paragraphs.sums(sentences.sizes)))
    rooms = texts.sums(blocks.sums(paragraphs.sums(np.maximum(sentences.sizes, 1)) + 1))
    longest = int(rooms.max(initial=0)) + 1
    spend(_WORKSPACE_BYTES * longest)

    wiped = (_wiped([header.length or 0 for header in page.visible]) for page in pages)
    is_wiped = np.fromiter(chain.from_iterable(wiped), bool)
    ends = offsets_of(np.array([len(page.texts) for page in pages]))
    is_last = np.isin(np.arange(1, len(sizes) + 1), ends)
    by_key, first_block = _keyed(sentences, counts, paragraphs, blocks)
    history = kernels.History(texts.offsets, texts.parts + first_block, is_wiped, is_last)
    store = kernels.new_store(*by_key, longest)
    state = kernels.new_state(len(sizes), longest, sizes[is_last].sum())
    matcher = run_kernels.new_matcher(longest, len(sentences.spellings), _LONG_PASSAGE, _MAX_STEPS)
    done = 0
    while (done := kernels.track(history, store, state, matcher, done)) < len(sizes):
        spend(store.versions.nbytes + store.tokens.nbytes)
        store = store._replace(versions=_doubled(store.versions), tokens=_doubled(store.tokens))

    added, removed = state.changes.T
    left = sizes * ~is_last  # to the next text
    restored = sizes - np.roll(left, 1) - added + removed
    return Tracked(
        np.column_stack([added, removed, restored]),
        np.diff(offsets_of(sizes * is_last)[ends]),
        store.tokens[state.last_tokens, kernels.WORD],
        np.searchsorted(np.cumsum(added), state.last_tokens, "right"),
        sentences.spellings,
    )


def _joined(by_page: list[Lists], part_counts: list[int]) -> _Level:
    """Each page numbers its parts from 0, so they are moved past those of the pages before it."""
    sizes = np.fromiter(chain.from_iterable(each.sizes for each in by_page), np.int64)
    parts = np.frombuffer(b"".join([each.parts for each in by_page]), np.int32)
    firsts = offsets_of(np.array(part_counts))[:-1].astype(np.int32)
    return _Level(offsets_of(sizes), parts + np.repeat(firsts, [len(e.parts) for e in by_page]))


def _keyed(
    sentences: Tokenized, counts: list[int], paragraphs: _Level, blocks: _Level
) -> tuple[_Level, int]:
    """Gives the sentences, paragraphs and blocks one run of keys, and returns the first block's.

    The sentences of one page that have the same tokens all get the key of the first.
    """
    same = Numbering(sentences.hashes + np.repeat(np.arange(len(counts), dtype=np.uint64), counts))
    sentence_keys = same.firsts[same.codes].astype(np.int32)
    first_paragraph = len(sentence_keys)
    first_block = first_paragraph + len(paragraphs.offsets) - 1
    sizes = sentences.sizes, np.diff(paragraphs.offsets), np.diff(blocks.offsets)
    parts = sentences.words, sentence_keys[paragraphs.parts], blocks.parts + first_paragraph
    return _Level(offsets_of(np.concatenate(sizes)), np.concatenate(parts)), first_block


def _wiped(lengths: Sequence[int]) -> Iterator[bool]:
    """Yields whether each text leaves the page wiped, by an edit that is probably vandalism."""
    before = 0
    for length in lengths:
        is_wiped = length < _SHORT_TEXT < before and length <= _WIPED_SHARE * before
        before = before if is_wiped else length
        yield is_wiped


def _doubled(array: Array) -> Array:
    return np.concatenate([array, np.empty_like(array)])
