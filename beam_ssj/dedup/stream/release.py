"""The last stage, where whole rows wait for what is decided about them."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_ssj.dedup.stream.events import RowKey
from beam_ssj.dedup.stream.stage import SECOND, Reaction, end_of

_PERIOD = 3600 * SECOND


class WaitingRow(NamedTuple):
    key: RowKey
    id: str
    payload: bytes


class OnTime(NamedTuple):
    """Says that a row took part in the search. A row that never gets one was late."""

    key: RowKey


class Removal(NamedTuple):
    key: RowKey
    kept_id: str
    similarity: float


Note = WaitingRow | OnTime | Removal


class Decided(NamedTuple):
    """All that is decided about the rows of a tick."""

    notes: list[Note]


class Released(NamedTuple):
    """A row that stays has its payload, and one that goes has the id that stays for it."""

    id: str
    payload: bytes | None
    is_late: bool = False
    kept_id: str | None = None
    similarity: float = 1.0


def release_partition(key: RowKey, shards: int) -> tuple[int, int]:
    """Divides by the hour too, so that no worker holds a large share of a bounded collection."""
    return key[1] % shards, key[0] // _PERIOD


class _Copies:
    """The rows with one key, and what is known about them."""

    __slots__ = "is_decided", "on_time", "removal", "rows"

    def __init__(self) -> None:
        self.rows: list[WaitingRow] = []
        self.on_time, self.is_decided = 0, False
        self.removal: Removal | None = None

    def is_complete(self) -> bool:
        return self.is_decided and len(self.rows) >= self.on_time

    def released(self) -> Iterator[Released]:
        # Sorting makes the same copy stay in any order of arrival.
        for number, row in enumerate(sorted(self.rows)):
            if not self.on_time:
                yield Released(row.id, row.payload, is_late=True)
            elif self.removal:
                yield Released(row.id, None, False, self.removal.kept_id, self.removal.similarity)
            elif number:
                yield Released(row.id, None, kept_id=row.id)
            else:
                yield Released(row.id, row.payload)


class Release:
    """Gives a `Released` for every row exactly once.

    A row comes out when it is `Decided`, or else by a timer after its second has passed.
    """

    def __init__(self) -> None:
        self._copies: dict[RowKey, _Copies] = {}
        self._keys: list[RowKey] = []  # a heap
        self._timers: set[int] = set()

    def __len__(self) -> int:
        return len(self._copies)

    def receive(self, message: Sequence[Note] | Decided) -> Reaction:
        is_decided = isinstance(message, Decided)
        notes = message.notes if isinstance(message, Decided) else message
        for note in notes:
            self._note(note).is_decided |= is_decided
        # A row and its decision take different paths, so either may come first.
        keys = dict.fromkeys(note.key for note in notes)
        complete = [key for key in keys if self._copies[key].is_complete()]
        outputs = [output for key in complete for output in self._release(key)]
        timers = {end_of(SECOND, key[0]) for key in keys if key in self._copies} - self._timers
        self._timers |= timers
        return Reaction(outputs, sorted(timers))

    def advance(self, time: int) -> Reaction:
        self._timers.discard(time)
        outputs = []
        while self._keys and self._keys[0][0] <= time:
            if (key := heapq.heappop(self._keys)) in self._copies:
                outputs += self._release(key)
        return Reaction(outputs)

    def _note(self, message: Note) -> _Copies:
        if (copies := self._copies.get(message.key)) is None:
            copies = self._copies[message.key] = _Copies()
            heapq.heappush(self._keys, message.key)
        if isinstance(message, WaitingRow):
            copies.rows.append(message)
        elif isinstance(message, OnTime):
            copies.on_time += 1
        else:
            copies.removal = message
        return copies

    def _release(self, key: RowKey) -> list[tuple[int, Released]]:
        return [(key[0], row) for row in self._copies.pop(key).released()]
