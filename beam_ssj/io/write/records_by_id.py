"""Finding the record of each row by its id, and telling whether the row has been edited.

An edit is found by comparing the row with its record, so it does not matter which step made it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import beam_ssj.rows
from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX, has_field, value_of
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.native.arrays import flags, single_chunk
from beam_ssj.native.hashing import hash_strings
from beam_ssj.rows import READY_TOKEN, Annotation, Document, EntityMember, StoredDocument
from beam_ssj.steps.batches import Rows, arrow_schema, to_batches, user_type_of
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.lookup import addresses, meet_by_id, require_known
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.own_rows import RowFields, id_of, to_document_batches
from beam_ssj.steps.shuffle import tables_of

# The fields that each type of annotation adds to a record.
_ADDED = {
    Annotation: {
        "duplicate_of": pa.string(),
        "similarity": pa.float64(),
        "cluster_size": pa.int64(),
    },
    EntityMember: {"entity": pa.string(), "match_probability": pa.float64()},
}
# These find a record again, show that it has not changed, and say how much room it takes.
MARKS = ["record_position", "digest", "record_bytes"]

# What is done where a row's text differs from its record's.
_IGNORE, _WRITE, _REFUSE = range(3)


@dataclass(frozen=True)
class RowCells:
    """Takes from any row its id, its text, what to do with an edit, and its further fields."""

    options: ReadOptions
    new_texts: bool | None
    come_from_source: bool  # If not, another text need not be an edit of the record's.

    @property
    def columns(self) -> dict[str, pa.DataType]:
        further = {FIELD_PREFIX + name: pa.large_string() for name in self.options.extra_fields}
        return {"on_edit": pa.int8(), **further}

    def __call__(self, row: Any) -> tuple[Any, ...]:
        if self.new_texts is False:
            return id_of(row), "", _IGNORE, *(None for _ in self.options.extra_fields)
        further = (_string_field(row, name) for name in self.options.extra_fields)
        return *self._text(row), *further

    def _text(self, row: Any) -> tuple[str, str, int]:
        names = (name for name in ("text", *self.options.text_fields[:1]) if has_field(row, name))
        if (name := next(names, None)) or self.new_texts:
            fields = RowFields(id_of, name) if name else RowFields()
            is_sure = self.new_texts or self.come_from_source
            return *fields.as_written(row), _WRITE if is_sure else _REFUSE
        # A string under another name may be an edited text, or only a label.
        identifier = id_of(row)
        other = next((each for each in _strings(row) if each != identifier), None)
        return (identifier, "", _IGNORE) if other is None else (identifier, other, _REFUSE)


def _string_field(row: Any, name: str) -> str | None:
    value = value_of(row, name) if has_field(row, name) else None
    return value if isinstance(value, str) else None


def _strings(row: Any) -> Iterator[str]:
    if is_result_type(type(row)):
        return iter(())
    if not isinstance(row, tuple | list):
        row = (row if isinstance(row, Mapping) else getattr(row, "__dict__", {})).values()
    return (each for each in row if isinstance(each, str))


def is_result_type(row_type: Any) -> bool:
    """Says whether such rows, like `RemovedDocument`, name documents without holding them."""
    is_ours = getattr(row_type, "__module__", None) == beam_ssj.rows.__name__
    return is_ours and row_type not in (Document, StoredDocument)


def _annotation_type(rows: beam.PCollection) -> Any:
    return EntityMember if user_type_of(rows) is EntityMember else Annotation


def added_fields(rows: beam.PCollection) -> pa.Schema:
    """Gives the fields that these annotations add to their records."""
    return pa.schema(_ADDED[_annotation_type(rows)])


def records_by_id(
    rows: beam.PCollection,
    documents: beam.PCollection,
    cells: RowCells | None,
    compared: Sequence[beam.PCollection],
) -> beam.PCollection:
    """Gives packed rows of source_key and MARKS, with any new text or added fields.

    Args:
        documents: all that the reader of the records gives.
        cells: None if the rows are annotations.
        compared: packed documents that rows without texts speak of. An edit in them is refused.
    """
    row_type = _annotation_type(rows)
    if cells:
        given, _ = to_document_batches(rows, "Wanted", cells, cells.columns)
    else:
        narrow = map_batches(lambda batch: [Rows(batch.select(row_type._fields))])
        given = to_batches(rows, "Annotations", row_type) | "OwnColumns" >> narrow
    needs_texts = bool(compared or (cells and cells.new_texts is not False))
    batches = to_batches(documents, "Known", Document, DocumentBatch)
    known = batches | "Addresses" >> map_batches(_known, needs_texts, threads=True)
    hashed = {
        f"compared{number}": each | f"Hash{number}" >> map_batches(_hashed, threads=True)
        for number, each in enumerate(compared)
    }
    locate = map_batches(_located) if cells else map_batches(_annotated, row_type)
    return meet_by_id("Records", {"known": known, "given": given}, **hashed) | "Locate" >> locate


def _known(documents: DocumentBatch, needs_texts: bool) -> Iterator[Rows]:
    table = documents.table
    known = _beside(addresses(documents), table.select(MARKS))
    if needs_texts:
        further = (name for name in table.column_names if name.startswith(FIELD_PREFIX))
        hashes = {f"stored {name}": hash_strings(table[name].fill_null("")) for name in further}
        known = _beside(known, pa.table({"stored text": hash_strings(table["text"]), **hashes}))
    yield Rows(known)


def _hashed(documents: DocumentBatch) -> Iterator[Rows]:
    """Leaves out ready tokens, which are what a user's tokenizer makes of an unchanged text."""
    table = documents.table.select(["id", "text"])
    table = table.filter(pc.invert(pc.starts_with(table["text"], READY_TOKEN)))
    yield Rows(pa.table({"id": table["id"], "hash": hash_strings(table["text"])}))


