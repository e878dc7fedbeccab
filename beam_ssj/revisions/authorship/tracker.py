"""Following a page's tokens from revision to revision.

A paragraph, or else a sentence, that any earlier revision had gets its tokens back. What is left
is compared word by word with what the revision has lost. A token is a number, which counts up as
tokens are first written, and it is never in one text twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from mmh3 import mmh3_x64_128_digest as digest_of

from beam_ssj.revisions.authorship.matching import common_runs
from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of, tokens_of

# A text that falls below this length, and to this share of the one before, has been wiped.
_SHORT_TEXT, _WIPED_SHARE = 1000, 0.6
_TOKEN_BYTES, _SEGMENT_BYTES, _POINTER_BYTES = 48, 300, 8  # about


class Sentence(NamedTuple):
    key: bytes
    tokens: tuple[int, ...]


class Paragraph(NamedTuple):
    key: bytes
    tokens: tuple[int, ...]
    sentences: tuple[Sentence, ...]


class Change(NamedTuple):
    added: int
    removed: int
    restored: int


class _Cut(NamedTuple):
    """A paragraph as it is written."""

    key: bytes
    text: str


Segment = TypeVar("Segment", Sentence, Paragraph)


def tokens_in(segments: Iterable[Segment]) -> Iterator[int]:
    return chain.from_iterable(segment.tokens for segment in segments)


class Tracker:
    def __init__(self) -> None:
        self.words: list[str] = []  # of each token
        self.paragraphs: list[Paragraph] = []  # of the last text
        self.held_bytes = 0
        self._present: set[int] = set()
        self._known_paragraphs: dict[bytes, list[Paragraph]] = {}
        self._known_sentences: dict[bytes, list[Sentence]] = {}
        self._blocks: dict[bytes, list[_Cut]] = {}
        self._spellings: dict[str, str] = {}
        self._unwiped_length, self._wiped = 0, list[Paragraph]()

    def advance(self, text: bytes) -> Change:
        cuts = self._cut(text)
        kept, lost = _kept_and_lost(cuts, self.paragraphs)
        released, present = set(tokens_in(lost)), self._present
        before, first_new = len(present), len(self.words)
        present -= released
        found = [
            paragraph or self._revived(self._known_paragraphs.get(cut.key, ()))
            for cut, paragraph in zip(cuts, kept, strict=True)
        ]
        new = [cut for cut, paragraph in zip(cuts, found, strict=True) if not paragraph]
        made = self._new_paragraphs(new, self._repaired(len(text)) + lost)
        self.paragraphs = [paragraph or next(made) for paragraph in found]
        added, removed = len(self.words) - first_new, len(released - present)
        return Change(added, removed, len(present) - before - added + removed)

    def _cut(self, text: bytes) -> list[_Cut]:
        """What lies between blank lines is only looked into if the last text did not have it."""
        blocks, known = text.split(b"\n\n"), self._blocks
        self._blocks = known = {each: known.get(each) or _cuts_of(each) for each in blocks}
        return [cut for each in blocks for cut in known[each]]

    def _repaired(self, length: int) -> list[Paragraph]:
        """Whoever repairs a wiped page may edit it too, so what it held counts as just lost."""
        before = self._unwiped_length
        if length < _SHORT_TEXT < before and length <= _WIPED_SHARE * before:
            self._wiped = self._wiped or self.paragraphs
            return []
        wiped, self._wiped, self._unwiped_length = self._wiped, [], length
        return wiped

    def _revived(self, candidates: Iterable[Segment]) -> Segment | None:
        """The first whose tokens are all free, which it then takes."""
        for each in candidates:
            if self._present.isdisjoint(each.tokens):
                self._present.update(each.tokens)
                return each
        return None

    def _new_paragraphs(self, cuts: list[_Cut], lost: list[Paragraph]) -> Iterator[Paragraph]:
        texts = [list(map(tokens_of, sentences_of(cut.text))) for cut in cuts]
        old = [sentence for paragraph in lost for sentence in paragraph.sentences]
        sentences = iter(self._sentences(list(chain.from_iterable(texts)), old))
        for cut, text in zip(cuts, texts, strict=True):
            own = tuple(islice(sentences, len(text)))
            yield self._noted(
                Paragraph(cut.key, tuple(tokens_in(own)), own), self._known_paragraphs
            )

    def _sentences(self, texts: list[list[str]], old: list[Sentence]) -> list[Sentence]:
        keys = [digest_of(" ".join(words).encode()) for words in texts]
        alike, known = defaultdict(list), self._known_sentences
        for sentence in old:
            alike[sentence.key].append(sentence)
        found = [self._revived(chain(alike.get(key, ()), known.get(key, ()))) for key in keys]
        words = chain.from_iterable(
            text for text, each in zip(texts, found, strict=True) if not each
        )
        free = dict.fromkeys(token for token in tokens_in(old) if token not in self._present)
        tokens = iter(self._tokens(list(words), list(free)))
        return [
            sentence or self._noted(Sentence(key, tuple(islice(tokens, len(text)))), known)
            for key, text, sentence in zip(keys, texts, found, strict=True)
        ]

    def _tokens(self, words: list[str], free: list[int]) -> list[int]:
        tokens, spellings = [-1] * len(words), self._spellings
        for old, new, size in common_runs([self.words[each] for each in free], words):
            tokens[new : new + size] = free[old : old + size]
        for place, word in enumerate(words):
            if tokens[place] < 0:
                tokens[place] = len(self.words)
                self.held_bytes += _TOKEN_BYTES + (word not in spellings) * (100 + len(word))
                self.words.append(spellings.setdefault(word, word))
        self._present.update(tokens)
        return tokens

    def _noted(self, segment: Segment, known: dict[bytes, list[Segment]]) -> Segment:
        known.setdefault(segment.key, []).append(segment)
        self.held_bytes += _SEGMENT_BYTES + _POINTER_BYTES * len(segment.tokens)
        return segment


def _cuts_of(block: bytes) -> list[_Cut]:
    return [_Cut(digest_of(each.encode()), each) for each in paragraphs_of(block.decode() + "\n")]


def _kept_and_lost(
    cuts: list[_Cut], old: list[Paragraph]
) -> tuple[list[Paragraph | None], list[Paragraph]]:
    """For each cut the first old paragraph that is the same and not yet taken. And the rest."""
    places = defaultdict(list)
    for place in reversed(range(len(old))):
        places[old[place].key].append(place)
    kept = [old[same.pop()] if (same := places.get(cut.key)) else None for cut in cuts]
    return kept, [old[place] for place in sorted(chain.from_iterable(places.values()))]
