"""Turns the texts of a page into numbers, which take little memory and can be put in time order."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, islice

from mmh3 import mmh3_x64_128_digest as digest_of

from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of

_SEGMENT_BYTES, _CHARACTER_BYTES, _PART_BYTES, _BLOCK_BYTES = 300, 4, 12, 16  # about


class Lists:
    """Lists of numbers, which lie end to end in `parts`."""

    def __init__(self) -> None:
        self.parts, self.sizes = array("i"), list[int]()

    def __len__(self) -> int:
        return len(self.sizes)

    def add(self, numbers: Iterable[int]) -> int:
        """Returns the new list's own number."""
        before = len(self.parts)
        self.parts.extend(numbers)
        self.sizes.append(len(self.parts) - before)
        return len(self.sizes) - 1


class Segmenter:
    """Cuts each distinct paragraph once, however many revisions have it.

    A text is a list of blocks, which lie between blank lines, and a revision changes few of them.

    Attributes:
        blocks: the numbers of each block's paragraphs.
        paragraphs: the numbers of each paragraph's sentences.
        sentences: the number of each distinct sentence.
    """

    def __init__(self, budget: Budget) -> None:
        self.blocks, self.paragraphs = Lists(), Lists()
        self.sentences: dict[str, int] = defaultdict(count().__next__)
        self._budget = budget
        self._last_blocks: dict[bytes, int] = {}
        self._by_digest: dict[bytes, int] = {}

    def add(self, text: bytes) -> "array[int]":
        """Returns the numbers of the text's blocks."""
        blocks, known = text.split(b"\n\n"), self._last_blocks
        numbers = [known[each] if each in known else self._new_block(each) for each in blocks]
        self._last_blocks = dict(zip(blocks, numbers, strict=True))
        self._budget.spend(_BLOCK_BYTES * len(numbers))
        return array("i", numbers)

    def _new_block(self, block: bytes) -> int:
        paragraphs = list(map(self._paragraph, paragraphs_of(block.decode() + "\n")))
        self._budget.spend(_SEGMENT_BYTES + _PART_BYTES * len(paragraphs))
        number = self._last_blocks[block] = self.blocks.add(paragraphs)
        return number

    def _paragraph(self, paragraph: str) -> int:
        digest = digest_of(paragraph.encode())
        if (number := self._by_digest.get(digest)) is None:
            known = len(self.sentences)
            numbers = list(map(self.sentences.__getitem__, sentences_of(paragraph)))
            number = self._by_digest[digest] = self.paragraphs.add(numbers)
            new = len(self.sentences) - known
            characters = sum(map(len, islice(reversed(self.sentences), new)))
            self._budget.spend(
                _SEGMENT_BYTES * (new + 1)
                + _CHARACTER_BYTES * characters
                + _PART_BYTES * len(numbers)
            )
        return number
