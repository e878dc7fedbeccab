"""Which revisions of a page are wanted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

from beam_ssj.errors import InputError
from beam_ssj.revisions.rows import DELETED, Revision, SourceRevision

Rule = Callable[[Revision, Revision], bool]

PERIODS: dict[str, Callable[[str], object]] = {
    "hour": lambda timestamp: timestamp[:13],
    "day": lambda timestamp: timestamp[:10],
    "week": lambda timestamp: date.fromisoformat(timestamp[:10]).isocalendar()[:2],
    "month": lambda timestamp: timestamp[:7],
}


def timestamp_of(moment: datetime) -> str:
    """Spells a time as rows do, so that it sorts as text. A time without a zone is UTC."""
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def checked_namespaces(namespaces: object) -> frozenset[int] | None:
    if namespaces is None:
        return None
    numbers = frozenset(namespaces) if isinstance(namespaces, Iterable) else frozenset()
    if not numbers or not all(isinstance(number, int) for number in numbers):
        raise InputError(f"namespaces must be a list of numbers such as [0], not {namespaces!r}")
    return numbers


def checked_time(name: str, time: str | date | None) -> str | None:
    try:
        return None if time is None else timestamp_of(datetime.fromisoformat(str(time)))
    except (ValueError, OverflowError):
        raise InputError(
            f"{name} must be a time such as 2020-01-31 or 2020-01-31T12:00:00Z, not {time!r}"
        ) from None


@dataclass(frozen=True)
class Significance:
    """Whether an edit is significant, given the revision that is held and the new one.

    Args:
        small_change: a minor edit, or a change of length under this fraction, is not.
        large_change: any other change of length over this fraction is.
        min_similarity: between the two, it is if the Jaccard similarity of the texts' words is
            below this, or if a text is not there to inspect.
    """

    small_change: float = 0.01
    large_change: float = 0.1
    min_similarity: float = 0.95

    def __post_init__(self) -> None:
        if not 0 <= self.small_change <= self.large_change:
            raise InputError("small_change must be from 0 to large_change")
        if not 0 <= self.min_similarity <= 1:
            raise InputError("min_similarity must be from 0 to 1")

    def __call__(self, held: Revision, new: Revision) -> bool:
        if new.minor:
            return False
        if held.length is None or new.length is None:
            return True
        change = abs(new.length - held.length) / max(held.length, 1)
        if change < self.small_change:
            return False
        if change > self.large_change or held.text is None or new.text is None:
            return True
        before, after = set(held.text.split()), set(new.text.split())
        return before != after and len(before & after) / len(before | after) < self.min_similarity


@dataclass(frozen=True)
class Selection:
    """The filters of a job, and what it needs of the pages that it reads."""

    namespaces: frozenset[int] | None = None
    skip_redirects: bool = False
    since: str | None = None
    until: str | None = None
    every: str | None = None
    rule: Rule | None = None
    keeps_pages_whole: bool = False
    allows_stubs: bool = False  # no text is needed, so a stub dump will do

    @property
    def needs_whole_pages(self) -> bool:
        return bool(self.every or self.rule or self.keeps_pages_whole)

    def wants_page(self, namespace: int | None, is_redirect: bool) -> bool:
        in_namespaces = self.namespaces is None or namespace in self.namespaces
        return in_namespaces and not (is_redirect and self.skip_redirects)

    def is_in_time(self, revision: SourceRevision) -> bool:
        return (self.since or "") <= revision.timestamp <= (self.until or revision.timestamp)

    def of_whole_page(
        self, revisions: Iterable[SourceRevision], preview: Iterable[SourceRevision]
    ) -> Iterator[SourceRevision]:
        """Yields the wanted revisions. `preview` is a second reading, which only `every` needs."""
        chosen: Iterator[SourceRevision] = filter(self.is_in_time, revisions)
        if self.every:
            last = _last_of_periods(filter(self.is_in_time, preview), PERIODS[self.every])
            chosen = (revision for index, revision in enumerate(chosen) if index in last)
        return _significant(chosen, self.rule) if self.rule else chosen


def _last_of_periods(
    revisions: Iterable[SourceRevision], period_of: Callable[[str], object]
) -> set[int]:
    # Dumps are not in time order, so no period is known to be over before the page is.
    last: dict[object, tuple[str, int]] = {}
    for index, revision in enumerate(revisions):
        period, moment = period_of(revision.timestamp), (revision.timestamp, index)
        last[period] = max(last.get(period, moment), moment)
    return {index for _, index in last.values()}


def _significant(revisions: Iterable[SourceRevision], rule: Rule) -> Iterator[SourceRevision]:
    held: tuple[SourceRevision, Revision] | None = None
    for revision in revisions:
        if revision.text_state == DELETED:  # it must not replace a text that can be seen
            continue
        decoded = revision.decoded()
        if held and rule(held[1], decoded):
            yield held[0]
        held = revision, decoded
    if held:
        yield held[0]
