"""What the histories of some pages say about their latest texts and their contributors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import offsets_of
from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.authorship.tracker import track
from beam_ssj.revisions.rows import AuthoredToken, ContributorShare

_BATCH_ROWS = 1 << 16


class Attribution:
    """Tracks the pages' tokens. With a `budget`, the memory that this takes is charged to it."""

    def __init__(self, pages: Sequence[PageHistory], budget: Budget | None = None) -> None:
        self._pages, self._tracked = pages, track(pages, budget)

    def tokens(self) -> Iterator[pa.Table]:
        """Yields tables of `AuthoredToken`, since a row for each would cost more than tracking."""
        _, sizes, words, origins, spellings = self._tracked
        headers = [header for page in self._pages for header in page.visible]
        by_text = {
            name: pa.array([getattr(header, name) for header in headers], pa.large_string())
            for name in ("page_id", "revision_id", "contributor", "timestamp")
        }
        positions = np.arange(len(words)) - np.repeat(offsets_of(sizes)[:-1], sizes)
        for start in range(0, len(words), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            page_ids, *authorship = pa.table(by_text).take(origins[rows]).columns
            columns = [page_ids, positions[rows], spellings.take(words[rows]), *authorship]
            yield pa.table(columns, names=AuthoredToken._fields)

    def counts(self) -> Iterator[tuple[PageHistory, list[list[int]]]]:
        """Gives each visible text's added, removed, restored and surviving tokens, page by page."""
        changes = self._tracked.changes
        surviving = np.bincount(self._tracked.origins, minlength=len(changes))
        rows = iter(np.column_stack([changes, surviving]).tolist())
        return ((page, list(islice(rows, len(page.visible)))) for page in self._pages)

    def shares(self) -> Iterator[ContributorShare]:
        for page, counts in self.counts():
            written = Counter[str | None]()
            for header, (*_, surviving) in zip(page.visible, counts, strict=True):
                written[header.contributor] += surviving
            total = written.total()
            for contributor, tokens in (+written).items():
                yield ContributorShare(*page.visible[0][:2], contributor, tokens, tokens / total)
