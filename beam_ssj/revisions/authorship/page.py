"""What a page's whole history says about its latest text and its contributors."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha1
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.matches import Matches, Patterns
from beam_ssj.revisions.authorship.segmenter import Segmenter
from beam_ssj.revisions.authorship.tracker import Tracked, track
from beam_ssj.revisions.rows import AuthoredToken, ContributorShare, SourceRevision

_REVISION_BYTES = 900  # about
_BATCH_ROWS = 1 << 16


class Edit(NamedTuple):
    """A revision, and what is kept of its text. If that is hidden, the rest are None."""

    header: SourceRevision
    blocks: Array | None = None
    number: int | None = None  # of the text among the `Matches`
    sha1: bytes | None = None  # only for the rows by revision


class PageAuthors:
    """Tracks the tokens of one page, given all its revisions in any order.

    `patterns` are given for the rows by revision, even if there are none.

    Attributes:
        edits: the revisions in time order.
        tracked: the result for those of them whose text is not hidden.
        matches: those of each pattern.
    """

    def __init__(
        self, revisions: Iterable[SourceRevision], title: str, patterns: Patterns | None = None
    ) -> None:
        budget, numbers = Budget(title), count(1)
        segments, self.edits = Segmenter(budget), list[Edit]()
        self.matches = {name: Matches(each, budget) for name, each in (patterns or {}).items()}
        for revision in revisions:
            budget.spend(_REVISION_BYTES)
            edit, text = Edit(revision._replace(utf8=None, comment=None)), revision.utf8
            if text is not None:
                digest = None if patterns is None else sha1(text, usedforsecurity=False).digest()
                edit = Edit(edit.header, segments.add(text), next(numbers), digest)
                for each in self.matches.values():
                    each.add(text.decode())
            self.edits.append(edit)
        self.edits.sort(key=_in_time)
        self._visible = [edit.header for edit in self.edits if edit.blocks is not None]
        self._words, self.tracked = list(segments.words), Tracked(*np.empty((3, 0), np.int64))
        if texts := [edit.blocks for edit in self.edits if edit.blocks is not None]:
            lengths = [header.length or 0 for header in self._visible]
            self.tracked = track(texts, lengths, segments, budget)

    def tokens(self) -> Iterator[pa.Table]:
        """Yields tables of `AuthoredToken`, since a row for each would cost more than tracking."""
        _, words, origins = self.tracked
        spellings = pa.array(self._words, pa.large_string())
        by_text = {
            name: pa.array([getattr(header, name) for header in self._visible], pa.large_string())
            for name in ("page_id", "revision_id", "contributor", "timestamp")
        }
        for start in range(0, len(words), _BATCH_ROWS):
            rows = np.arange(start, min(start + _BATCH_ROWS, len(words)))
            table = pa.table(by_text).take(origins[rows])
            page_ids, *authorship = table.columns
            columns = [page_ids, rows, spellings.take(words[rows]), *authorship]
            yield pa.table(columns, names=AuthoredToken._fields)

    def surviving(self) -> list[int]:
        """Counts, for each text that is not hidden, the tokens of the latest that it wrote."""
        counts: list[int] = np.bincount(self.tracked.origins, minlength=len(self._visible)).tolist()
        return counts

    def shares(self) -> Iterator[ContributorShare]:
        written = Counter[str | None]()
        for header, tokens in zip(self._visible, self.surviving(), strict=True):
            written[header.contributor] += tokens
        total = written.total()
        for contributor, tokens in (+written).items():
            yield ContributorShare(*self._visible[0][:2], contributor, tokens, tokens / total)


def _in_time(edit: Edit) -> tuple[str, int]:
    """Within a second, a wiki's ids tell the order. Web captures have no namespace or such ids."""
    header = edit.header
    return header.timestamp, 0 if header.namespace is None else int(header.revision_id)
