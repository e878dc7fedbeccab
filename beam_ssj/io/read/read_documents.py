"""ReadDocuments: files of any document format as `Document` rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.base import Chunk, ReadOptions
from beam_ssj.io.formats.lines import BLOCK_BYTES, checked_encoding
from beam_ssj.io.formats.names import FORMATS, format_of
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.read.bad_records import Check, Skipped, report
from beam_ssj.io.read.rereading import Origin, places_of
from beam_ssj.io.read.splitting import SPLIT_SIZE, plan_splits, require_pipeline
from beam_ssj.io.storage.files import PathLike, Source, locations_of
from beam_ssj.native.threads import read_ahead
from beam_ssj.rows import Document
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.counters import count
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Packed, PackedFn, at_bundle_end, with_side_outputs
from beam_ssj.wiring.pooling import pooled
from beam_ssj.wiring.shuffle import (
    flat_map,
    for_each_group,
    partition_count,
    partition_rows,
    whole_table,
)
from beam_ssj.wiring.transform import Transform


class ReadDocuments(Transform):
    """Reads `Document(id, text)` rows. Two documents with one id are an error.

        pipeline | ReadDocuments("papers.csv", text_field="title,authors")

    Args:
        paths: files, folders or globs on any Beam filesystem, plain or compressed.
        format: by default each file's extension decides.
        id_field: by default "id", or the row number where there is no such field.
        text_field: one name, a list, or names with commas between; joined by spaces.
        delimiter: for "csv", "tsv" and "keyed".
        no_quoting: in "csv" and "tsv", a quote is a character like any other.
        encoding: of the text formats.
        skip_bad_records: count broken records and later uses of an id, and go on.
            `WriteTable(errors=...)` lists them.
        split_size: the bytes of an uncompressed file that one task reads.
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        format: str | None = None,
        *,
        id_field: str | None = None,
        text_field: str | Sequence[str] = "text",
        delimiter: str | None = None,
        no_quoting: bool = False,
        encoding: str = "utf-8",
        skip_bad_records: bool = False,
        split_size: int = SPLIT_SIZE,
    ) -> None:
        super().__init__()
        require_choice("format", format, tuple(FORMATS))
        require_positive("split_size", split_size)
        self._locations = locations_of(paths)
        fields = tuple(text_field.split(",") if isinstance(text_field, str) else text_field)
        if not self._locations or not fields:
            raise InputError("ReadDocuments needs at least one path and one text field")
        self._options = ReadOptions(
            format, id_field, fields, delimiter, checked_encoding(encoding), not no_quoting
        )
        self._skip, self._split_size = skip_bad_records, split_size

    def _also_read(self, field: str) -> None:
        """Carry one more field in the batches, as their column `extra`."""
        self._options = replace(self._options, extra_field=field)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        require_pipeline(begin, "ReadDocuments")
        options, partitions = self._options, partition_count(begin.pipeline)
        splits = plan_splits(begin.pipeline, self._locations, options, self._split_size)
        by_id = "ById" >> pooled(_partition_ids, partitions)
        if self._skip:
            # Repeats must be known before a document is passed on, so the ids are read first.
            ids = splits | "ReadIds" >> flat_map(_read_ids, options)
            repeats = for_each_group(ids | by_id, "FindRepeats", _repeated_ids)
            read = beam.ParDo(_ReadFn(options, True), AsIter(repeats))
        else:
            read = beam.ParDo(_ReadFn(options, False))
        batches, ids, bad_records = with_side_outputs(
            splits, "Read", read, batches=Packed, ids=Packed, bad_records=SkippedRecord
        )
        if self._skip:
            note: object = Skipped(bad_records)
        else:
            note = Check(for_each_group(ids | by_id, "RefuseRepeats", _refuse_repeats))
        documents = batches | "Unpack" >> beam.ParDo(Unpack(Document))
        return annotate(documents, Source(self._locations), note)


def _chunks(splits: list[Split], options: ReadOptions) -> Iterator[tuple[Split, Any]]:
    for split in splits:
        for chunk in format_of(split.file, options).read(split):
            yield split, chunk


