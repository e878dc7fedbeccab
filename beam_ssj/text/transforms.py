"""Tokenize: from documents to token sets."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.utils.windowed_value import WindowedValue

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.fields.access import Field
from beam_ssj.fields.groups import GroupBy, Groups
from beam_ssj.fields.marked_text import View
from beam_ssj.io.formats.lines import checked_encoding
from beam_ssj.io.formats.word_lists import read_word_list
from beam_ssj.io.read.required_fields import field_check
from beam_ssj.io.read.unique_ids import has_checked_ids, id_check
from beam_ssj.io.storage.files import Location
from beam_ssj.native.arrays import Array, pieces, string_buffers
from beam_ssj.native.threads import Backlog
from beam_ssj.rows import Document, LshBucket, TokenSet
from beam_ssj.steps.batches import to_batches, to_rows, to_single_rows, user_type_of
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch, DocumentSource, SourceSplit
from beam_ssj.steps.groups import come_in_batches, field_names, salts_of
from beam_ssj.steps.inputs import Collections, Sides, as_token_set, collections_of, sides_of
from beam_ssj.steps.metadata import Upstream, attach, metadata_of, nearest_metadata
from beam_ssj.steps.own_rows import RowFields, adapted, all_errors
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.transform import Outputs, PackedStep, Transform
from beam_ssj.text.spelling import unaccented
from beam_ssj.text.tokenizer import TOKENIZERS, Tokenizer
from beam_ssj.text.tokens import Tokens

BATCH_BYTES = 4 << 20
MAX_NGRAM = 1000

OwnTokenizer = Callable[[str], Iterable[Any]]
Stopwords = Iterable[str] | str | os.PathLike[str] | None


class TokenizerSettings(NamedTuple):
    """The arguments of a tokenizer."""

    name: str
    ngram: int
    stopwords: Location | list[str]
    encoding: str
    fold_accents: bool
    view: View = "content"  # of lists and chats

    def described(self) -> list[tuple[str, str]]:
        """Lists the settings that are in use, for a report."""
        stopwords = (
            self.stopwords.name
            if isinstance(self.stopwords, Location)
            else " ".join(self.stopwords)
        )
        chosen = {
            "tokenizer": self.name,
            "ngram": self.ngram,
            "stopwords": stopwords,
            "fold_accents": self.fold_accents,
        }
        return [(name, f"{value!s:.200}") for name, value in chosen.items() if value]

    @property
    def upstream(self) -> Upstream:
        """Names any file of stopwords, which no output may replace."""
        return Upstream([self.stopwords] if isinstance(self.stopwords, Location) else [])

    def load(self) -> Tokenizer:
        """Makes the tokenizer. Workers call this, so that stopwords stay out of the job's graph."""
        stopwords = self.stopwords
        if isinstance(stopwords, Location):
            stopwords = read_word_list(stopwords, self.encoding)
        return Tokenizer(self.name, self.ngram, stopwords, self.fold_accents, self.view)


class SetOrigin(NamedTuple):
    """Metadata on token sets: how they were cut, and which `FrequencyOrder` has sorted them."""

    tokenizers: list[TokenizerSettings]
    ordering: object | None = None


def tokenizers_of(sets: beam.PCollection) -> list[TokenizerSettings]:
    return [each for origin in nearest_metadata(sets, SetOrigin) for each in origin.tokenizers]


class LazyTokens(NamedTuple):
    """How to make some token sets again, where that is cheaper than keeping them."""

    source_split: SourceSplit
    record_positions: Array
    digests: Array
    tokenizer: Tokenizer
    salts: Array | None

    @staticmethod
    def concatenate(parts: Sequence["LazyTokens"]) -> "LazyTokens":
        """Joins parts of one source split, so that it is read only once."""
        record_positions, digests = map(
            np.concatenate, zip(*(each[1:3] for each in parts), strict=True)
        )
        salts = [each.salts for each in parts if each.salts is not None]
        return parts[0]._replace(
            record_positions=record_positions,
            digests=digests,
            salts=np.concatenate(salts) if salts else None,
        )

    def take(self, rows: Array) -> "LazyTokens":
        return self._replace(
            record_positions=self.record_positions[rows],
            digests=self.digests[rows],
            salts=_some(self.salts, rows),
        )

    def tokens(self) -> Iterator[tuple[Tokens, Array]]:
        """Makes the sets again, and gives each batch with its indices into `record_positions`."""
        by_position, done = np.argsort(self.record_positions), 0
        for ids, texts in self.source_split.documents(self.record_positions, self.digests):
            for piece in pieces(string_buffers(texts)[1], BATCH_BYTES):
                for tokens, rows in _tokenized(self.tokenizer, ids, texts, piece):
                    rows = by_position[done + rows]
                    yield replace(tokens, salts=_some(self.salts, rows)), rows
            done += len(ids)


