"""Makes the rows of the diff format.

A draft is a row without the fields that depend on the whole page: its number, its chain, the next
revision, and whether it is a revert. It needs only the previous text, so each range of a dump
makes its own. Those fields are then settled from a small summary of each draft.
"""

import itertools
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import mmh3
import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.native.threads import Backlog
from beam_ssj.revisions.edits import Comparison, compared
from beam_ssj.revisions.rows import Diff, SourceRevision, Step, header_of

FORMAT_VERSION = 1
TEXT, DIFF, REVERT, UNCHANGED, HIDDEN = "text", "diff", "revert", "unchanged", "hidden"

REVERT_REACH = 64  # how many texts a reader of this version must remember
_CHAIN_LENGTH = 1024  # on average
_MAX_ROW_BYTES = 63 << 20  # what the readers of tables accept, with room for the settled fields
_BATCH_BYTES, _HEADER_BYTES = 8 << 20, 500
_UNSETTLED = 0, None, "", FORMAT_VERSION
_CHANGE = slice(Diff._fields.index("kind"), Diff._fields.index("number"))


def checksum_of(text: bytes) -> str:
    return mmh3.mmh3_x64_128_digest(text).hex()


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _is_checkpoint(row: SourceRevision | Diff) -> bool:
    # Chosen by the id, not by a count, which a worker in the middle of a page does not know.
    return bool(row.length) and zlib.crc32(row.revision_id.encode()) % _CHAIN_LENGTH == 0


def drafts(steps: Iterable[Step], with_deleted_text: bool = False) -> Iterator[Diff]:
    """Yields the drafts of consecutive steps of one page."""
    backlog: Backlog[list[Diff]] = Backlog()
    yield from _finished_drafts(steps, with_deleted_text, backlog)
    yield from itertools.chain.from_iterable(backlog.drain())


def begun_drafts(steps: Iterable[Step], with_deleted_text: bool) -> Iterator[Diff]:
    """Like `drafts`, but reads all steps now, and returns while threads make the last diffs."""
    backlog: Backlog[list[Diff]] = Backlog()
    finished = list(_finished_drafts(steps, with_deleted_text, backlog))
    return itertools.chain(finished, itertools.chain.from_iterable(backlog.drain()))


def _finished_drafts(
    steps: Iterable[Step], with_deleted_text: bool, backlog: Backlog[list[Diff]]
) -> Iterator[Diff]:
    """Yields the drafts that are ready, and leaves the others running in the backlog."""
    batch, size, is_large = list[Step](), 0, False
    for step in steps:
        if size >= _BATCH_BYTES:
            yield from itertools.chain(*backlog.submit(_drafted, batch, with_deleted_text))
            batch, size, is_large = [], 0, True
        batch.append(step)
        size += _HEADER_BYTES + len(step[1].utf8 or b"")
    if is_large:
        yield from itertools.chain(*backlog.submit(_drafted, batch, with_deleted_text))
    else:  # most pages are too small to be worth a thread
        yield from _drafted(batch, with_deleted_text)


def _drafted(steps: list[Step], with_deleted_text: bool) -> list[Diff]:
    texts = [revision.utf8 for _, revision in steps if revision.utf8 is not None]
    first = steps[0][0] if steps else None
    found = zip(texts, compared(first and first.utf8, texts, with_deleted_text), strict=True)
    return [
        Diff._make((*header_of(revision), HIDDEN, *[None] * 9, *_UNSETTLED))
        if revision.utf8 is None
        else _draft(base, revision, *next(found))
        for base, revision in steps
    ]


def _draft(
    base: SourceRevision | None, revision: SourceRevision, text: bytes, found: Comparison
) -> Diff:
    added, removed, similarity, edits, deleted_text, checksum = found
    kind = TEXT if not edits or _is_checkpoint(revision) else UNCHANGED if edits == "[]" else DIFF
    stored = edits, str(text, "utf-8") if kind == TEXT else None, deleted_text, checksum
    change = kind, base and base.revision_id, None, added, removed, similarity
    row = Diff._make(header_of(revision) + change + stored + _UNSETTLED)
    return _storable(row)


