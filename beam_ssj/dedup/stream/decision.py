"""The serial stage, which takes the rows that have a match in order, and says which of them go."""

import heapq
from typing import Any

from beam_ssj.dedup.stream.events import Candidate, Event, Matcher, Postings, RowKey
from beam_ssj.dedup.stream.release import Removal
from beam_ssj.dedup.stream.stage import TICK, Reaction, end_of
from beam_ssj.join.measures import SAME_SIMILARITY


class Decision:
    """Compares each event only with those that were kept, of which a burst has few."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._known: dict[RowKey, Candidate | None] = {}  # a candidate for each that was kept
        self._waiting: list[tuple[Any, Event]] = []  # a heap by rank
        self._decided: list[RowKey] = []  # a heap
        self._kept = Postings()
        self._last_expiry: int | None = None

    def __len__(self) -> int:
        return len(self._known)

    def receive(self, event: Event) -> Reaction:
        """An event may come from several partitions, and long after it was itself released."""
        if event.key in self._known:
            return Reaction()
        self._known[event.key] = None
        heapq.heappush(self._waiting, (event.rank(), event))
        return Reaction(timers=[end_of(TICK, event.time)])

    def advance(self, time: int) -> Reaction:
        self._comparisons, removals = 0, []
        while self._waiting and self._waiting[0][1].time <= time:
            event = heapq.heappop(self._waiting)[1]
            self._forget(before=event.time - self._matcher.within)
            heapq.heappush(self._decided, event.key)
            if removal := self._decide(Candidate(event, event.prefix())):
                removals.append((event.time, removal))
        self._forget(before=time + 1 - self._matcher.within)
        return Reaction(removals, self._expiry_timers(time), self._comparisons)

    def _decide(self, new: Candidate) -> Removal | None:
        matches = []
        for old in self._kept.sharing(new.prefix):
            self._comparisons += 1
            if old.time <= new.time and (overlap := self._matcher.overlap(new, old)):
                matches.append((self._matcher.score(new, old, overlap), old.event))
        if not matches:
            self._known[new.event.key] = new
            self._kept.add(new)
            return None
        score, best = min(matches, key=lambda m: (-round(m[0], SAME_SIMILARITY), m[1].rank()))
        return Removal(new.event.key, best.id, score)

    def _forget(self, before: int) -> None:
        while self._decided and self._decided[0][0] < before:
            if kept := self._known.pop(heapq.heappop(self._decided)):
                self._kept.remove(kept)

    def _expiry_timers(self, time: int) -> list[int]:
        """Keeps one timer ahead, so that the state is also cleared when no more events come."""
        if not self._decided or (self._last_expiry is not None and self._last_expiry > time):
            return []
        self._last_expiry = end_of(TICK, time + self._matcher.within)
        return [self._last_expiry]
