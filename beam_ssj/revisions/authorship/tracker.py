"""Follows a page's tokens from revision to revision.

A paragraph, or else a sentence, that any earlier revision had gets its tokens back. What is left
is compared word by word with what the revision has lost. A token is a number, which counts up as
tokens are first written, and it is never in one text twice. `kernels/tracking.py` has the loops.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array, offsets_of
from beam_ssj.native.lazy import LazyModule
from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.segmenter import Segmenter

kernels = LazyModule("beam_ssj.revisions.kernels.tracking")
run_kernels = LazyModule("beam_ssj.revisions.kernels.common_runs")

# A text that falls below this length, and to this share of the one before, has been wiped.
_SHORT_TEXT, _WIPED_SHARE = 1000, 0.6
_LONG_PASSAGE = 20_000  # words. The common ends of longer ones are matched first, and cheaply.
_MAX_STEPS = 20_000_000  # for matching the words of one revision. The rest then count as new.
_WORKSPACE_BYTES = 48  # about, for each token of the longest text


class Tracked(NamedTuple):
    changes: Array  # for each text, how many tokens it added, removed and restored
    words: Array  # for each token of the last text, the number of its spelling
    origins: Array  # and the number of the text that first had it


def track(
    texts: Sequence[Array], lengths: Sequence[int], segments: Segmenter, budget: Budget
) -> Tracked:
    """Takes one or more texts in time order, as the keys of their blocks and their lengths."""
    blocks, starts = np.concatenate(texts), offsets_of(np.array(list(map(len, texts))))
    offsets, parts = np.asarray(segments.offsets), np.asarray(segments.parts)
    history = kernels.History(starts, blocks, np.array(list(_wiped(lengths))), offsets, parts)
    sizes = np.add.reduceat(np.array(segments.sizes)[blocks], starts[:-1])
    paragraphs = np.add.reduceat(np.diff(offsets)[blocks], starts[:-1])
    longest = int((sizes + paragraphs).max()) + 1
    budget.spend(_WORKSPACE_BYTES * longest)
    state = kernels.new_state(history, longest)
    matcher = run_kernels.new_matcher(longest, len(segments.words), _LONG_PASSAGE, _MAX_STEPS)
    done = 0
    while (done := kernels.track(history, state, matcher, done)) < len(texts):
        budget.spend(state.versions.nbytes + state.tokens.nbytes)
        state = state._replace(versions=_doubled(state.versions), tokens=_doubled(state.tokens))
    tokens = np.empty(sizes[-1], np.int32)
    kernels.list_last_text(history, state, tokens)
    added, removed = state.changes.T
    restored = np.diff(sizes, prepend=0) - added + removed
    origins = np.searchsorted(np.cumsum(added), tokens, "right")
    words = state.tokens[tokens, kernels.WORD]
    return Tracked(np.column_stack([added, removed, restored]), words, origins)


def _wiped(lengths: Sequence[int]) -> Iterator[bool]:
    """Yields whether each text leaves the page wiped, by an edit that is probably vandalism."""
    before = 0
    for length in lengths:
        is_wiped = length < _SHORT_TEXT < before and length <= _WIPED_SHARE * before
        before = before if is_wiped else length
        yield is_wiped


def _doubled(array: Array) -> Array:
    return np.concatenate([array, np.empty_like(array)])
