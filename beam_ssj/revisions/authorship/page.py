"""A page's whole history, in time order and with numbers in place of its texts."""

from array import array
from collections.abc import Iterable
from hashlib import sha1
from itertools import count
from typing import NamedTuple

from beam_ssj.revisions.authorship.budget import Budget
from beam_ssj.revisions.authorship.matches import Matches, Patterns
from beam_ssj.revisions.authorship.segmenter import Lists, Segmenter
from beam_ssj.revisions.rows import SourceRevision

_REVISION_BYTES = 900  # about


class Edit(NamedTuple):
    """A revision, and what is kept of its text. If that is hidden, the rest are None."""

    header: SourceRevision
    blocks: "array[int] | None" = None
    number: int | None = None  # of the text among the `Matches`
    sha1: bytes | None = None  # only for the rows by revision


class PageHistory:
    """Takes all the revisions of one page, in any order.

    `patterns` are given for the rows by revision, even if there are none.

    Attributes:
        edits: the revisions in time order.
        visible: the headers of those whose text is not hidden.
        texts: the numbers of their blocks in `segments`.
        matches: those of each pattern.
        size: the bytes that the revisions took as they came.
    """

    def __init__(
        self, revisions: Iterable[SourceRevision], title: str, patterns: Patterns | None = None
    ) -> None:
        self.budget, numbers, self.size = Budget(title), count(1), 0
        self.segments, self.edits = Segmenter(self.budget), list[Edit]()
        self.matches = {name: Matches(each, self.budget) for name, each in (patterns or {}).items()}
        for revision in revisions:
            self.budget.spend(_REVISION_BYTES)
            edit, text = Edit(revision._replace(utf8=None, comment=None)), revision.utf8
            if text is not None:
                digest = None if patterns is None else sha1(text, usedforsecurity=False).digest()
                edit = Edit(edit.header, self.segments.add(text), next(numbers), digest)
                for each in self.matches.values():
                    each.add(text.decode())
            self.edits.append(edit)
            self.size += _REVISION_BYTES + len(text or b"")
        self.edits.sort(key=_in_time)
        self.visible, self.texts = list[SourceRevision](), Lists()
        for edit in self.edits:
            if edit.blocks is not None:
                self.visible.append(edit.header)
                self.texts.add(edit.blocks)


def _in_time(edit: Edit) -> tuple[str, int]:
    """Within a second, a wiki's ids tell the order. Web captures have no namespace or such ids."""
    header = edit.header
    return header.timestamp, 0 if header.namespace is None else int(header.revision_id)
