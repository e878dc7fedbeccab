"""Turns the texts of a page into numbers, which take little memory and can be put in time order."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from mmh3 import mmh3_x64_128_digest as digest_of

from beam_ssj.native.arrays import Array
from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of, tokens_of

_SEGMENT_BYTES, _WORD_BYTES, _PART_BYTES, _BLOCK_BYTES = 300, 150, 12, 16  # about


class Segmenter:
    """Cuts each distinct paragraph and sentence once, however many revisions have it.

    A text is a list of blocks, which lie between blank lines, and a revision changes few of them.
    Blocks, paragraphs and sentences are all segments, and each has a number, which is its key.

    Attributes:
        words: the number of each spelling of a token.
        parts: the keys of a block's paragraphs, the keys of a paragraph's sentences, or the
            numbers of a sentence's words, for one key after another.
        offsets: where each key's parts begin.
        sizes: how many tokens each key has.
    """

    def __init__(self, budget: Budget) -> None:
        self.words: dict[str, int] = defaultdict(count().__next__)
        self.parts, self.offsets = array("i"), array("q", [0, 0])  # no segment has the key 0
        self.sizes = [0]
        self._budget = budget
        self._last_blocks: dict[bytes, int] = {}
        self._by_digest: dict[bytes, int] = {}
        self._by_text: dict[str, int] = {}
        self._by_words: dict[tuple[int, ...], int] = {}

    def add(self, text: bytes) -> Array:
        """Returns the keys of the text's blocks."""
        blocks, known = text.split(b"\n\n"), self._last_blocks
        keys = [known.get(block) or self._new_block(block) for block in blocks]
        self._last_blocks = dict(zip(blocks, keys, strict=True))
        self._budget.spend(_BLOCK_BYTES * len(keys))
        return np.array(keys, np.int32)

    def _new_block(self, block: bytes) -> int:
        keys = list(map(self._paragraph, paragraphs_of(block.decode() + "\n")))
        self._budget.spend(_SEGMENT_BYTES + self.parts.itemsize * len(keys))
        key = self._last_blocks[block] = self._new_key(keys, self._tokens_in(keys))
        return key

    def _paragraph(self, paragraph: str) -> int:
        digest = digest_of(paragraph.encode())
        if (key := self._by_digest.get(digest)) is None:
            known = self._by_text.get
            keys = [known(each) or self._sentence(each) for each in sentences_of(paragraph)]
            self._budget.spend(_SEGMENT_BYTES + _PART_BYTES * len(keys))
            key = self._by_digest[digest] = self._new_key(keys, self._tokens_in(keys))
        return key

    def _sentence(self, sentence: str) -> int:
        """Sentences that differ only in their spaces get the same key."""
        known_words = len(self.words)
        numbers = tuple(map(self.words.__getitem__, tokens_of(sentence)))
        key = self._by_words.get(numbers) or self._new_key(numbers, len(numbers))
        self._by_text[sentence] = self._by_words[numbers] = key
        size = _SEGMENT_BYTES + len(sentence) + _PART_BYTES * len(numbers)
        self._budget.spend(size + _WORD_BYTES * (len(self.words) - known_words))
        return key

    def _tokens_in(self, keys: list[int]) -> int:
        return sum(map(self.sizes.__getitem__, keys))

    def _new_key(self, parts: Sequence[int], size: int) -> int:
        self.parts.extend(parts)
        self.offsets.append(len(self.parts))
        self.sizes.append(size)
        return len(self.sizes) - 1
