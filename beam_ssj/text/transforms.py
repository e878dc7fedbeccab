"""Tokenize: from documents to token sets."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.word_lists import read_word_list
from beam_ssj.io.read.rereading import Origin
from beam_ssj.io.storage.files import Location, Source
from beam_ssj.native.arrays import Array, pieces, single_chunk, string_buffers
from beam_ssj.native.threads import threaded_map
from beam_ssj.rows import Document, LshBucket, TokenSet
from beam_ssj.text.tokenizer import TOKENIZERS, Tokenizer
from beam_ssj.text.tokens import Tokens
from beam_ssj.wiring.batches import Rows, YieldsBatches, batchable, packed_batches
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.inputs import (
    Collections,
    Sides,
    as_document,
    as_token_set,
    collections_of,
    sides_of,
)
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.transform import Transform

BATCH_BYTES = 4 << 20


class Tokenized(NamedTuple):
    tokenizer: str
    ngram: int


class TokenizerSettings(NamedTuple):
    name: str
    ngram: int
    stopwords: Location | list[str]
    encoding: str

    def load(self) -> Tokenizer:
        """On a worker, so that a long list of stopwords stays out of the job's graph."""
        stopwords = self.stopwords
        if isinstance(stopwords, Location):
            stopwords = read_word_list(stopwords, self.encoding)
        return Tokenizer(self.name, self.ngram, stopwords)


class Recipe(NamedTuple):
    origin: Origin
    places: Array
    tokenizer: Tokenizer

    @staticmethod
    def merged(recipes: Sequence["Recipe"]) -> Iterator[tuple["Recipe", list[int]]]:
        """One for each origin, which is then read only once, with the indices of its parts."""
        by_origin = defaultdict(list)
        for index, recipe in enumerate(recipes):
            by_origin[recipe.origin.name].append(index)
        for indices in by_origin.values():
            places = np.concatenate([recipes[index].places for index in indices])
            yield recipes[indices[0]]._replace(places=places), indices

    def take(self, rows: Array) -> "Recipe":
        return self._replace(places=self.places[rows])

    def tokens(self) -> Iterator[tuple[Tokens, Array]]:
        """The sets again, each batch with its indices into `places`."""
        by_place, done = np.argsort(self.places), 0
        for ids, texts in self.origin.documents(self.places):
            for piece in pieces(string_buffers(texts)[1], BATCH_BYTES):
                for tokens, rows in _tokenized(self.tokenizer, ids, texts, piece):
                    yield tokens, by_place[done + rows]
            done += len(ids)


def _tokenized(
    tokenizer: Tokenizer, ids: pa.Array, texts: pa.Array, piece: tuple[int, int]
) -> Iterator[tuple[Tokens, Array]]:
    """The tokens of a range of rows, with the rows of each batch: there may be two."""
    for tokens in tokenizer.tokenize(pa.array(np.arange(*piece)), texts[slice(*piece)]):
        yield replace(tokens, ids=ids.take(tokens.ids)), np.asarray(tokens.ids)


class Tokenize(Transform):
    """Turns `Document(id, text)` into `TokenSet(id, tokens)`, repeats included.

        documents | Tokenize(stopwords=["the", "a"], ngram=3)

    Args:
        tokenizer: "words", "whitespace" or "chars".
        ngram: join each run of this many tokens into one shingle.
        stopwords: words to drop before shingling, or the path of a file of them.
        encoding: of that file.
    """

    def __init__(
        self,
        tokenizer: str = "words",
        *,
        ngram: int = 1,
        stopwords: Iterable[str] | str | os.PathLike[str] | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__()
        require_choice("tokenizer", tokenizer, TOKENIZERS)
        require_positive("ngram", ngram)
        listed = (
            Location.of(stopwords)
            if isinstance(stopwords, str | os.PathLike)
            else sorted(stopwords or ())
        )
        self._notes: list[object] = [Tokenized(tokenizer, ngram)]
        if isinstance(listed, Location):
            self._notes.append(Source([listed]))
        self._settings = TokenizerSettings(tokenizer, ngram, listed, checked_encoding(encoding))

    def expand(self, documents: Collections) -> Collections:
        tokenized = {}
        for name, side in sides_of(documents, "Tokenize", windows=True).items():
            checked = batchable(side, name, Document, adapt=as_document)
            sets = checked | f"Split{name}" >> beam.ParDo(_TokenizeFn(self._settings))
            tokenized[name] = annotate(sets, *self._notes)
        return collections_of(tokenized)


class _TokenizeFn(YieldsBatches):
    def __init__(self, settings: TokenizerSettings) -> None:
        super().__init__(TokenSet, Tokens)
        self._settings = settings

    def setup(self) -> None:
        self._tokenizer = self._settings.load()

    def process_batch(self, batch: Rows) -> Any:
        ids, texts = single_chunk(batch.table["id"]), single_chunk(batch.table["text"])

        def recipe_for(rows: Array) -> Recipe | None:
            if batch.origin is None or not batch.origin.is_cheap_to_reread:
                return None
            return Recipe(batch.origin, batch.table["place"].take(rows).to_numpy(), self._tokenizer)

        def tokenize(piece: tuple[int, int]) -> list[Tokens]:
            made = _tokenized(self._tokenizer, ids, texts, piece)
            return [replace(tokens, recipe=recipe_for(rows)) for tokens, rows in made]

        for results in threaded_map(tokenize, pieces(string_buffers(texts)[1], BATCH_BYTES)):
            for tokens in results:
                count("documents", len(tokens))
                count("empty_documents", np.count_nonzero(np.diff(tokens.offsets) == 0))
                yield tokens


def packed_tokens(sides: Sides) -> Sides:
    if any(side.element_type is Document for side in sides.values()):
        raise InputError("these are documents, not token sets: apply Tokenize first")
    if any(side.element_type is LshBucket for side in sides.values()):
        raise InputError("these are rows to look at, not blocks to join: leave out as_rows")
    return {
        name: packed_batches(side, f"Tokens{name}", TokenSet, Tokens, as_token_set)
        for name, side in sides.items()
    }
