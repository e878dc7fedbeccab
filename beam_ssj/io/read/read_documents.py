"""ReadDocuments: files of any document format as `Document` rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.lines import BLOCKS_AHEAD, checked_encoding
from beam_ssj.io.formats.names import FORMATS
from beam_ssj.io.formats.records import POSITION_BITS, SkippedRecord
from beam_ssj.io.read.bad_records import dead_letters, report
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.rereading import Documents, SourceSplit, by_line
from beam_ssj.io.read.splitting import SPLIT_SIZE, plan_splits, require_pipeline
from beam_ssj.io.storage.files import Location, PathLike, locations_of
from beam_ssj.native.threads import read_ahead
from beam_ssj.rows import Document
from beam_ssj.steps.batches import Rows, to_rows, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch, DocumentSource
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, map_groups, spread, stable_key
from beam_ssj.steps.transform import (
    Outputs,
    PackedStep,
    Transform,
    at_bundle_end,
    with_side_outputs,
)
from beam_ssj.steps.warnings import warn


class Reading(NamedTuple):
    """Holds a reader's settings."""

    locations: list[Location]
    options: ReadOptions
    skip: bool
    split_size: int
    unique_ids: bool = True
    qualify_ids: bool = False


@dataclass(frozen=True, kw_only=True)
class Reader(DocumentSource):
    """The source of documents from files, with what a step needs to write those files back."""

    reading: Reading
    tasks: beam.PCollection  # lists of splits
    documents: beam.PCollection


