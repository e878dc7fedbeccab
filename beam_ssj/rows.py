"""The rows that the set transforms take and give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Optional

# A text that starts with this noncharacter is a list, and each of its items starts with it too.
# See fields/marked_text.py for when the items are ready tokens.
READY_TOKEN = "\ufdd0"


def ready_text(tokens: Iterable[str]) -> str:
    return READY_TOKEN + READY_TOKEN.join(tokens)


class Document(NamedTuple):
    """A text and its id."""

    id: str
    text: str


class StoredDocument(Document):
    """A `Document` that knows its file, its record position, and any further fields.

    They are attributes and not items, so it unpacks and compares as any `Document` does.
    """

    file: str | None = None
    record_position: int | None = None
    fields: Mapping[str, str | None] = {}
    text_sizes: Sequence[int] = ()  # in bytes, of the fields in the text, if there are several

    def __repr__(self) -> str:
        return repr(Document(*self))

    def _replace(self, **changes: str) -> "StoredDocument":
        changed = StoredDocument(*Document(*self)._replace(**changes))
        vars(changed).update(vars(self))
        return changed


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
    """Two sets that reach the threshold: their similarity, shared tokens and sizes."""

    left: str
    right: str
    similarity: float
    overlap: int
    left_size: int
    right_size: int


class Match(NamedTuple):
    """Two records that `MatchRecords` takes for the same."""

    left: str
    right: str
    similarity: float


class RankedMatch(NamedTuple):
    """One of a left record's best partners."""

    left: str
    right: str
    similarity: float
    rank: int  # among the left record's pairs, from 1


class ClusterMember(NamedTuple):
    """A document with a match, the smallest id of its cluster, and that cluster's size."""

    id: str
    cluster: str  # its smallest id
    size: int


class RemovedDocument(NamedTuple):
    """A document that was removed, its survivor, and their similarity."""

    id: str
    kept_id: str
    similarity: float


class BadRecord(NamedTuple):
    """A record that was left out, as the collection `errors` lists it."""

    source: str  # its file or, for a row of the user's, that row
    position: Optional[int]  # noqa: UP045  (a line, row or byte; Beam cannot read `int | None`)
    cause: str


class PairWithText(NamedTuple):
    """A `SimilarPair` with its two texts."""

    left: str
    right: str
    similarity: float
    overlap: int
    left_size: int
    right_size: int
    left_text: str
    right_text: str


class TokenCount(NamedTuple):
    """How often a token occurs in all the sets."""

    word: str
    occurrences: int


class Annotation(NamedTuple):
    """What `Deduplicate` found of a document that has duplicates."""

    id: str
    duplicate_of: Optional[str]  # noqa: UP045  (None for the one that stays)
    similarity: Optional[float]  # noqa: UP045
    cluster_size: int


class EntityMember(NamedTuple):
    """The entity that `Resolve` found a record to stand for."""

    id: str
    entity: str
    match_probability: Optional[float]  # noqa: UP045  (None for a record that is alone)


class RemovedPassage(NamedTuple):
    """The cut `text[start:end]` of a document. Its opening first occurred in `first_id`."""

    id: str
    start: int
    end: int
    first_id: str


class Leak(NamedTuple):
    """A test item that a document holds."""

    id: str
    item_id: str
    source: str  # the item's file or, for a row of the user's, the name of its test set
    coverage: float  # the share of the item's n-grams that the document holds


class LeakedShare(NamedTuple):
    """How much of one test set has leaked."""

    source: str
    items: int
    leaked: int
    short: int  # the items that were not searched for


class ShortItem(NamedTuple):
    """A test item that was too short to be searched for."""

    source: str
    item_id: str
    words: int


class IndexVersion(NamedTuple):
    """A stored index, as an update has left it."""

    version: int
    documents: int
    segments: int
    size: int  # in bytes


class GoldScore(NamedTuple):
    """How pairs score against the gold ones: all pairs, and those that reach the best threshold."""

    gold: int
    unknown_ids: int  # in the gold pairs, but not among the documents
    pairs: int
    hits: int
    precision: float
    recall: float
    f1: float
    best_threshold: float
    best_pairs: int
    best_hits: int
    best_precision: float
    best_recall: float
    best_f1: float
