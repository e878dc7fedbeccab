"""WriteRecords: some of the input's own records, written back with any edits of their texts."""

import functools
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.cuts import split_and_cuts
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import ReadDocuments, Reader, read_documents
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write.destination import Destination
from beam_ssj.io.write.mirror import Mirror
from beam_ssj.io.write.records_by_id import (
    MARKS,
    RowCells,
    added_fields,
    is_result_type,
    records_by_id,
)
from beam_ssj.io.write.staging import Part
from beam_ssj.io.write.write_back import (
    SELECTIONS,
    Changes,
    Selection,
    WriteBack,
    require_one_text_field,
)
from beam_ssj.io.write.write_table import Output, write_outputs
from beam_ssj.rows import Document
from beam_ssj.steps.batches import Rows, comes_in_batches, to_batches, user_type_of
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.lookup import by_source, fetch, source_key_of
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.metadata import all_metadata, metadata_of, upstream_of
from beam_ssj.steps.transform import Transform

_NO_RECORDS = pa.schema({"record_position": pa.int64(), "digest": pa.uint32()}).empty_table()


class WriteRecords(Transform):
    """Writes the records of `source` that have the ids of these rows, with every field and byte.

        read = ReadDocuments("corpus.jsonl")
        pipeline | read | Deduplicate(0.8, ngram=5) | WriteRecords("kept.jsonl", read)

    Args:
        path: a file, which is in input order, "dir/" for parts, or "-" for standard output.
        source: the `ReadDocuments` of those records, or a dict of its arguments.
        mirror: write each input file under its own relative path, in the folder `path`.
        annotate: the rows are `Annotation`s or `EntityMember`s. Write every record, with their
            fields added.
        new_texts: True puts each row's text in its record's text field, and False leaves every
            record as it is. By default an edited text is written. An edit that cannot be written,
            or a text that may not be the record's own, is an error.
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
        """Gives the output without committing it, since a job commits all its outputs together."""
        require_global_window(rows, "WriteRecords")
        changes, options = self._changes(rows), self._reading.options
        files, reader = find_documents(self._reading.locations, options), self._reader(rows)
        own = self._own_batches(rows)
        selections = self._selections(rows, own, reader)
        output = Output(selections, self._path, schema=SELECTIONS, documents=own)
        if self._mirror:
            mirror = Mirror(files, self._reading, changes)
            return output._replace(stage=functools.partial(mirror.stage, reader.tasks))
        write_back = WriteBack(files, options, changes, str(self._path))
        selections |= "CheckLayouts" >> map_batches(_checked, write_back)
        output = output._replace(rows=selections, format=write_back.format)
        destination = Destination(Location.of(self._path), None, run="")
        if destination.is_folder:
            return output._replace(stage=_part_for_each)
        if write_back.gains_from_pieces(destination):
            return output._replace(stage=write_back.stage_pieces)
        rows = selections | "AsRows" >> map_batches(lambda selection: [Rows(selection.as_row())])
        return output._replace(rows=rows, sort_by=["first_record_position"], is_merged_alone=True)

    def _changes(self, rows: beam.PCollection) -> Changes:
        if self._annotate:
            return Changes(added=added_fields(rows))
        if self._new_texts:
            require_one_text_field(self._reading.options)
        return Changes(expects_texts=bool(self._new_texts))

    def _reader(self, rows: beam.PCollection) -> Reader:
        """Prefers the reader upstream, since only it knows what the files held at that time."""
        for reader in all_metadata([rows], Reader):
            if reader.reading == self._reading:
                return reader
        documents, _ = rows.pipeline | "FindRecords" >> _Read(self._reading)
        return metadata_of(documents, Reader)[0]

    def _own_batches(self, rows: beam.PCollection) -> beam.PCollection | None:
        """Gives the batches of rows that are still the reader's, and so know their records."""
        is_own = any(each.reading == self._reading for each in metadata_of(rows, Reader))
        if is_own and comes_in_batches(rows, Document, DocumentBatch):
            return to_batches(rows, "Records", Document, DocumentBatch)
        return None

    def _selections(
        self, rows: beam.PCollection, own: beam.PCollection | None, reader: Reader
    ) -> beam.PCollection:
        """Gives a `Selection` for each reading task. Only a mirror needs the empty ones too."""
        if own is None:
            records = self._found_by_id(rows, reader)
        else:
            selections = own | "OwnRecords" >> map_batches(
                _selection_of, self._new_texts is not False
            )
            if metadata_of(rows, Reader)[0].in_whole_splits and not self._mirror:
                return selections
            records = selections | "ByTask" >> map_batches(_by_task, keyed=True)
        tasks = reader.tasks | "Tasks" >> map_batches(
            _keyed_task, self._reading.options, keyed=True
        )
        return fetch("Selections", tasks, records=records) | "Select" >> map_batches(_selection)

    def _found_by_id(self, rows: beam.PCollection, reader: Reader) -> beam.PCollection:
        compared, new_texts = [], self._new_texts
        if new_texts is None and (self._annotate or is_result_type(user_type_of(rows))):
            compared = list(filter(self._is_source_of, upstream_of(rows).texts))
        cells = RowCells(self._reading.options, new_texts, self._is_source_of(rows))
        found = records_by_id(rows, reader.documents, None if self._annotate else cells, compared)
        return found | "ByTask" >> map_batches(_without_cuts, keyed=True)

    def _is_source_of(self, rows: beam.PCollection) -> bool:
        ours = self._reading
        return any(
            (each.locations, each.options.text_fields) == (ours.locations, ours.options.text_fields)
            for each in (reader.reading for reader in all_metadata([rows], Reader))
        )


_Read = beam.ptransform_fn(lambda begin, reading: read_documents(begin.pipeline, reading))


def _keyed_task(splits: list[Split], options: ReadOptions) -> Iterator[tuple[int, SourceSplit]]:
    source_split = SourceSplit(splits, options)
    yield source_key_of(source_split), source_split


def _selection_of(batch: DocumentBatch, with_cuts: bool) -> Iterator[Selection]:
    source_split, cuts = split_and_cuts(batch.source_split)
    records = batch.table.select(MARKS).sort_by("record_position")
    yield Selection(source_split, records, cuts if with_cuts else ())


def _by_task(selection: Selection) -> Iterator[tuple[int, Any]]:
    yield source_key_of(selection.source_split), (selection.records, selection.cuts)


def _without_cuts(found: Rows) -> Iterator[tuple[int, Any]]:
    return ((key, (records.table, ())) for key, records in by_source(found.table))


def _selection(group: dict[str, list[Any]]) -> Iterator[Selection]:
    tables = [records for records, _ in group["records"]]
    if not tables:
        yield Selection(group["held"][0], _NO_RECORDS)
        return
    yield Selection(
        group["held"][0],
        pa.concat_tables(tables).sort_by("record_position"),
        group["records"][0][1],
    )


def _checked(selection: Selection, write_back: WriteBack) -> Iterator[Selection]:
    if len(selection.records):
        for split in selection.source_split.splits:
            write_back.require_same_layout(split.file)
        yield selection


def _part_for_each(
    selections: beam.PCollection, destination: Destination, _launch: SideInput
) -> beam.PCollection:
    def write(selection: Selection) -> Iterator[Part]:
        path = destination.write(secrets.token_hex(6), SELECTIONS, [selection.as_row()])
        yield Part([selection.first_record_position], path)

    return selections | "WriteParts" >> map_batches(write, threads=True)