class ReadDocuments(Transform):
    """Reads `Document(id, text)` rows. Two documents with one id are an error.

        pipeline | ReadDocuments("papers.csv", text_field="title,authors")

    Args:
        paths: files, folders or globs on any Beam filesystem, plain or compressed.
        format: by default each file's extension decides.
        id_field: by default "id", or the row number where there is no such field.
        number_rows: take "path:number" as the id, even where there is such a field.
        text_field: one name, a list, or names with commas between; joined by spaces. "*" is every
            field but the id. In JSON and Parquet, "meta.title" reaches inside a field.
        delimiter: for "csv", "tsv" and "keyed". By default a table's header shows it.
        no_quoting: in "csv" and "tsv", a quote is a character like any other.
        encoding: of the text formats.
        skip_bad_records: count broken records and later uses of an id, and go on.
            `WriteTable(errors=...)` lists them.
        split_size: the bytes of an uncompressed file that one task reads.
        fields: more fields to read. A row has them as text, in the dict `row.fields`.
        unique_ids: if not, ids may repeat, as those of several test sets do.
        qualify_ids: if two files use the same id, make every id "path:id".
        with_errors: go on likewise, and give `{"documents": ..., "errors": ...}`.
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        format: str | None = None,
        *,
        id_field: str | None = None,
        number_rows: bool = False,
        text_field: str | Sequence[str] = "text",
        delimiter: str | None = None,
        no_quoting: bool = False,
        encoding: str = "utf-8",
        skip_bad_records: bool = False,
        split_size: int = SPLIT_SIZE,
        fields: Sequence[str] = (),
        unique_ids: bool = True,
        qualify_ids: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        require_choice("format", format, tuple(FORMATS))
        require_positive("split_size", split_size)
        locations, texts = locations_of(paths), _names(text_field)
        if not locations or not texts:
            raise InputError("ReadDocuments needs at least one path and one text field")
        skip = skip_bad_records or with_errors
        # A message needs a line's number. For one message, it is cheaper to count when it is due.
        options = ReadOptions(
            format, id_field, texts, delimiter, checked_encoding(encoding), not no_quoting,
            extra_fields=_names(fields), number_rows=number_rows, counts_lines=skip,
        )  # fmt: skip
        self.reading = Reading(locations, options, skip, split_size, unique_ids, qualify_ids)
        self._with_errors = with_errors

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection | Outputs:
        require_pipeline(begin, "ReadDocuments")
        documents, bad_records = read_documents(begin.pipeline, self.reading)
        if self._with_errors:
            return Outputs(documents=documents, errors=dead_letters(bad_records))
        return documents


def _names(fields: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(fields.split(",") if isinstance(fields, str) else fields)


def read_documents(
    pipeline: beam.Pipeline, reading: Reading
) -> tuple[beam.PCollection, beam.PCollection]:
    """Gives the documents, and the SkippedRecord rows."""
    locations, options, skip, split_size, unique_ids, qualify_ids = reading
    planned = plan_splits(pipeline, locations, options, split_size)
    source_splits = spread(planned, "SpreadSplits") | "SourceSplits" >> map_batches(
        lambda task: [SourceSplit(task, options)]
    )
    if qualify_ids:
        ids = source_splits | "ReadOwnIds" >> map_batches(_read_ids)
        clashes = SideInput(_for_each_partition(ids, "Clashes", _clashes), any)
        source_splits = spread(
            source_splits | "Qualify" >> map_batches(_qualified, clashes, keyed=True), "SpreadAgain"
        )
    repeats = []
    if (
        skip and unique_ids
    ):  # repeats must be known before a document is passed on, so the ids are read first
        ids = source_splits | "ReadIds" >> map_batches(_read_ids)
        repeats.append(AsIter(_for_each_partition(ids, "Repeats", _repeated_ids)))
    batches, ids, bad_records = with_side_outputs(
        source_splits,
        "Read",
        beam.ParDo(_ReadFn(skip), *repeats),
        batches=Packed,
        ids=Packed,
        bad_records=SkippedRecord,
    )
    checks = []
    if unique_ids and not skip:
        checks.append(_for_each_partition(ids, "Repeats", _refuse_repeats, reading))
    documents = batches | "Unpack" >> to_rows(Document, DocumentBatch)
    tasks = planned | "Tasks" >> map_batches(lambda keyed: keyed[1:])  # apart from the reading
    fields = options.extra_fields
    reader = Reader(fields, unique_ids, reading=reading, tasks=tasks, documents=documents)
    upstream = Upstream(locations, [bad_records] if skip else [], checks)
    return attach(documents, reader, upstream), bad_records


def _for_each_partition(
    ids: beam.PCollection, label: str, function: Callable[..., Any], *arguments: Any
) -> beam.PCollection:
    parts = by_column(ids, "id", partitions_for(label, ids))
    return map_groups(parts, f"Find{label}", function, *arguments)


def _clashes(parts: Iterable[Rows]) -> Iterator[bool]:
    """Tells whether any id is used in two files."""
    uses = whole_table(parts)
    files = pa.table(
        {"id": uses["id"], "file": uses["record_position"].to_numpy() >> POSITION_BITS}
    )
    yield len(files.group_by(["id", "file"]).aggregate([])) > pc.count_distinct(uses["id"]).as_py()


def _qualified(source_split: SourceSplit, ids_clash: bool) -> Iterator[tuple[int, SourceSplit]]:
    options = replace(source_split.options, qualifies_ids=ids_clash)
    yield stable_key(source_split.name), source_split._replace(options=options)


def _located_ids(source_split: SourceSplit, documents: Documents) -> Iterator[Rows]:
    if documents.ids_can_repeat and len(table := documents.table):
        record_positions = table["record_position"].to_numpy()
        yield Rows(
            pa.table(
                {
                    "id": table["id"],
                    "record_position": record_positions,
                    **source_split.located(record_positions, documents.units),
                }
            )
        )


def _read_ids(source_split: SourceSplit) -> Iterator[Rows]:
    for documents in source_split.read():
        yield from _located_ids(source_split, documents)


def _repeats(parts: Iterable[Rows]) -> Iterator[list[dict[str, Any]]]:
    """Pairs the first use of an id, in input order, with each of its later uses."""
    record_positions = whole_table(parts)
    if pc.count_distinct(record_positions["id"]).as_py() == len(record_positions):
        return
    record_positions = record_positions.sort_by("record_position")
    firsts = np.asarray(pc.index_in(record_positions["id"], record_positions["id"]))
    for row in np.flatnonzero(firsts != np.arange(len(record_positions))):
        yield record_positions.take([firsts[row], row]).to_pylist()


def _record_of(use: dict[str, Any]) -> SkippedRecord:
    return SkippedRecord(use["file"], use["unit"], use["position"], "")


def _as_repeat(identifier: str, first: SkippedRecord, again: SkippedRecord) -> SkippedRecord:
    where = f"{first.file}, {first.unit} {first.position}"
    advice = "--number_rows gives every record an id of its own"
    return again._replace(cause=f"the id {identifier!r:.200} is already used in {where}; {advice}")


def _repeated_ids(parts: Iterable[Rows]) -> Iterator[tuple[int, SkippedRecord]]:
    for first, again in _repeats(parts):
        yield (
            again["record_position"],
            _as_repeat(again["id"], _record_of(first), _record_of(again)),
        )


def _refuse_repeats(parts: Iterable[Rows], reading: Reading) -> list[Any]:
    for uses in _repeats(parts):
        files = find_documents(reading.locations, reading.options)
        records = (
            by_line(_record_of(use), files[use["record_position"] >> POSITION_BITS]) for use in uses
        )
        raise InputError(str(_as_repeat(uses[0]["id"], *records)))
    return []


class _ReadFn(PackedStep):
    def __init__(self, skip: bool) -> None:
        self._skip = skip
        self._repeats: dict[int, SkippedRecord] | None = None

    def start_bundle(self) -> None:
        self._begun: Iterator[Any] = iter(())

    def process(self, source_split: SourceSplit, repeats: Any = ()) -> Any:
        if self._repeats is None:
            self._repeats = dict(iter(repeats))
        # Each task is begun one element early, so that the steps that follow never wait for it.
        earlier = self._begun
        self._begun = self._outputs(
            read_ahead(source_split.read(), BLOCKS_AHEAD), source_split, self._repeats
        )
        yield from earlier

    def finish_bundle(self) -> Any:
        yield from map(at_bundle_end, self._begun)

    def _outputs(
        self,
        read: Iterator[Documents],
        source_split: SourceSplit,
        repeats: dict[int, SkippedRecord],
    ) -> Iterator[Any]:
        for documents in read:
            table, bad = documents.table, documents.bad
            if repeats:
                found = [
                    repeats.get(record_position)
                    for record_position in table["record_position"].to_pylist()
                ]
                table = table.filter(np.array([record is None for record in found], bool))
                bad = sorted([*bad, *filter(None, found)])
            yield from (report(record, self._skip) for record in bad)
            for name, amount in documents.counts.items():
                count(name, amount)
            for each in documents.warnings:
                warn(*each)
            if not self._skip:
                yield from (
                    TaggedOutput("ids", part) for part in _located_ids(source_split, documents)
                )
            if len(table):
                yield DocumentBatch(table, source_split)
