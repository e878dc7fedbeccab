"""What the three stateful stages have in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

MILLISECOND, SECOND = 1000, 1_000_000
# The rows of a tick travel and are decided together, which saves the runner most of its work.
TICK = 100 * MILLISECOND


class Reaction(NamedTuple):
    """What a stage does in answer to a message or a timer. All times are in microseconds."""

    outputs: Sequence[tuple[int, Any]] = ()  # each with its event time
    timers: Sequence[int] = ()  # `advance` is called once the watermark has passed each
    comparisons: int = 0


class Stage(Protocol):
    """The memory of one key. The same calls must give the same memory, since they are replayed."""

    def receive(self, message: Any) -> Reaction: ...

    def advance(self, time: int) -> Reaction:
        """Is told that every message up to and including this time has arrived."""

    def __len__(self) -> int:
        """Counts the rows that it remembers. At 0 its state is cleared."""


def end_of(unit: int, time: int) -> int:
    """Gives the last microsecond of the tick, second or other unit that has this time."""
    return time - time % unit + unit - 1
