"""The rows of revision histories. Those of a revision's text begin with RevisionHeader's fields."""

# A NamedTuple cannot inherit fields, so each row spells them out and a test holds them equal.
# Beam's schemas read Optional[int], but take int | None for an opaque type.
# ruff: noqa: UP045

from typing import NamedTuple, Optional

# The values of `text_state`. Only the first two have a text.
PRESENT, EMPTY, DELETED, STUB = "present", "empty", "deleted", "stub"

MAX_TEXT_BYTES = 16 << 20
TOO_LARGE = f"larger than the limit of {MAX_TEXT_BYTES >> 20} MiB for a revision"


class RevisionHeader(NamedTuple):
    """A revision without its text. `timestamp` is UTC, and `length` counts UTF-8 bytes."""

    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    parent_id: Optional[str]
    timestamp: str
    contributor: Optional[str]
    comment: Optional[str]
    minor: bool
    length: Optional[int]
    text_state: str


class Revision(NamedTuple):
    """A revision with its `text`, which is None where it was deleted or is a stub."""

    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    parent_id: Optional[str]
    timestamp: str
    contributor: Optional[str]
    comment: Optional[str]
    minor: bool
    length: Optional[int]
    text_state: str
    text: Optional[str]


class RevisionPair(NamedTuple):
    """A revision with the last one before it that has a text."""

    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    parent_id: Optional[str]
    timestamp: str
    contributor: Optional[str]
    comment: Optional[str]
    minor: bool
    length: Optional[int]
    text_state: str
    previous_id: Optional[str]
    previous_text: Optional[str]
    text: Optional[str]


class Diff(NamedTuple):
    """A revision as a change. This is stored data: docs/revisions.md defines each version."""

    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    parent_id: Optional[str]
    timestamp: str
    contributor: Optional[str]
    comment: Optional[str]
    minor: bool
    length: Optional[int]
    text_state: str
    kind: str
    base_id: Optional[str]
    restores_id: Optional[str]
    added: Optional[int]
    removed: Optional[int]
    similarity: Optional[float]
    edits: Optional[str]
    text: Optional[str]
    deleted_text: Optional[str]
    checksum: Optional[str]
    number: int
    next_id: Optional[str]
    chain: str
    format_version: int


class LinkChange(NamedTuple):
    """A link that a revision added or removed."""

    timestamp: str
    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    change: str
    target: str
    anchor: str


class AuthoredToken(NamedTuple):
    """A token of a page's text, counted from 0, with the revision that first wrote it."""

    page_id: str
    position: int
    token: str
    revision_id: str
    contributor: Optional[str]
    timestamp: str


class RevisionEffect(NamedTuple):
    """What one revision did. docs/authors.md describes the fields.

    The four counts are of tokens, and None if the text is hidden. `length` counts UTF-8 bytes.
    """

    page_id: str
    title: str
    revision_id: str
    contributor: Optional[str]
    timestamp: str
    added: Optional[int]
    removed: Optional[int]
    restored: Optional[int]
    surviving: Optional[int]
    reverted_by: Optional[str]
    reverts: Optional[str]
    namespace: Optional[int]
    contributor_id: Optional[str]
    anonymous: Optional[bool]
    minor: bool
    length: Optional[int]
    sha1: Optional[str]


class ContributorShare(NamedTuple):
    """How many of the tokens of a page's text someone first wrote, and what fraction that is."""

    page_id: str
    title: str
    contributor: Optional[str]
    tokens: int
    share: float


class SourceRevision(NamedTuple):
    """A revision as the readers give it, which users never see.

    Its text stays UTF-8, since decoding it only to encode it again would be a tenth of a diff.
    """

    page_id: str
    title: str
    namespace: Optional[int]
    revision_id: str
    parent_id: Optional[str]
    timestamp: str
    contributor: Optional[str]
    comment: Optional[str]
    minor: bool
    length: Optional[int]
    text_state: str
    utf8: Optional[bytes]
    contributor_id: Optional[str] = None
    anonymous: Optional[bool] = None

    @property
    def text(self) -> str | None:
        return None if self.utf8 is None else self.utf8.decode()

    def decoded(self) -> Revision:
        return Revision._make((*header_of(self), self.text))


# The last earlier revision that has a text, and a revision to compare with it.
Step = tuple[Optional[SourceRevision], SourceRevision]

_HEADER_LENGTH = len(RevisionHeader._fields)


def header_of(row: SourceRevision | Diff) -> tuple:
    return row[:_HEADER_LENGTH]