def _beside(*tables: pa.Table) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def _met(group: dict[str, list[Rows]], schema: pa.Schema) -> tuple[pa.Table, pa.Table]:
    """Joins a partition's known records with its given rows. Every row must find its record."""
    tables = tables_of(group)
    given = tables.pop("given", schema.empty_table())
    known = tables.pop("known", given.select(["id"])[:0])
    require_known(
        given["id"], known["id"], "; a row finds its record by the id that it was read with"
    )
    for compared in tables.values() if len(known) else ():
        stored = known["stored text"].take(pc.index_in(compared["id"], known["id"]))
        if len(edited := compared["id"].filter(pc.not_equal(compared["hash"], stored))):
            raise InputError(
                f"the text of {edited[0].as_py()!r:.200} was edited, but these rows have no texts "
                "to write; say new_texts=False to write the records as they are in the files"
            )
    if pc.count_distinct(given["id"]).as_py() < len(given):
        given = given.group_by(given.column_names).aggregate([])
        values, counts = pc.value_counts(given["id"]).flatten()
        if len(values) < len(given):
            raise InputError(f"two rows have the id {values[np.argmax(counts)].as_py()!r:.200}")
    return known, given


def _located(group: dict[str, list[Rows]]) -> Iterator[Rows]:
    if not group["given"]:
        return
    known, given = _met(group, pa.schema([]))
    records = _beside(known.take(pc.index_in(given["id"], known["id"])), given)
    _refuse_edited_fields(records)
    on_edit = records["on_edit"].to_numpy()
    is_edited = on_edit != _IGNORE
    if is_edited.any():
        is_edited &= hash_strings(records["text"]) != records["stored text"].to_numpy()
    if len(unsure := records["id"].filter(is_edited & (on_edit == _REFUSE))):
        raise InputError(
            f"the row {unsure[0].as_py()!r:.200} has another text than its record; say "
            "new_texts=True to write the row's text, or new_texts=False to keep the record's"
        )
    texts = pc.if_else(is_edited, single_chunk(records["text"]), None)
    yield _addressed(records, pa.table({"text": texts}))


def _refuse_edited_fields(records: pa.Table) -> None:
    for name in records.column_names:
        if name.startswith(FIELD_PREFIX) and flags(is_given := records[name].is_valid()).any():
            rows = records.filter(is_given)
            differs = hash_strings(rows[name]) != rows[f"stored {name}"].to_numpy()
            if differs.any():
                raise InputError(
                    f"the field {name.removeprefix(FIELD_PREFIX)!r} of "
                    f"{rows['id'].filter(differs)[0].as_py()!r:.200} was edited, but only a text "
                    "can be written back; say new_texts=False to write the records as they are"
                )


def _annotated(group: dict[str, list[Rows]], row_type: Any) -> Iterator[Rows]:
    known, given = _met(group, arrow_schema(row_type))
    if len(known):
        added = given.take(pc.index_in(known["id"], given["id"])).drop_columns("id")
        if row_type is Annotation:  # a document without one is a cluster of its own
            added = _beside(added, pa.table({"cluster_size": added["cluster_size"].fill_null(1)}))
        yield _addressed(known, added.cast(pa.schema(_ADDED[row_type])))


def _addressed(records: pa.Table, changes: pa.Table) -> Rows:
    return Rows(_beside(records.select(["source_key", *MARKS]), changes))
