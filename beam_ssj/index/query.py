"""Index: one text against a stored index, with no pipeline."""

import os
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.ids import id_key
from beam_ssj.index.folder import local_folder
from beam_ssj.index.manifest import open_latest, read_manifest, unicode_warning
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Snapshot, wanted_similarity
from beam_ssj.index.tables import Meter
from beam_ssj.join.measures import Threshold
from beam_ssj.join.selection import SAME_SIMILARITY
from beam_ssj.native.arrays import string_array
from beam_ssj.rows import ready_text


class IndexMatch(NamedTuple):
    id: str
    similarity: float


class Index:
    """A stored index on a local disk, for a service that checks documents as they arrive.

        index = Index("corpus.index")
        index.query("the text of a new document")  # [IndexMatch(id='17', similarity=0.92)]

    It needs no pipeline and does not import Beam. It keeps to the version that it opened, whatever
    updates follow, and threads may share it. `len` counts its documents, and `in` looks for an id.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise InputError(f"{path}: Index reads a local folder; copy it, or use MatchIndex")
        folder = local_folder(path)
        self._snapshot = open_latest(folder, lambda n: Snapshot(folder, read_manifest(folder, n)))
        if warning := unicode_warning(folder, self._snapshot.settings):
            warnings.warn(warning, stacklevel=2)

    def __len__(self) -> int:
        return len(self._snapshot)

    def __contains__(self, identifier: object) -> bool:
        return bool(self._snapshot.numbers(string_array([str(identifier)]))[0] >= 0)

    def query(
        self, text: str | Sequence[str], threshold: Threshold | None = None
    ) -> list[IndexMatch]:
        """Gives every indexed document that matches, best first and then by id.

        Args:
            text: a string or a list. A list is text, or ready tokens if it was so in the index.
            threshold: the index's own, which is the default, or a higher one.
        """
        snapshot, texts = self._snapshot, _as_array(text)
        wanted = wanted_similarity(snapshot.folder, snapshot.settings.similarity, threshold)
        (tokens,) = snapshot.tokenizer.tokenize(texts, texts)
        ours = SortedSets.of(tokens).lists
        matches: list[IndexMatch] = []
        for found in snapshot.matches(ours, wanted, Meter()):
            scores = wanted.scores(found.overlaps, ours.sizes, found.sizes)
            matches += map(IndexMatch, snapshot.ids(found.numbers).to_pylist(), scores.tolist())
        return sorted(matches, key=lambda m: (-round(m.similarity, SAME_SIMILARITY), id_key(m.id)))


def _as_array(text: str | Sequence[str]) -> pa.Array:
    if isinstance(text, list | tuple):
        text = ready_text(map(str, text))
    if not isinstance(text, str):
        raise InputError(f"a query is a string or a list, not {type(text).__name__}")
    try:
        return string_array([text])
    except UnicodeEncodeError as error:
        raise InputError(f"the text is not valid Unicode: {error}") from None