def _placed_ids(split: Split, chunk: Chunk, options: ReadOptions) -> Iterator[Rows]:
    if not chunk.ids_can_repeat:
        return
    same = np.zeros(len(chunk.ids), np.int32)
    places = {
        "id": chunk.ids,
        "file_number": same + split.file_number,
        "position": chunk.records.positions,
        "file": pa.DictionaryArray.from_arrays(same, [split.file.name]),
        "unit": pa.DictionaryArray.from_arrays(same, [format_of(split.file, options).unit]),
    }
    yield Rows(pa.table(places))


def _partition_ids(batches: list[Rows], partitions: int) -> Iterator[Any]:
    return partition_rows(Rows(whole_table(batches)), "id", partitions)


def _read_ids(splits: list[Split], options: ReadOptions) -> Iterator[Rows]:
    for split, chunk in _chunks(splits, options):
        if isinstance(chunk, Chunk):
            yield from _placed_ids(split, chunk, options)


def _repeated_ids(parts: Iterable[Rows]) -> Iterator[SkippedRecord]:
    """Every use of an id after its first in input order."""
    places = whole_table(parts)
    if pc.count_distinct(places["id"]).as_py() == len(places):
        return
    places = places.sort_by([("file_number", "ascending"), ("position", "ascending")])
    firsts = np.asarray(pc.index_in(places["id"], places["id"]))
    for row in np.flatnonzero(firsts != np.arange(len(places))):
        first, again = places.take([firsts[row], row]).to_pylist()
        where = f"{first['file']}, {first['unit']} {first['position']}"
        cause = f"the id {again['id']!r:.200} is already used in {where}"
        yield SkippedRecord(again["file"], again["unit"], again["position"], cause)


def _refuse_repeats(parts: Iterable[Rows]) -> list[Any]:
    return [report(record, skip=False) for record in _repeated_ids(parts)]


class _ReadFn(PackedFn):
    def __init__(self, options: ReadOptions, skip: bool) -> None:
        self._options, self._skip = options, skip
        self._repeats: dict[str, dict[int, SkippedRecord]] | None = None

    def start_bundle(self) -> None:
        self._begun: Iterator[Any] = iter(())

    def process(self, splits: list[Split], repeats: Any = ()) -> Any:
        if self._repeats is None:
            self._repeats = defaultdict(dict)
            for record in repeats:
                self._repeats[record.file][record.position] = record
        # Each task is begun one element early, so that the steps that follow never wait for it.
        earlier, chunks = self._begun, read_ahead(_chunks(splits, self._options))
        self._begun = self._outputs(chunks, Origin(splits, self._options), self._repeats)
        yield from earlier

    def finish_bundle(self) -> Any:
        yield from map(at_bundle_end, self._begun)

    def _outputs(
        self, chunks: Iterator[Any], origin: Origin, repeats: dict[str, dict[int, SkippedRecord]]
    ) -> Iterator[Any]:
        held: list[pa.Table] = []
        held_bytes = 0
        for split, chunk in chunks:
            if isinstance(chunk, SkippedRecord):
                yield report(chunk, self._skip)
                continue
            places = places_of(split, chunk.records.positions)
            table = pa.table({"id": chunk.ids, "text": chunk.texts, "place": places})
            for extra in chunk.extra.values():
                table = table.append_column("extra", extra)
            bad = list(chunk.records.bad)
            if repeated := repeats.get(split.file.name):
                found = [repeated.get(position) for position in chunk.records.positions.tolist()]
                table = table.filter(np.array([record is None for record in found], bool))
                bad += filter(None, found)
            for record in sorted(bad):
                yield report(record, self._skip)
            if chunk.records.blanks:
                count(format_of(split.file, self._options).blank_counter, chunk.records.blanks)
            if not self._skip:
                for part in _placed_ids(split, chunk, self._options):
                    yield TaggedOutput("ids", part)
            held.append(table)
            held_bytes += table.nbytes
            if held_bytes >= BLOCK_BYTES // 2:
                yield Rows(pa.concat_tables(held), origin)
                held, held_bytes = [], 0
        if held:
            yield Rows(pa.concat_tables(held), origin)
