"""WriteIndex: making an index, adding to it, deleting from it and compacting it."""

import os
from collections.abc import Iterable

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice
from beam_ssj.fields.access import Field
from beam_ssj.index.manifest import MEASURES
from beam_ssj.index.transforms.pinned import (
    IndexPath,
    Pinned,
    folder_at,
    require_documents,
    require_free,
)
from beam_ssj.index.transforms.updating import Ids, update_index
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.storage.files import Location
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.transforms.comparison import Comparison, given_settings
from beam_ssj.steps.inputs import as_text, require_global_window
from beam_ssj.steps.own_rows import RowFields, lookup_of
from beam_ssj.steps.transform import Transform
from beam_ssj.text.transforms import Stopwords


class WriteIndex(Transform):
    """Makes or changes a stored index, all or nothing, and gives one `IndexVersion` row.

        documents | WriteIndex("corpus.index", 0.8)
        more | WriteIndex("corpus.index", update=True)
        pipeline | WriteIndex("corpus.index", delete=["17", "40"], compact=True)

    An index that exists keeps its settings, and an argument that contradicts them is an error.

    Args:
        path: a folder on any Beam filesystem.
        threshold: the lowest that queries can ask for. The default is 0.8.
        measure: "jaccard" (the default), "cosine" or "dice".
        tokenizer, ngram, stopwords, fold_accents, encoding, id, text: as for `Tokenize`, but by
            default shingles of 5 "symbols". For tokens of your own, give `tokenizer="ready"` and
            a function as `text` that returns their list.
        count_boilerplate: the default of `Deduplicate` with this index.
        update: add the documents to an index that exists. One that is there already, with the
            same id and tokens, is passed over. The same id with other tokens is an error.
        delete: ids to take out before any are added, or the path of a file with one on each line.
        compact: merge the segments, erase what was deleted, and renew the order of tokens.
    """

    def __init__(
        self,
        path: IndexPath,
        threshold: Threshold | None = None,
        measure: str | None = None,
        *,
        tokenizer: str | None = None,
        ngram: int | None = None,
        stopwords: Stopwords = None,
        fold_accents: bool | None = None,
        encoding: str = "utf-8",
        id: Field | None = None,
        text: Field | None = None,
        update: bool = False,
        delete: Iterable[str | int] | str | os.PathLike[str] | None = None,
        compact: bool = False,
        count_boilerplate: bool | None = None,
    ) -> None:
        super().__init__()
        require_choice("measure", measure, MEASURES)
        if callable(tokenizer):
            raise InputError("an index cannot record a function: give it as text, returning a list")
        given = given_settings(
            threshold=threshold,
            measure=measure,
            tokenizer=tokenizer,
            ngram=ngram,
            stopwords=stopwords,
            fold_accents=fold_accents,
            encoding=encoding,
            count_boilerplate=count_boilerplate,
        )
        if update or compact or delete is not None:
            self._index = Pinned.latest(path)
            _require_own_rule(self._index, threshold, count_boilerplate)
            self._index.completed(given, encoding)
        else:
            self._index = Pinned(folder_at(path), 0, Comparison.of(given))
            require_free(self._index.folder)
        self._fields, self._compact = RowFields(id, text), compact
        self._takes_documents = update or not self._index.version
        self._delete = None if delete is None else _ids(delete, encoding)

    def expand(self, documents: beam.PCollection | beam.pvalue.PBegin) -> beam.PCollection:
        batches = None
        if self._takes_documents:
            require_global_window(documents, "WriteIndex")
            require_documents(documents)
            batches = lookup_of(documents, "Documents", self._fields).batches
        elif isinstance(documents, beam.PCollection):
            raise InputError(
                "say update=True to add these documents, or apply this to the pipeline"
            )
        return update_index(documents.pipeline, self._index, batches, self._delete, self._compact)


def _ids(given: Iterable[str | int] | str | os.PathLike[str], encoding: str) -> Ids:
    if isinstance(given, str | os.PathLike):
        return Location.of(given), checked_encoding(encoding)
    return [as_text(each, "an id") for each in given]


def _require_own_rule(
    index: Pinned, threshold: Threshold | None, count_boilerplate: bool | None
) -> None:
    """A query may differ from the index in these two, and an update may not."""
    if count_boilerplate not in (None, index.manifest.settings.count_boilerplate):
        raise InputError(
            f"{index.folder.name} was made with another count_boilerplate; leave it out"
        )
    stored = index.manifest.settings.similarity
    if threshold is not None and Similarity.parse(stored.measure, threshold) != stored:
        raise InputError(
            f"{index.folder.name} was made for {stored}, not {threshold}; leave threshold out, "
            "and the index's is used"
        )