def _storable(row: Diff) -> Diff:
    characters = len(row.text or "") + len(row.edits or "") + len(row.deleted_text or "")
    if 6 * characters > _MAX_ROW_BYTES and len(msgspec.json.encode(row)) > _MAX_ROW_BYTES:
        raise InputError(
            f"the diff of revision {row.revision_id} of {row.title!r} is too large to read back"
        )
    return row


class Summary(NamedTuple):
    """What the other rows of a page need to know of a draft."""

    revision_id: str
    checksum: str | None
    is_empty: bool
    is_checkpoint: bool
    identity: str  # names the chain if it begins here, and differs between wikis


class Position(NamedTuple):
    """The fields of a row that depend on the whole page."""

    number: int
    chain: str
    next_id: str | None
    restores_id: str | None
    is_within_reach: bool


def summary_of(row: Diff, is_first: bool) -> Summary:
    is_checkpoint, identity = row.kind == TEXT and _is_checkpoint(row), ""
    if is_first or is_checkpoint:
        named = _json([row.page_id, row.title, row.revision_id, row.timestamp, row.checksum])
        identity = checksum_of(named.encode())[:16]
    return Summary(row.revision_id, row.checksum, not row.length, is_checkpoint, identity)


def positions(summaries: Iterable[Summary]) -> Iterator[Position]:
    """Yields the position of each of a page's revisions, given all of them in order."""
    last_use: dict[str, tuple[int, str]] = {}  # of a checksum: the count of texts, and the id
    chain, chain_start, texts = "", 0, 0
    summaries, following = itertools.tee(summaries)
    next(following, None)
    for number, summary in enumerate(summaries):
        if number == 0 or summary.is_checkpoint:
            chain, chain_start = summary.identity, texts
        restores_id, is_within_reach = None, False
        if summary.checksum:
            earlier = last_use.get(summary.checksum)
            if earlier and earlier[0] < texts - 1 and not summary.is_empty:
                restores_id = earlier[1]
                is_within_reach = earlier[0] >= max(chain_start, texts - REVERT_REACH)
            last_use[summary.checksum] = texts, summary.revision_id
            texts += 1
        after = next(following, None)
        yield Position(
            number, chain, after.revision_id if after else None, restores_id, is_within_reach
        )


def settle(draft: Diff, position: Position) -> Diff:
    # By position, since _replace would take longer than the diff.
    drafted: Any = draft[_CHANGE]
    kind, base_id, _, *measures, edits, text, deleted_text, checksum = drafted
    if position.is_within_reach:
        kind, edits, text = REVERT, None, None
    change = kind, base_id, position.restores_id, *measures, edits, text, deleted_text, checksum
    settled = position.number, position.next_id, position.chain, FORMAT_VERSION
    return Diff._make(header_of(draft) + change + settled)


def settle_all(drafts: pa.Table, their_positions: list[tuple]) -> pa.Table:
    """Does what `settle` does, for a table of drafts."""
    columns: dict[str, Any] = dict(
        zip(Position._fields, zip(*their_positions, strict=True), strict=True)
    )
    is_revert = pa.array(columns.pop("is_within_reach"))
    for name, value in ("kind", REVERT), ("edits", None), ("text", None):
        columns[name] = pc.if_else(is_revert, pa.scalar(value, drafts[name].type), drafts[name])
    return pa.table(
        [columns.get(name, drafts[name]) for name in Diff._fields], schema=drafts.schema
    )


def _with_positions(consecutive: Iterable[Diff]) -> Iterator[tuple[Diff, Position]]:
    # Not tee, which lets go of items only 57 at a time: these can be large.
    waiting: list[Diff] = []

    def summaries() -> Iterator[Summary]:
        for number, draft in enumerate(consecutive):
            waiting.append(draft)
            yield summary_of(draft, number == 0)

    for position in positions(summaries()):
        yield waiting.pop(0), position


def settled(whole_page: Iterable[Diff]) -> Iterator[Diff]:
    return itertools.starmap(settle, _with_positions(whole_page))


def without_reverted_texts(part_of_page: Iterable[Diff]) -> Iterator[Diff]:
    """Drops the texts of reverts early, since a revert within a part is one in the whole page."""
    for draft, position in _with_positions(part_of_page):
        yield draft._replace(edits=None, text=None) if position.is_within_reach else draft
