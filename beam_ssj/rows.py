"""The rows that the set transforms take and give."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

# A text that starts with this noncharacter is a list of ready tokens, each introduced by it.
# Living in the text, the list survives any step that a user puts between reading and Tokenize.
READY_TOKEN = "\ufdd0"


class Document(NamedTuple):
    id: str
    text: str


class TokenSet(NamedTuple):
    """A document's tokens in any order. Repeats count towards frequencies, not similarity."""

    id: str
    tokens: Sequence[str]


class OrderedSet(NamedTuple):
    """Distinct tokens, rarest first, in an order that all sets of the collection share."""

    id: str
    tokens: Sequence[str]


class LshBucket(NamedTuple):
    """The sets that share a band. An oversized block has the single id "-1"."""

    key: str
    ids: Sequence[str]


class SimilarPair(NamedTuple):
    left: str
    right: str
    similarity: float
    overlap: int
    left_size: int
    right_size: int


class ClusterMember(NamedTuple):
    id: str
    cluster: str  # its smallest id
    size: int


class RemovedDocument(NamedTuple):
    id: str
    kept_id: str
    similarity: float


class BadRecord(NamedTuple):
    """A record that was left out, as the collection `errors` lists it."""

    source: str  # its file or, for a row of the user's, that row
    position: Optional[int]  # noqa: UP045  (a line, row or byte; Beam cannot read `int | None`)
    cause: str
