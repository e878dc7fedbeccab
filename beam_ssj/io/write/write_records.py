"""WriteRecords: some of the input's own records, written back as they were."""

import functools
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.cuts import ChangedTexts, cuts_of
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import ReadDocuments, Reader, Reading, read_documents
from beam_ssj.io.read.rereading import Origin
from beam_ssj.io.write.destination import Destination
from beam_ssj.io.write.mirror import Mirror
from beam_ssj.io.write.write_back import SELECTIONS, Changes, Selection, WriteBack
from beam_ssj.io.write.write_table import Output, Part, write_outputs
from beam_ssj.rows import Annotation, Document
from beam_ssj.wiring.batches import Rows, arrow_schema, comes_in_batches, packed_batches
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.lineage import all_notes, nearest_notes, notes_on
from beam_ssj.wiring.own_rows import RowFields, own_batches, packed_ids
from beam_ssj.wiring.partitions import by_text, partitions_for
from beam_ssj.wiring.shelves import addresses, by_shelf, shelf_of
from beam_ssj.wiring.shuffle import cogrouped, flat_map, require_global_window, tables_of
from beam_ssj.wiring.threaded import in_threads
from beam_ssj.wiring.transform import Transform

_ADDED = pa.schema(
    {"duplicate_of": pa.string(), "similarity": pa.float64(), "cluster_size": pa.int64()}
)
_NO_RECORDS = pa.schema({"place": pa.int64(), "digest": pa.uint32()}).empty_table()
_MARKS = _NO_RECORDS.column_names


