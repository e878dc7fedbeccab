"""A row of a stream as a set of token hashes, and the test of whether two such are duplicates."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import mmh3
import numpy as np
import pyarrow as pa

from beam_ssj.dedup.rule import Rule
from beam_ssj.ids import id_key
from beam_ssj.index.sets import SortedSets
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity
from beam_ssj.native.arrays import Array, offsets_of, string_array
from beam_ssj.text.tokenizer import Tokenizer

_BITMAP_BITS = 2048

# A row's time in microseconds, and a hash of its group, id and text.
# Only a redelivered row repeats one.
RowKey = tuple[int, int]
Prefix = tuple[int, ...]


class TimedText(NamedTuple):
    """What the search needs to know of a row."""

    key: RowKey
    group: int
    id: str
    text: str

    @classmethod
    def of(cls, time: int, group: str, identifier: str, text: str) -> Self:
        digest = mmh3.hash128(f"{group}\0{len(identifier)}\0{identifier}{text}")
        return cls((time, digest), mmh3.hash64(group, signed=False)[0], identifier, text)


class Event(NamedTuple):
    """A tokenized row. Its hashes are mixed with its group's, so that groups share no token."""

    key: RowKey
    group: int
    id: str
    tokens: bytes  # ascending 64-bit hashes
    own: bytes | None  # likewise without boilerplate, or None if it has no content of its own
    prefix_length: int

    @property
    def time(self) -> int:
        return self.key[0]

    def rank(self) -> tuple[object, ...]:
        return self.key[0], id_key(self.id), self.key[1]

    def prefix(self) -> Prefix:
        """Gives its lowest hashes. Two duplicates always share one of these."""
        hashes = np.frombuffer(self.own or self.tokens, np.uint64, self.prefix_length)
        return tuple(hashes.tolist())


def events_of(rows: Sequence[TimedText], tokenizer: Tokenizer, rule: Rule) -> Iterator[Event]:
    numbers, texts = pa.array(np.arange(len(rows))), string_array([row.text for row in rows])
    for tokens in tokenizer.tokenize(numbers, texts):
        chosen = [rows[number] for number in tokens.ids.to_pylist()]
        groups = np.array([row.group for row in chosen], np.uint64)
        lists = own = SortedSets.of(tokens).lists
        wholes = owns = _mixed(lists, groups)
        if len(rule.boilerplate):
            is_own = ~rule.is_boilerplate(lists.hashes)
            own = HashLists(offsets_of(is_own)[lists.offsets], lists.hashes[is_own])
            owns = _mixed(own, groups)
        has_own = rule.are_enough(own.sizes)
        lengths = rule.similarity.probe_prefixes(np.where(has_own, own.sizes, lists.sizes))
        for row, whole, rest, keeps_rest, length in zip(
            chosen, wholes, owns, has_own.tolist(), lengths.tolist(), strict=True
        ):
            if not length:
                # A set that is too small to match any other still has to meet its redelivery.
                whole, length = row.key[1].to_bytes(16)[:8], 1
            yield Event(row.key, row.group, row.id, whole, rest if keeps_rest else None, length)


def _mixed(lists: HashLists, groups: Array) -> list[bytes]:
    mixed = HashLists(lists.offsets, lists.hashes ^ np.repeat(groups, lists.sizes))
    return list(mixed.sorted().as_binary().to_pylist())


class Candidate:
    """An event in a worker's memory. Its bitmap is made when it is first compared."""

    __slots__ = "bitmap", "event", "prefix", "size", "time"

    def __init__(self, event: Event, prefix: Prefix) -> None:
        self.event, self.prefix = event, prefix
        self.time, self.size, self.bitmap = event.time, len(event.tokens) // 8, 0

    def make_bitmap(self) -> int:
        bits = np.frombuffer(self.event.tokens, np.int64) & _BITMAP_BITS - 1
        parities = np.bincount(bits, minlength=_BITMAP_BITS) & 1
        self.bitmap = int.from_bytes(np.packbits(parities.astype(bool)).tobytes())
        return self.bitmap


class Matcher:
    """Applies `Rule` to one pair of events at a time, and also requires them to be close."""

    def __init__(self, similarity: Similarity, within: int) -> None:
        self.similarity, self.within = similarity, within
        self._bound = similarity.bound()

    def overlap(self, one: Candidate, other: Candidate) -> int:
        """Counts the tokens that two duplicates share. It is 0 for any other pair."""
        if abs(one.time - other.time) > self.within:
            return 0
        first, second = one.event, other.event
        if first.key[1] == second.key[1]:
            return one.size
        if not self._may_match(one, other) or (first.own is None) != (second.own is None):
            return 0
        overlap = self._enough_in_common(first.tokens, second.tokens)
        if (
            overlap
            and first.own
            and second.own
            and not self._enough_in_common(first.own, second.own)
        ):
            return 0
        return overlap

    def score(self, one: Candidate, other: Candidate, overlap: int) -> float:
        if overlap == one.size == other.size and self.similarity.measure != "overlap":
            return 1.0
        return float(self.similarity.scores(*np.array([[overlap], [one.size], [other.size]]))[0])

    def _may_match(self, one: Candidate, other: Candidate) -> bool:
        """Two sets differ in at least as many tokens as their bitmaps differ in bits."""
        bound = self._bound
        small, large = (one.size, other.size) if one.size < other.size else (other.size, one.size)
        required = bound.per_small * small + bound.per_large * large + bound.constant
        if required > small:
            return False
        differing = (one.bitmap or one.make_bitmap()) ^ (other.bitmap or other.make_bitmap())
        return differing.bit_count() <= small + large - 2 * required

    def _enough_in_common(self, one: bytes, other: bytes) -> int:
        small, large = (np.frombuffer(each, np.uint64) for each in sorted((one, other), key=len))
        overlap = int(np.count_nonzero(large.take(large.searchsorted(small), mode="clip") == small))
        return overlap if overlap >= self.similarity.required_overlap(len(small), len(large)) else 0


class Postings:
    """An inverted index of candidates by their prefixes.

    Most tokens have one candidate. A list for each would keep Python's garbage collector busy.
    """

    def __init__(self) -> None:
        self._oldest: dict[int, Candidate] = {}
        self._others: dict[int, list[Candidate]] = {}

    def add(self, candidate: Candidate) -> None:
        for token in candidate.prefix:
            if self._oldest.setdefault(token, candidate) is not candidate:
                self._others.setdefault(token, []).append(candidate)

    def remove(self, candidate: Candidate) -> None:
        for token in candidate.prefix:
            if (others := self._others.get(token)) is None:
                del self._oldest[token]
                continue
            if self._oldest[token] is candidate:
                self._oldest[token] = others.pop(0)
            else:
                others.remove(candidate)
            if not others:
                del self._others[token]

    def sharing(self, prefix: Prefix) -> Iterator[Candidate]:
        """Gives each candidate with one of these tokens once, for each token the newest first."""
        if self._oldest.keys().isdisjoint(prefix):
            return
        seen = set()
        for token in filter(self._oldest.__contains__, prefix):
            for candidate in chain(reversed(self._others.get(token, ())), [self._oldest[token]]):
                if candidate not in seen:
                    seen.add(candidate)
                    yield candidate