def _some(salts: Array | None, rows: Array) -> Array | None:
    return None if salts is None else salts[rows]


def _tokenized(
    tokenizer: Tokenizer, ids: pa.Array, texts: pa.Array, piece: tuple[int, int]
) -> Iterator[tuple[Tokens, Array]]:
    """Tokenizes a range of rows, and gives each of the one or two batches with its rows."""
    for tokens in tokenizer.tokenize(pa.array(np.arange(*piece)), texts[slice(*piece)]):
        yield replace(tokens, ids=ids.take(tokens.ids)), np.asarray(tokens.ids)


class Tokenize(Transform):
    """Turns documents into `TokenSet(id, tokens)`, repeats included.

        documents | Tokenize(stopwords=["the", "a"], ngram=3)
        rows | Tokenize(id="url", text=lambda row: row["title"] + " " + row["body"])

    Args:
        tokenizer: "words", "symbols", "whitespace", "chars", or a function from a text to its
            tokens. Here the items of a list are ready tokens. Transforms that remove or search
            take a list as text, unless their tokenizer is "ready".
        ngram: join each run of this many tokens into one shingle.
        stopwords: words to drop before shingling, or the path of a file of them.
        encoding: of that file.
        fold_accents: take a word with accents for the same word without. A function then gets
            the text without them.
        id, text: a field's name or a function of the row. A null text is an empty one. `text` may
            also name fields as `ReadDocuments` does: "question,choices" or "messages.content".
        group_by: a field, a function of the row, or a list of these. Each token then begins with a
            mark of its row's group, so no later join or cluster reaches across groups.
        with_errors: go on after a bad row, and give `{"sets": ..., "errors": ...}`.
    """

    def __init__(
        self,
        tokenizer: str | OwnTokenizer = "words",
        *,
        ngram: int = 1,
        stopwords: Stopwords = None,
        encoding: str = "utf-8",
        fold_accents: bool = False,
        id: Field | None = None,
        text: Field | None = None,
        group_by: GroupBy = None,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        # The tokens of a function are taken as they are, and so are its stopwords.
        name, split = ("ready", tokenizer) if callable(tokenizer) else (tokenizer, None)
        if split and fold_accents:
            split = partial(_split_unaccented, split)
        require_choice("tokenizer", name, TOKENIZERS)
        require_positive("ngram", ngram)
        if ngram > MAX_NGRAM:
            raise InputError(f"ngram is at most {MAX_NGRAM:,}, not {ngram:,}")
        listed = (
            Location.of(stopwords)
            if isinstance(stopwords, str | os.PathLike)
            else sorted(stopwords or ())
        )
        encoding = checked_encoding(encoding)
        self.settings = TokenizerSettings(name, ngram, listed, encoding, fold_accents)
        self.fields, self.with_errors = RowFields(id, text, split), with_errors
        self.groups = Groups.of(group_by)
        # A transform that only borrows `settings` and `fields` gets their view, "content".
        self._own_view: View = "tokens"

    def viewing(self, view: View) -> Self:
        """Gives a copy that takes lists and chats in this way, wherever it is used."""
        changed = copy.copy(self)
        changed.settings = self.settings._replace(view=view)
        changed.fields, changed._own_view = replace(self.fields, view=view), view
        return changed

    def expand(self, documents: Collections) -> Collections:
        sides = sides_of(documents, "Tokenize", windows=True)
        sets, errors = self.sets(sides)
        if not self.with_errors:
            return collections_of(sets)
        named = {name.lower() or "sets": side for name, side in sets.items()}
        return Outputs(named, errors=all_errors(next(iter(sides.values())).pipeline, errors))

    def sets(self, documents: Sides, counted: bool = True) -> tuple[Sides, list[beam.PCollection]]:
        """Gives the sets and the bad rows, for a transform that takes this one as an argument."""
        own, sets, errors = self.viewing(self._own_view), {}, []
        for name, side in documents.items():
            row_type: type = Document
            is_read = come_in_batches(side, own.fields, self.groups)
            if not is_read:
                adapt: Callable[[Any], Any] = own.fields.document
                if self.groups.fields:
                    adapt, row_type = partial(_grouped, own.fields, self.groups), _GroupedDocument
                side, bad = adapted(side, name, adapt, row_type, self.with_errors)
                errors.append(bad)
            batches = to_batches(side, f"Texts{name}", row_type, DocumentBatch)
            sets[name] = _split(
                side, batches, name, _TokenizeFn(own.settings, counted, self.groups)
            )
            if is_read and self.groups.fields:
                attach(sets[name], field_check(batches, field_names(self.groups), "group_by", name))
        return sets, errors


class _GroupedDocument(NamedTuple):
    id: str
    text: str
    group: str


def _grouped(fields: RowFields, groups: Groups, row: Any) -> _GroupedDocument:
    return _GroupedDocument(*fields.document(row), groups.key(row))


def _split_unaccented(split: OwnTokenizer, text: str) -> Iterable[Any]:
    return split(unaccented(text))


def split_documents(
    documents: beam.PCollection,
    label: str,
    settings: TokenizerSettings,
    counted: bool = True,
    groups: Groups | None = None,
) -> beam.PCollection:
    """Turns `Document` rows that need no check into `TokenSet` rows."""
    batches = to_batches(documents, f"Texts{label}", Document, DocumentBatch)
    return _split(documents, batches, label, _TokenizeFn(settings, counted, groups or Groups()))


def _split(
    documents: beam.PCollection, batches: beam.PCollection, label: str, step: "_TokenizeFn"
) -> beam.PCollection:
    split, settings = beam.ParDo(step).with_output_types(Packed), step.settings
    unpack = to_rows(TokenSet, Tokens) if batches.is_bounded else to_single_rows(TokenSet)
    sets = batches | f"Split{label}" >> split | f"UnpackSets{label}" >> unpack
    sources = metadata_of(documents, DocumentSource)
    return attach(sets, SetOrigin([settings]), settings.upstream, *sources)


class _TokenizeFn(PackedStep):
    """Tokenizes in a thread while the next batch is read. Sets keep their windows and times."""

    def __init__(self, settings: TokenizerSettings, counted: bool, groups: Groups) -> None:
        self.settings, self._counted, self._groups = settings, counted, groups

    def setup(self) -> None:
        self._tokenizer = self.settings.load()

    def start_bundle(self) -> None:
        self._backlog: Backlog[list[WindowedValue]] = Backlog()

    def process(self, batch: DocumentBatch, given: Any = beam.DoFn.WindowedValueParam) -> Any:
        timed = given.with_value(None).with_value
        for documents in map(_in_one_chunk, batch.loaded()):
            salts = salts_of(documents.table, self._groups)
            for piece in pieces(string_buffers(documents.column("text"))[1], BATCH_BYTES):
                made = map(timed, self._tokenize(documents, salts, piece))
                yield from self._outputs(self._backlog.submit(list, made))

    def finish_bundle(self) -> Any:
        return self._outputs(self._backlog.drain())

    def _outputs(self, results: Iterable[list[WindowedValue]]) -> Iterator[WindowedValue]:
        for output in chain.from_iterable(results):
            if self._counted:
                count("documents", len(output.value))
                count("empty_documents", np.count_nonzero(np.diff(output.value.offsets) == 0))
            yield output

    def _tokenize(
        self, batch: DocumentBatch, salts: Array | None, piece: tuple[int, int]
    ) -> Iterator[Tokens]:
        plain = _tokenized(self._tokenizer, batch.column("id"), batch.column("text"), piece)
        made = ((replace(tokens, salts=_some(salts, rows)), rows) for tokens, rows in plain)
        if batch.source_split is None or not batch.source_split.is_cheap_to_reread:
            yield from (tokens for tokens, _ in made)
            return
        marks = (batch.column(name).to_numpy() for name in ("record_position", "digest"))
        lazy_tokens = LazyTokens(batch.source_split, *marks, self._tokenizer, salts)  # type: ignore[call-arg]
        yield from (replace(tokens, lazy_tokens=lazy_tokens.take(rows)) for tokens, rows in made)


def _in_one_chunk(batch: DocumentBatch) -> DocumentBatch:
    return replace(batch, table=batch.table.combine_chunks())


def require_sets(sides: Sides) -> None:
    if any(user_type_of(side) is Document for side in sides.values()):
        raise InputError("these are documents, not token sets: apply Tokenize first")
    if any(user_type_of(side) is LshBucket for side in sides.values()):
        raise InputError("these are rows to look at, not blocks to join: leave out as_rows")


def packed_tokens(sides: Sides) -> Sides:
    require_sets(sides)
    return {
        name: to_batches(side, f"Tokens{name}", TokenSet, Tokens, as_token_set)
        for name, side in sides.items()
    }


def unique_tokens(sides: Sides) -> Sides:
    """Does what `packed_tokens` does, and fails the pipeline if a side repeats an id."""
    tokens = packed_tokens(sides)
    for name, side in sides.items():
        if not has_checked_ids(side):
            attach(tokens[name], id_check(tokens[name], name))
    return tokens
