"""Finds the id and the text in a user's own rows."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import TaggedOutput

from beam_ssj.errors import InputError
from beam_ssj.fields.access import Field, field_of, has_field, value_of
from beam_ssj.fields.field_text import LISTS, field_text, nested_value
from beam_ssj.fields.marked_text import View, joined_texts, viewed_text
from beam_ssj.native.batching import Batcher
from beam_ssj.native.threads import Backlog
from beam_ssj.rows import READY_TOKEN, BadRecord, Document, ready_text
from beam_ssj.steps.batches import Rows, comes_in_batches, to_batches
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch, DocumentSource
from beam_ssj.steps.inputs import as_text, id_and
from beam_ssj.steps.lookup import DocumentLookup
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach, metadata_of
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import merged
from beam_ssj.steps.times import TIME
from beam_ssj.steps.transform import PackedStep, at_bundle_end, with_side_outputs

DOCUMENT_COLUMNS = {"id": pa.large_string(), "text": pa.large_string()}
_BATCH_BYTES, _BYTES_PER_ROW = 4 << 20, 64


@dataclass(frozen=True)
class RowFields:
    """Says where a row has its id and text. Given neither, a row may be a plain (id, text)."""

    id: Field | None = None
    text: Field | None = None
    split: Callable[[str], Iterable[Any]] | None = None  # the user's own tokenizer
    view: View = "content"  # what that tokenizer sees of lists and chats

    def __post_init__(self) -> None:
        for name, field in ("id", self.id), ("text", self.text):
            if not (field is None or isinstance(field, str) or callable(field)):
                raise InputError(f"{name} must be a field's name or a function, not {field!r:.80}")

    @property
    def are_named(self) -> bool:
        return self.id is not None or self.text is not None

    @property
    def names(self) -> tuple[Field, Field]:
        return self.id or "id", self.text or "text"

    def take_batches_of(self, rows: beam.PCollection, *further: str) -> bool:
        """Tells whether the rows come from a reader, in batches that need no adapting."""
        if set(further).difference(*(each.fields for each in metadata_of(rows, DocumentSource))):
            return False
        is_plain = self.id in (None, "id") and self.text in (None, "text") and not self.split
        return is_plain and comes_in_batches(rows, Document, DocumentBatch)

    def document(self, row: Any) -> Document:
        return self.with_own_tokens(self.as_written(row))

    def as_written(self, row: Any) -> Document:
        if self.id or self.text:
            identifier, text = value_of(row, self.id or "id"), _text_at(row, self.text or "text")
            if type(identifier) is not str:
                identifier = as_text(identifier, "an id")
        else:
            identifier, text = id_and(row, "text")
        if not isinstance(text, str):
            text = _as_string(identifier, text)
        document = Document(identifier, text)
        return document if identifier.isascii() and text.isascii() else _encodable(document)

    def with_own_tokens(self, document: Document) -> Document:
        if self.split is None or not document.text:
            return document
        text = viewed_text(document.text, self.view)
        if text.startswith(READY_TOKEN):
            return document
        tokens = self.split(text)
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise InputError(f"the tokenizer must give a list, not {type(tokens).__name__}")
        return _encodable(Document(document.id, _ready(tokens)))


def _text_at(row: Any, field: Field) -> Any:
    """Reads a row's text. As in `text_field`, commas join names, and dots reach into fields."""
    if callable(field) or has_field(row, field):
        return value_of(row, field)
    try:
        return joined_texts(
            [field_text(nested_value(row, name), name) for name in field.split(",")]
        )
    except ValueError as error:
        raise InputError(f"{error} in the row {row!r:.80}") from None


def _as_string(identifier: str, text: Any) -> str:
    if isinstance(text, LISTS):
        try:
            return field_text(text, "text")
        except ValueError as error:
            raise InputError(f"the document {identifier!r}: {error}") from None
    if text is not None:
        raise InputError(f"the text of {identifier!r} must be a string, not {type(text).__name__}")
    return ""


def _ready(tokens: Iterable[Any]) -> str:
    return ready_text([as_text(token, "a token") for token in tokens])


def _encodable(document: Document) -> Document:
    try:
        for part in document:
            _ = part.isascii() or part.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"the document {document.id!a} is not valid Unicode: {error}") from None
    return document


class _AdaptFn(PackedStep):
    def __init__(self, adapt: Callable[[Any], Any], skip: bool) -> None:
        self._adapt, self._skip = adapt, skip

    def process(self, row: Any) -> Sequence[Any] | None:
        try:
            return [self._adapt(row)]
        except Exception as error:  # the user's own functions may raise anything
            return self._refused(row, error)

    def _refused(self, row: Any, error: Exception) -> list[TaggedOutput]:
        if not self._skip:
            raise error
        count("bad_records")
        cause = str(error) if isinstance(error, InputError) else f"{error!r}"
        return [
            TaggedOutput("errors", BadRecord(f"{row!r:.200}", None, cause)),
            TaggedOutput("failed", (row, cause, "".join(traceback.format_exception(error)))),
        ]


def _checked(
    rows: beam.PCollection, label: str, step: _AdaptFn, output_type: Any, skip: bool
) -> list[beam.PCollection]:
    row_type, types = rows.element_type or Any, {"rows": output_type, "errors": BadRecord}
    if skip:
        types["failed"] = beam.typehints.Tuple[row_type, str, str]
    return with_side_outputs(rows, f"Check{label}", beam.ParDo(step), **types)[:2]


