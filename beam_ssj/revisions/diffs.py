"""Making the rows of the diff format.

A draft needs only the previous text, so any part of a page can be drafted on its own. Its place
in the page's history is then settled from marks, which are far smaller.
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
from beam_ssj.revisions.rows import Diff, Revision, Step, Utf8, header_of, utf8_of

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


def _is_checkpoint(row: Revision | Diff) -> bool:
    # Chosen by the id, not by a count, which a worker in the middle of a page does not know.
    return bool(row.length) and zlib.crc32(row.revision_id.encode()) % _CHAIN_LENGTH == 0


def drafts(steps: Iterable[Step], with_deleted_text: bool = False) -> Iterator[Diff]:
    """The diffs of consecutive steps of one page, yet to be settled."""
    backlog: Backlog[list[Diff]] = Backlog()
    yield from _finished_drafts(steps, with_deleted_text, backlog)
    yield from itertools.chain.from_iterable(backlog.drain())


def begun_drafts(steps: Iterable[Step], with_deleted_text: bool) -> Iterator[Diff]:
    """`drafts` of steps that are all used up at once, without waiting for the last diffs."""
    backlog: Backlog[list[Diff]] = Backlog()
    finished = list(_finished_drafts(steps, with_deleted_text, backlog))
    return itertools.chain(finished, itertools.chain.from_iterable(backlog.drain()))


def _finished_drafts(
    steps: Iterable[Step], with_deleted_text: bool, backlog: Backlog[list[Diff]]
) -> Iterator[Diff]:
    """The others are left in the backlog."""
    batch, size, is_large = list[Step](), 0, False
    for step in steps:
        if size >= _BATCH_BYTES:
            yield from itertools.chain(*backlog.submit(_drafted, batch, with_deleted_text))
            batch, size, is_large = [], 0, True
        batch.append(step)
        size += _HEADER_BYTES + len(step[1].text or "")
    if is_large:
        yield from itertools.chain(*backlog.submit(_drafted, batch, with_deleted_text))
    else:  # most pages are too small to be worth a thread
        yield from _drafted(batch, with_deleted_text)


def _drafted(steps: list[Step], with_deleted_text: bool) -> list[Diff]:
    texts = [utf8_of(revision) for _, revision in steps if revision.text is not None]
    first = steps[0][0] if steps else None
    found = zip(texts, compared(first and utf8_of(first), texts, with_deleted_text), strict=True)
    return [
        Diff._make((*header_of(revision), HIDDEN, *[None] * 9, *_UNSETTLED))
        if revision.text is None
        else _draft(base, revision, *next(found))
        for base, revision in steps
    ]


def _draft(base: Revision | None, revision: Revision, text: Utf8, found: Comparison) -> Diff:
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


class Mark(NamedTuple):
    revision_id: str
    checksum: str | None
    is_empty: bool
    is_checkpoint: bool
    identity: str  # names the chain if it begins here, and differs between wikis


class Place(NamedTuple):
    number: int
    chain: str
    next_id: str | None
    restores_id: str | None
    is_within_reach: bool


def mark_of(row: Diff, is_first: bool) -> Mark:
    is_checkpoint, identity = row.kind == TEXT and _is_checkpoint(row), ""
    if is_first or is_checkpoint:
        named = _json([row.page_id, row.title, row.revision_id, row.timestamp, row.checksum])
        identity = checksum_of(named.encode())[:16]
    return Mark(row.revision_id, row.checksum, not row.length, is_checkpoint, identity)


def places(marks: Iterable[Mark]) -> Iterator[Place]:
    """The place of each of a page's revisions, given all of them in order."""
    last_use: dict[str, tuple[int, str]] = {}  # of a checksum: the count of texts, and the id
    chain, chain_start, texts = "", 0, 0
    marks, following = itertools.tee(marks)
    next(following, None)
    for number, mark in enumerate(marks):
        if number == 0 or mark.is_checkpoint:
            chain, chain_start = mark.identity, texts
        restores_id, is_within_reach = None, False
        if mark.checksum:
            earlier = last_use.get(mark.checksum)
            if earlier and earlier[0] < texts - 1 and not mark.is_empty:
                restores_id = earlier[1]
                is_within_reach = earlier[0] >= max(chain_start, texts - REVERT_REACH)
            last_use[mark.checksum] = texts, mark.revision_id
            texts += 1
        after = next(following, None)
        yield Place(
            number, chain, after.revision_id if after else None, restores_id, is_within_reach
        )


def settle(draft: Diff, place: Place) -> Diff:
    # By position, since _replace would take longer than the diff.
    drafted: Any = draft[_CHANGE]
    kind, base_id, _, *measures, edits, text, deleted_text, checksum = drafted
    if place.is_within_reach:
        kind, edits, text = REVERT, None, None
    change = kind, base_id, place.restores_id, *measures, edits, text, deleted_text, checksum
    settled = place.number, place.next_id, place.chain, FORMAT_VERSION
    return Diff._make(header_of(draft) + change + settled)


def settle_all(drafts: pa.Table, their_places: list[tuple]) -> pa.Table:
    """`settle`, for drafts that are columns already."""
    columns: dict[str, Any] = dict(zip(Place._fields, zip(*their_places, strict=True), strict=True))
    is_revert = pa.array(columns.pop("is_within_reach"))
    for name, value in ("kind", REVERT), ("edits", None), ("text", None):
        columns[name] = pc.if_else(is_revert, pa.scalar(value, drafts[name].type), drafts[name])
    return pa.table(
        [columns.get(name, drafts[name]) for name in Diff._fields], schema=drafts.schema
    )


def _placed(consecutive: Iterable[Diff]) -> Iterator[tuple[Diff, Place]]:
    # Not tee, which lets go of items only 57 at a time: these can be large.
    waiting: list[Diff] = []

    def marks() -> Iterator[Mark]:
        for number, draft in enumerate(consecutive):
            waiting.append(draft)
            yield mark_of(draft, number == 0)

    for place in places(marks()):
        yield waiting.pop(0), place


def settled(whole_page: Iterable[Diff]) -> Iterator[Diff]:
    return itertools.starmap(settle, _placed(whole_page))


def lightened(part_of_page: Iterable[Diff]) -> Iterator[Diff]:
    """Drafts without what `settle` is sure to drop: a revert within a part is one in the whole."""
    for draft, place in _placed(part_of_page):
        yield draft._replace(edits=None, text=None) if place.is_within_reach else draft
