"""The table with a row for each revision: its header, its tokens, its reverts and its matches."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Optional, get_type_hints

import numpy as np

from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.rows import RevisionEffect

RADIUS = 15


@functools.cache
def row_type(names: tuple[str, ...]) -> Any:
    """Returns `RevisionEffect`, or a type that also has two fields for each named pattern."""
    if not names:
        return RevisionEffect
    number = Optional[int]  # noqa: UP045
    more = [(f"{name}_{change}", number) for name in names for change in ("added", "removed")]
    define: Any = NamedTuple  # a type checker cannot follow fields that are made at run time
    made = define("CountedEffect", [*get_type_hints(RevisionEffect).items(), *more])
    # No module holds this class, so a pickled row must say how to make it again.
    made.__reduce__ = lambda row: (_row, (names, tuple(row)))
    return made


def _row(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return row_type(names)._make(values)


def effects(page: PageHistory, by_text: list[list[int]], radius: int) -> Iterator[RevisionEffect]:
    """Takes a page and its counts, as `Attribution.counts` gives them."""
    ids = [edit.header.revision_id for edit in page.edits]
    undone = reverts([edit.sha1 if edit.header.length else None for edit in page.edits], radius)
    reverted_by = {place: ids[revert] for revert in reversed(undone) for place in undone[revert]}
    tokens = iter(by_text)
    make, previous = row_type(tuple(page.matches))._make, 0
    for place, (header, _, number, sha1) in enumerate(page.edits):
        counts: list[int | None] = [None] * 4
        matches: list[int | None] = [None] * (2 * len(page.matches))
        if number:
            counts = [*next(tokens)]
            matches = [n for each in page.matches.values() for n in each.change(previous, number)]
            previous = number
        yield make(
            (
                *(header.page_id, header.title, ids[place], header.contributor, header.timestamp),
                *counts,
                reverted_by.get(place),
                ",".join(ids[each] for each in undone[place]) if place in undone else None,
                *(header.namespace, header.contributor_id, header.anonymous, header.minor),
                *(header.length, sha1 and _in_base_36(sha1), *matches),
            )
        )


def reverts(texts: Sequence[bytes | None], radius: int) -> dict[int, range]:
    """Maps the index of each revert to the indices of the revisions that it undid.

    A text undoes all revisions since the last equal text, if those are at most `radius`. A text
    that is None equals no other.
    """
    last_place: dict[bytes, int] = {}
    undone = {}
    for place, text in enumerate(texts):
        if text is not None:
            between = range(last_place.get(text, place) + 1, place)
            last_place[text] = place
            if 0 < len(between) <= radius:
                undone[place] = between
    return undone


def _in_base_36(sha1: bytes) -> str:
    """Spells a SHA-1 as MediaWiki does."""
    return np.base_repr(int.from_bytes(sha1), 36).lower().rjust(31, "0")