class WriteRecords(Transform):
    """Writes the records of `source` that have the ids of these rows, with every field and byte.

        read = ReadDocuments("corpus.jsonl")
        pipeline | read | Deduplicate(0.8, ngram=5) | WriteRecords("kept.jsonl", read)

    Args:
        path: a file, which is in input order, "dir/" for parts, or "-" for standard output.
        source: the `ReadDocuments` of those records, or a dict of its arguments.
        mirror: write each input file under its own relative path, in the folder `path`.
        annotate: the rows are `Annotation`s. Write every record, with their fields added.
        new_texts: put each row's text in its record's text field. By default that is done for
            rows that have been through `RemovePassages`.
    """

    def __init__(
        self,
        path: Any,
        source: ReadDocuments | Mapping[str, Any],
        *,
        mirror: bool = False,
        annotate: bool = False,
        new_texts: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(source, ReadDocuments | Mapping):
            raise InputError(f"source must be a ReadDocuments or its arguments, not {source!r:.80}")
        if annotate and new_texts:
            raise InputError("annotations have no texts, so new_texts has no use with annotate")
        if mirror and str(path) == "-":
            raise InputError("--mirror needs a folder as --output")
        reader = source if isinstance(source, ReadDocuments) else ReadDocuments(**source)
        self._path = f"{str(path).rstrip('/')}/" if mirror else path
        self._reading, self._mirror = reader.reading, mirror
        self._annotate, self._new_texts = annotate, new_texts

    def expand(self, rows: beam.PCollection) -> beam.pvalue.PDone:
        write_outputs([self.output(rows)], None)
        return beam.pvalue.PDone(rows.pipeline)

    def output(self, rows: beam.PCollection) -> Output:
        """For a job, which commits all its outputs together."""
        require_global_window(rows, "WriteRecords")
        changes, options = self._changes(rows), self._reading.options
        files, reader = find_documents(self._reading.locations, options), self._reader(rows)
        selections = cogrouped(
            "Selections",
            task=reader.tasks | "Tasks" >> flat_map(_shelved_task, options, keyed=True),
            records=self._chosen(rows, reader, changes),
        ) | "Select" >> flat_map(_selection)
        if self._mirror:
            stage = functools.partial(Mirror(files, self._reading, changes).stage, reader.tasks)
            return Output(selections, self._path, schema=SELECTIONS, stage=stage)
        write_back = WriteBack(files, options, changes)
        write_back.check_output_name(str(self._path))
        return Output(
            selections | "AsRows" >> flat_map(_as_row, write_back),
            self._path,
            write_back.format,
            ["first_place"],
            schema=SELECTIONS,
            stage=_part_for_each if str(self._path).endswith("/") else None,
        )

    def _changes(self, rows: beam.PCollection) -> Changes:
        if self._annotate:
            return Changes(added=_ADDED)
        texts = self._new_texts
        texts = bool(nearest_notes(rows, ChangedTexts)) if texts is None else texts
        fields = self._reading.options.text_fields
        if texts and (len(fields) > 1 or EVERY_FIELD in fields):
            raise InputError(
                f"a changed text goes back into one field, not into {', '.join(fields)}"
            )
        return Changes(texts)

    def _reader(self, rows: beam.PCollection) -> Reader:
        """The one upstream if there is one, since only it knows what the files held then."""
        for reader in all_notes([rows], Reader):
            if reader.reading == self._reading:
                return reader
        documents, _ = rows.pipeline | "FindRecords" >> _Read(self._reading)
        return notes_on(documents, Reader)[0]

    def _chosen(self, rows: beam.PCollection, reader: Reader, changes: Changes) -> beam.PCollection:
        """By shelf, the records and the cuts of a `Selection`."""
        if changes.added.names:
            narrow = flat_map(lambda batch: [Rows(batch.select(Annotation._fields))])
            given = packed_batches(rows, "Annotations", Annotation) | "OwnColumns" >> narrow
        elif self._reading in notes_on(rows, Reading) and comes_in_batches(
            rows, Document, DocumentBatch
        ):
            batches = packed_batches(rows, "Records", Document, DocumentBatch)
            return batches | "ByTask" >> flat_map(_by_task, keyed=True)
        elif changes.texts:
            given = own_batches(rows, "Changed", RowFields().as_written)[0]
        else:
            given = packed_ids(rows, "Wanted")
        documents = packed_batches(reader.documents, "Known", Document, DocumentBatch)
        known = documents | "Addresses" >> flat_map(_addresses)
        partitions = partitions_for("Records", known, given)
        meeting = cogrouped(
            "RecordsById",
            known=known | "KnownById" >> by_text("id", partitions),
            given=given | "GivenById" >> by_text("id", partitions),
        )
        return meeting | "Locate" >> flat_map(
            _annotated if self._annotate else _located, keyed=True
        )


_Read = beam.ptransform_fn(lambda begin, reading: read_documents(begin.pipeline, reading))


def _shelved_task(splits: list[Split], options: ReadOptions) -> Iterator[tuple[int, Origin]]:
    origin = Origin(splits, options)
    yield shelf_of(origin), origin


def _by_task(batch: DocumentBatch) -> Iterator[tuple[int, Any]]:
    assert batch.origin is not None
    yield shelf_of(batch.origin), (batch.table.select(_MARKS), cuts_of(batch.origin))


def _addresses(batch: DocumentBatch) -> Iterator[Rows]:
    yield Rows(_beside(addresses(batch), batch.table.select(_MARKS)))


def _beside(*tables: pa.Table) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def _matched(group: dict[str, list[Rows]], schema: pa.Schema) -> pa.Table:
    """Each known record, beside its given row or nulls. Every given row must find its record."""
    tables = tables_of(group)
    given = tables.get("given", schema.empty_table())
    known = tables.get("known", given.select(["id"])[:0])
    if len(missing := given["id"].filter(pc.invert(pc.is_in(given["id"], known["id"])))):
        raise InputError(f"no document has the id {missing[0].as_py()!r:.200}")
    if given.num_columns > 1 and pc.count_distinct(given["id"]).as_py() < len(given):
        values, counts = pc.value_counts(given["id"]).flatten()
        raise InputError(f"two rows have the id {values[np.argmax(counts)].as_py()!r:.200}")
    return _beside(known, given.take(pc.index_in(known["id"], given["id"])))


def _located(group: dict[str, list[Rows]]) -> Iterator[tuple[int, Any]]:
    if group["given"]:
        records = _matched(group, pa.schema([]))
        yield from _addressed(records.filter(records["id"].is_valid()))


def _annotated(group: dict[str, list[Rows]]) -> Iterator[tuple[int, Any]]:
    records = _matched(group, arrow_schema(Annotation))
    added = _beside(
        records.select(_ADDED.names),
        pa.table({"cluster_size": records["cluster_size"].fill_null(1)}),
    )
    return _addressed(_beside(records, added.cast(_ADDED)))


def _addressed(records: pa.Table) -> Iterator[tuple[int, Any]]:
    narrow = records.drop_columns(["id", "shelf"])
    for shelf, rows in by_shelf(records["shelf"].to_numpy()):
        yield shelf, (narrow.take(rows), ())


def _selection(group: dict[str, list[Any]]) -> Iterator[Selection]:
    if not group["task"]:
        raise InputError("the input files changed while the job was reading them")
    tables = [records for records, _ in group["records"]]
    if not tables:
        yield Selection(group["task"][0], _NO_RECORDS)
        return
    yield Selection(
        group["task"][0], pa.concat_tables(tables).sort_by("place"), group["records"][0][1]
    )


def _as_row(selection: Selection, write_back: WriteBack) -> Iterator[Rows]:
    if len(selection.records):
        for split in selection.origin.splits:
            write_back.require_same_layout(split.file)
        yield Rows(selection.as_row())


def _part_for_each(selections: beam.PCollection, destination: Destination) -> beam.PCollection:
    def write(row: Rows) -> Iterator[Part]:
        path = destination.write(secrets.token_hex(6), SELECTIONS, [row.table])
        yield Part(row.table["first_place"].to_pylist(), path)

    return selections | "WriteParts" >> in_threads(write)