def failed_rows(errors: beam.PCollection) -> list[beam.PCollection]:
    """Finds the same errors as (whole row, cause, stack), which the checking steps also give."""
    if (step := errors.producer) is None:
        return []
    if isinstance(getattr(step.transform, "fn", None), _AdaptFn):
        return [step.outputs["failed"]] if "failed" in step.outputs else []
    return [failed for each in step.inputs for failed in failed_rows(each)]


def adapted(
    rows: beam.PCollection, label: str, adapt: Callable[[Any], Any], row_type: Any, skip: bool
) -> list[beam.PCollection]:
    """Applies `adapt` to each row. With `skip`, a row that fails becomes a BadRecord."""
    return _checked(rows, label, _AdaptFn(adapt, skip), row_type, skip)


def documents_and_rows(
    rows: beam.PCollection, label: str, fields: RowFields, skip: bool
) -> list[beam.PCollection]:
    """Gives (document, row) for a step that takes one row at a time, and the errors."""
    pair = beam.typehints.Tuple[Document, rows.element_type or Any]
    return adapted(rows, label, lambda row: (fields.document(row), row), pair, skip)


class _BatchFn(_AdaptFn):
    def __init__(self, adapt: Callable[[Any], Any], skip: bool, schema: pa.Schema) -> None:
        super().__init__(adapt, skip)
        self._schema = schema

    def start_bundle(self) -> None:
        self._batcher = Batcher[Sequence[Any]](_BATCH_BYTES)
        self._backlog: Backlog[DocumentBatch] = Backlog()

    def process(self, row: Any) -> Sequence[Any] | None:
        return self._add(row)

    def _add(self, row: Any, *more: Any) -> Sequence[Any] | None:
        try:
            cells = self._adapt(row)
        except Exception as error:
            return self._refused(row, error)
        rows = self._batcher.add((*cells, *more), len(cells[1]) + _BYTES_PER_ROW)
        return list(self._backlog.submit(self._batch, rows)) if rows else None

    def finish_bundle(self) -> Any:
        if rows := self._batcher.flush():
            yield from map(at_bundle_end, self._backlog.submit(self._batch, rows))
        yield from map(at_bundle_end, self._backlog.drain())

    def _batch(self, rows: list[Sequence[Any]]) -> DocumentBatch:
        # A growing buffer would take fresh pages from Arrow's own pool, with the GIL held.
        columns = [
            pa.array([row[at] for row in rows], field.type, memory_pool=pa.system_memory_pool())
            for at, field in enumerate(self._schema)
        ]
        return DocumentBatch(pa.table(columns, schema=self._schema))


class _TimedBatchFn(_BatchFn):
    def process(self, row: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Sequence[Any] | None:
        return self._add(row, timestamp.micros)


def to_document_batches(
    rows: beam.PCollection,
    label: str,
    adapt: Callable[[Any], Sequence[Any]],
    columns: Mapping[str, pa.DataType] = {},
    skip: bool = False,
    timed: bool = False,
) -> list[beam.PCollection]:
    """Packs rows into DocumentBatches. `adapt` gives an id, a text and the values of `columns`.

    If `timed`, the column TIME keeps each row's timestamp.
    """
    schema = pa.schema({**DOCUMENT_COLUMNS, **columns, **({TIME: pa.int64()} if timed else {})})
    step = (_TimedBatchFn if timed else _BatchFn)(adapt, skip, schema)
    batches, errors = _checked(rows, label, step, Packed, skip)
    return [attach(batches, Upstream(texts=[batches])), errors]


def lookup_of(rows: beam.PCollection, label: str, fields: RowFields) -> DocumentLookup:
    """Holds documents of any kind, so that their texts can be fetched by id."""
    if fields.take_batches_of(rows):
        return DocumentLookup(to_batches(rows, label, Document, DocumentBatch), True)
    return DocumentLookup(to_document_batches(rows, label, fields.document)[0], False)


def all_errors(pipeline: beam.Pipeline, errors: Sequence[beam.PCollection]) -> beam.PCollection:
    if errors:
        return merged(errors, "Errors")
    nothing = beam.FlatMap(lambda _: ()).with_output_types(BadRecord)
    return pipeline | "NoRows" >> beam.Impulse() | "NoErrors" >> nothing


class Id(NamedTuple):
    id: str


def packed_ids(rows: beam.PCollection, label: str, field: Field | None = None) -> beam.PCollection:
    """Packs the column "id" from ids, or from rows that have or begin with one."""
    if field is not None:
        return to_batches(rows, label, Id, adapt=lambda row: _as_id([value_of(row, field)]))
    if comes_in_batches(rows, Document, DocumentBatch):
        batches = to_batches(rows, label, Document, DocumentBatch)
        return batches | f"IdsOf{label}" >> map_batches(
            lambda batch: [Rows(batch.table.select(["id"]))]
        )
    return to_batches(rows, label, Id, adapt=_as_id)


def _as_id(row: Any) -> Id:
    return Id(id_of(row))


def id_of(row: Any) -> str:
    if isinstance(row, Mapping) or hasattr(row, "id"):
        row = field_of(row, "id")
    return as_text(row[0] if isinstance(row, tuple | list) else row, "an id")
