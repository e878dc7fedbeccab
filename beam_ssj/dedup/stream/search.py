"""The parallel stage, which finds the rows that have any match, earlier or later.

It only says that a row has a match, and not with which. A row is reported once, so a burst of n
near-copies costs n comparisons. The order of arrival does not matter here.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from beam_ssj.dedup.stream.events import Candidate, Event, Matcher, Postings, Prefix, RowKey
from beam_ssj.dedup.stream.stage import SECOND, TICK, Reaction, end_of

# Reporting a row needlessly changes no result, and is cheaper than going through a whole burst.
_MOST_TRIES = 200

Partition = tuple[int, int]  # a shard of the tokens, and the last microsecond of a period
Routed = list[tuple[Event, Prefix]]  # each event with the part of its prefix in that shard


@dataclass(frozen=True)
class Partitioning:
    """Divides the search by token and by period, so that two duplicates meet in some partition."""

    shards: int
    within: int

    def route(self, events: Iterable[Event]) -> dict[Partition, Routed]:
        routed: dict[Partition, Routed] = defaultdict(list)
        period = max(2 * self.within, SECOND)
        for event in events:
            by_shard = defaultdict(list)
            for token in event.prefix():
                by_shard[token % self.shards].append(token)
            for shard, tokens in by_shard.items():
                # The shards' periods end in turn, which keeps the size of all state steady.
                end = event.time + (shard * period // self.shards - event.time) % period
                routed[shard, end].append(entry := (event, tuple(tokens)))
                if event.time + self.within > end:
                    routed[shard, end + period].append(entry)
        return routed


class Search:
    """One partition. It gives each event that has a match, and forgets all when its period ends."""

    def __init__(self, matcher: Matcher, partition: Partition) -> None:
        self._matcher, self._end = matcher, end_of(TICK, partition[1])
        self._keys: set[RowKey] = set()
        self._unmatched, self._matched = Postings(), Postings()

    def __len__(self) -> int:
        return len(self._keys)

    def receive(self, message: Routed) -> Reaction:
        timers = [] if self._keys else [self._end]
        self._comparisons, found = 0, []
        for event, prefix in message:
            if event.key not in self._keys:
                self._keys.add(event.key)
                found += self._add(Candidate(event, prefix))
        return Reaction([(each.time, each.event) for each in found], timers, self._comparisons)

    def advance(self, time: int) -> Reaction:
        self._keys.clear()
        return Reaction()

    def _add(self, new: Candidate) -> list[Candidate]:
        """Gives the candidates that have just got their first match."""
        found = [old for old in self._unmatched.sharing(new.prefix) if self._match(new, old)]
        for old in found:
            self._unmatched.remove(old)
        if found or self._may_join_matched(new):
            found.append(new)
        else:
            self._unmatched.add(new)
        for each in found:
            self._matched.add(each)
        return found

    def _may_join_matched(self, new: Candidate) -> bool:
        others = self._matched.sharing(new.prefix)
        if any(self._match(new, old) for old in islice(others, _MOST_TRIES)):
            return True
        return next(others, None) is not None

    def _match(self, new: Candidate, old: Candidate) -> bool:
        self._comparisons += 1
        return self._matcher.overlap(new, old) > 0
