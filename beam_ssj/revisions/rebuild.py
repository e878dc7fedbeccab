"""Rebuilds texts from diffs, one chain at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from beam_ssj.revisions.diffs import (
    DIFF,
    FORMAT_VERSION,
    HIDDEN,
    REVERT,
    REVERT_REACH,
    TEXT,
    UNCHANGED,
    checksum_of,
)
from beam_ssj.revisions.edits import apply_edits
from beam_ssj.revisions.rows import DELETED, STUB, Diff, Revision, header_of

_decode_edits = msgspec.json.Decoder(list[tuple[int, int, str]]).decode


class Fault(NamedTuple):
    """A revision that cannot be rebuilt."""

    title: str
    number: int
    cause: str


class Neighbours(NamedTuple):
    """A row's place in its page, with the revisions that it names before and after it."""

    title: str
    number: int
    revision_id: str
    base_id: str | None
    next_id: str | None

    @classmethod
    def of(cls, row: Diff) -> "Neighbours":
        return cls(row.title, row.number, row.revision_id, row.base_id, row.next_id)


class _Known(NamedTuple):
    revision_id: str
    checksum: str | None
    text: bytes


def in_order(chain: Iterable[Diff]) -> list[Diff]:
    """Sorts the rows by number and drops repeats, which dumps that overlap give."""
    rows = sorted(chain, key=lambda row: (row.number, row.next_id is not None, row.revision_id))
    return list({(row.number, row.revision_id, row.checksum): row for row in rows}.values())


def rebuild(chain: list[Diff]) -> Iterator[tuple[int, Revision] | Fault]:
    """Yields the numbered revisions of a chain that is `in_order`, each checked by its checksum."""
    recent: deque[_Known] = deque(maxlen=REVERT_REACH)
    for before, row in zip([None, *chain], chain, strict=False):
        if before and (before.number + 1, before.next_id) != (row.number, row.revision_id):
            yield _gap(before, row)
        try:
            text = _text_of(row, recent)
        except ValueError as error:
            yield Fault(row.title, row.number, f"revision {row.revision_id} {error}")
            continue
        if text is not None:
            recent.append(_Known(row.revision_id, row.checksum, text))
        yield row.number, Revision._make((*header_of(row), None if text is None else text.decode()))


def _gap(before: Diff, row: Diff) -> Fault:
    if before.next_id and row.number > before.number + 1:
        return _missing_after(Neighbours.of(before))
    return Fault(
        row.title,
        row.number,
        f"revision {row.revision_id} does not follow revision {before.revision_id}: "
        "the diffs are damaged, or come from runs with different filters",
    )


def _missing_after(last: Neighbours) -> Fault:
    return Fault(last.title, last.number + 1, f"the diff of revision {last.next_id} is missing")


def _text_of(row: Diff, recent: deque[_Known]) -> bytes | None:
    if row.format_version != FORMAT_VERSION:
        raise ValueError(
            f"is in diff format {row.format_version}, and this release reads {FORMAT_VERSION}"
        )
    if row.kind == HIDDEN and row.text_state in (DELETED, STUB) and not row.checksum:
        return None
    if row.kind == TEXT:
        text = (row.text or "").encode()
    elif row.kind == REVERT:
        restored = next((each for each in recent if each.checksum == row.checksum), None)
        if restored is None:
            raise ValueError(f"restores revision {row.restores_id}, which is missing or damaged")
        text = restored.text
    elif row.kind in (DIFF, UNCHANGED):
        if not recent or recent[-1].revision_id != row.base_id:
            raise ValueError(f"builds on revision {row.base_id}, which is missing or damaged")
        try:
            text = apply_edits(recent[-1].text, _decode_edits(row.edits or ""))
        except (msgspec.DecodeError, ValueError) as error:
            raise ValueError(f"is damaged: its edits cannot be read ({error})") from None
    else:
        raise ValueError(f"is damaged: its kind cannot be {row.kind!r:.40}")
    if checksum_of(text) != row.checksum:
        raise ValueError("is damaged: the rebuilt text does not match its checksum")
    return text


def missing_between(chains: list[tuple[Neighbours, Neighbours]]) -> Iterator[Fault]:
    """Finds the rows that a page lacks around its chains, given each one's first and last row."""
    firsts = {(first.number, first.revision_id) for first, _ in chains}
    for _, last in chains:
        if last.next_id and (last.number + 1, last.next_id) not in firsts:
            yield _missing_after(last)
    first = min((first for first, _ in chains), key=lambda link: link.number)
    if first.number:
        lacking = f"revision {first.base_id}" if first.base_id else "a revision"
        cause = f"the diff of {lacking}, before revision {first.revision_id}, is missing"
        yield Fault(first.title, first.number - 1, cause)
