"""WriteRecords: some of the input's own records, written back as they were."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import ReadDocuments, Reading, read_documents
from beam_ssj.io.write.write_back import WriteBack
from beam_ssj.io.write.write_table import Output, write_outputs
from beam_ssj.rows import Document
from beam_ssj.wiring.batches import Rows, comes_in_batches, packed_batches
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.lineage import notes_on
from beam_ssj.wiring.own_rows import packed_ids
from beam_ssj.wiring.shelves import Shelves, shelf_of
from beam_ssj.wiring.shuffle import flat_map, for_each_group, require_global_window
from beam_ssj.wiring.transform import Transform


class WriteRecords(Transform):
    """Writes the records of `source` that have the ids of these rows, with every field and byte.

        read = ReadDocuments("corpus.jsonl")
        pipeline | read | Deduplicate(0.8, ngram=5) | WriteRecords("kept.jsonl", read)

    Args:
        path: a file, which is in input order, "dir/" for parts, or "-" for standard output.
        source: the `ReadDocuments` of those records, or a dict of its arguments.
    """

    def __init__(self, path: Any, source: ReadDocuments | Mapping[str, Any]) -> None:
        super().__init__()
        if not isinstance(source, ReadDocuments | Mapping):
            raise InputError(f"source must be a ReadDocuments or its arguments, not {source!r:.80}")
        reader = source if isinstance(source, ReadDocuments) else ReadDocuments(**source)
        self._path, self._reading = path, reader.reading
        self._write_back = WriteBack(
            find_documents(self._reading.locations, self._reading.options), self._reading.options
        )
        self._write_back.check_output_name(str(path))

    def expand(self, rows: beam.PCollection) -> beam.pvalue.PDone:
        write_outputs([self.output(rows)], None)
        return beam.pvalue.PDone(rows.pipeline)

    def output(self, rows: beam.PCollection) -> Output:
        """For a job, which commits all its outputs together."""
        require_global_window(rows, "WriteRecords")
        is_source = self._reading in notes_on(rows, Reading)
        if is_source and comes_in_batches(rows, Document, DocumentBatch):
            chosen = packed_batches(rows, "Records", Document, DocumentBatch)
        else:
            everything, _ = rows.pipeline | "FindRecords" >> _Read(self._reading)
            batches = packed_batches(everything, "Records", Document, DocumentBatch)
            chosen = Shelves(batches, True).only(packed_ids(rows, "Wanted"), "Choose")
        by_task = chosen | "ByTask" >> flat_map(_places, keyed=True)
        selections = for_each_group(by_task, "Select", _selection, self._write_back)
        return self._write_back.output(selections, self._path)


_Read = beam.ptransform_fn(lambda begin, reading: read_documents(begin.pipeline, reading))


def _places(batch: DocumentBatch) -> Iterator[tuple[int, DocumentBatch]]:
    assert batch.origin is not None
    yield (
        shelf_of(batch.origin),
        DocumentBatch(batch.table.select(["place", "digest"]), batch.origin),
    )


def _selection(group: Iterable[Any], write_back: WriteBack) -> Iterator[Rows]:
    batches = list(group)
    places, digests = pa.concat_tables(batch.table for batch in batches).columns
    yield Rows(write_back.selection(batches[0].origin, places.to_numpy(), digests.to_numpy()))
