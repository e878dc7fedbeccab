"""Remembers where documents came from, so that a few can be read again and none be shuffled."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.io.formats.base import Chunk, Format, ReadOptions, joined_fields
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.lines import BLOCK_BYTES, line_at
from beam_ssj.io.formats.names import format_name, format_named, format_of
from beam_ssj.io.formats.records import OFFSET, POSITION_BITS, Records, SkippedRecord, Split
from beam_ssj.io.formats.small_files import small_files
from beam_ssj.io.storage.files import File, compression_of
from beam_ssj.native.arrays import Array, are_among, offsets_of
from beam_ssj.native.batching import batched
from beam_ssj.steps.documents import TEXT_SIZES
from beam_ssj.steps.warnings import WarningLine

_POSITIONS = (1 << POSITION_BITS) - 1
_QUICK_CODECS = ("", ".zst", ".gz", ".lz4")
_COLUMNS = {
    "id": pa.large_string(),
    "text": pa.large_string(),
    "record_position": pa.int64(),
    "digest": pa.uint32(),
    "record_bytes": pa.uint32(),  # see `Format.sizes`
}


def record_positions_of(split: Split, positions: Array) -> Array:
    """Packs a file's number and an offset into a record position, which ascends in input order."""
    return (split.file_number << POSITION_BITS) + positions.astype(np.int64)


class Documents(NamedTuple):
    """Holds some megabytes of a task's documents in input order, and the bad records among them."""

    table: pa.Table  # the _COLUMNS, extra fields, any TEXT_SIZES
    bad: list[SkippedRecord]
    counts: Counter[str]  # what the files hold besides documents, by the counter's name
    ids_can_repeat: bool
    units: dict[int, str]  # what positions count, by the file's number; lines where there is none
    warnings: list[WarningLine]


class SourceSplit(NamedTuple):
    """Names the source splits of one reading task, and reads them, in whole or in part."""

    splits: list[Split]
    options: ReadOptions

    @property
    def name(self) -> str:
        return f"{self.splits[0].file.path} from {self.splits[0].start}"

    @property
    def is_cheap_to_reread(self) -> bool:
        is_quick = all(compression_of(split.file.path) in _QUICK_CODECS for split in self.splits)
        return is_quick and self.options.encoding == "utf-8"

    def read(self) -> Iterator[Documents]:
        """Reads all documents for the first time. A table may have no rows."""
        parts = (
            self._documents(reader, splits[0], each)
            for reader, splits, chunk in _runs(self.splits, self.options)
            for each in ([chunk] if chunk else reader.read(splits[0]))
        )
        return map(_merged, batched(parts, BLOCK_BYTES // 2, lambda part: part.table.nbytes))

    def _documents(self, reader: Format, split: Split, chunk: Chunk | SkippedRecord) -> Documents:
        extra = {FIELD_PREFIX + name: pa.large_string() for name in self.options.extra_fields}
        fields = self.options.text_fields
        is_joined = len(fields) > 1 or EVERY_FIELD in fields
        sizes = {TEXT_SIZES: pa.list_(pa.int64())} if is_joined else {}
        schema = pa.schema(_COLUMNS | extra | sizes)
        if isinstance(chunk, SkippedRecord):
            return Documents(schema.empty_table(), [chunk], Counter(), False, {}, [])
        record_positions = record_positions_of(split, chunk.records.positions)
        marks = record_positions, chunk.digests, reader.sizes(chunk.records)
        columns = [chunk.ids, chunk.texts, *marks, *chunk.extra.values()]
        columns += [sizes_of(chunk.parts)] if sizes else []
        counts = +Counter({reader.blank_counter: chunk.records.blanks})
        table = pa.Table.from_arrays(columns, schema=schema)
        bad = sorted(chunk.records.bad)
        if split.by_offset:  # then the first ends the job
            bad = [by_line(record, split.file) for record in bad[:1]]
        units = {split.file_number: chunk.records.unit}
        warnings = [] if split.start else reader.warnings()
        return Documents(table, bad, counts, chunk.ids_can_repeat, units, warnings)

    def located(
        self, record_positions: Array, units: Mapping[int, str] = {}
    ) -> dict[str, pa.Array]:
        """Gives the columns file, unit and position, by which a message names each record."""
        numbers = [split.file_number for split in self.splits]
        which = np.searchsorted(numbers, record_positions >> POSITION_BITS).astype(np.int32)
        names = [split.file.name for split in self.splits]
        return {
            "file": pa.DictionaryArray.from_arrays(which, names),
            "unit": pa.DictionaryArray.from_arrays(which, [units.get(n, "line") for n in numbers]),
            "position": pa.array(record_positions & _POSITIONS),
        }

    def by_split(self, record_positions: Array) -> Iterator[tuple[Split, Array]]:
        """Gives each split that holds some of the records, with their indices in input order."""
        order = np.argsort(record_positions)
        firsts = np.array([split.file_number for split in self.splits]) << POSITION_BITS
        bounds = np.searchsorted(record_positions[order], [firsts, firsts + (1 << POSITION_BITS)])
        for split, start, stop in zip(self.splits, *bounds.tolist(), strict=True):
            if start < stop:
                yield split, order[start:stop]

    def documents(
        self, record_positions: Array, digests: Array
    ) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Reads these documents' ids and texts again, in input order. A changed one is an error."""
        for block, rows in self._find(record_positions, digests, self.options):
            assert isinstance(block, Chunk)
            is_all = len(rows) == len(block.ids)
            yield (
                (block.ids, block.texts)
                if is_all
                else (block.ids.take(rows), block.texts.take(rows))
            )

    def stored(
        self, record_positions: Array, digests: Array, with_texts: bool = False
    ) -> Iterator[tuple[Records, pa.Array | None, Array]]:
        """Reads blocks of `raw` records again, with any texts, and the rows that were asked for.

        A block may hold the records of several small files, and then names the first.
        """
        options = replace(self.options, keep_raw=True)
        for block, rows in self._find(record_positions, digests, options, with_texts):
            yield (
                (block.records, block.texts, rows)
                if isinstance(block, Chunk)
                else (block, None, rows)
            )

    def _find(
        self, record_positions: Array, digests: Array, options: ReadOptions, parses: bool = True
    ) -> Iterator[tuple[Chunk | Records, Array]]:
        needed = [split for split, _ in self.by_split(record_positions)]
        order = np.argsort(record_positions)
        record_positions, done = record_positions[order], 0

        def changed(record_position: int) -> InputError:
            (name,) = self.located(np.array([record_position]))["file"].to_pylist()
            return InputError(f"{name}: changed while the job was reading it")

        for reader, splits, chunk in _runs(needed, options):
            stop = np.searchsorted(record_positions, splits[-1].file_number + 1 << POSITION_BITS)
            wanted, split = record_positions[done:stop], splits[0]
            for block, positions, found in _blocks(
                reader, split, wanted & _POSITIONS, chunk, parses
            ):
                here = record_positions_of(split, positions)
                rows = np.flatnonzero(are_among(here, wanted))
                due = slice(done, done + len(rows))
                differs = (here[rows] != record_positions[due]) | (
                    found[rows] != digests[order[due]]
                )
                if differs.any():
                    raise changed(record_positions[due][differs][0])
                done += len(rows)
                if len(rows):
                    yield block, rows
                if done == stop:
                    break
            else:
                raise changed(record_positions[done])


def sizes_of(parts: list[pa.Array]) -> pa.Array:
    """Lists the bytes of each field of each document. Some transforms need them apart."""
    if len(parts) == 1 and pa.types.is_large_list(parts[0].type):
        offsets = offsets_of(pc.list_value_length(parts[0]).to_numpy()).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, pc.binary_length(parts[0].flatten()))
    sizes = np.column_stack([pc.binary_length(joined_fields([part])) for part in parts])
    return pa.FixedSizeListArray.from_arrays(sizes.ravel(), len(parts)).cast(pa.list_(pa.int64()))


def by_line(record: SkippedRecord, file: File) -> SkippedRecord:
    """Turns a bad record's byte offset into a line number, by reading the file up to it."""
    if record.unit != OFFSET:
        return record
    return record._replace(unit="line", position=line_at(file, record.position))


def _runs(
    splits: list[Split], options: ReadOptions
) -> Iterator[tuple[Format, list[Split], Chunk | None]]:
    """Gives small files coalesced and already parsed, and any other split alone and unread.

    A block costs a millisecond however little it holds, which is much more than a small file does.
    """
    for name, alike in itertools.groupby(splits, lambda each: format_name(each.file.path, options)):
        run = list(alike)
        if len(run) == 1 or not format_named(name).coalesces:
            yield from ((format_of(split.file, options), [split], None) for split in run)
            continue
        for some, files in small_files(run, options.encoding):
            reader = format_of(some[0].file, options)
            if files and (fields := reader.read_coalesced(files)):
                chunk = reader.chunk(fields, files.names_at(fields.records.positions))
                if not chunk.records.bad:
                    yield reader, some, chunk
                    continue
            yield from ((format_of(split.file, options), [split], None) for split in some)


def _blocks(
    reader: Format, split: Split, wanted: Array, read: Chunk | None, parses: bool
) -> Iterator[tuple[Chunk | Records, Array, Array]]:
    """Reads the blocks that hold the wanted positions, each with its positions and digests."""
    split = split._replace(only=wanted)
    if read is None and not parses:
        return ((each, each.positions, found) for each, found in reader.stored(split))
    chunks = [read] if read else reader.read(split)
    return ((each, each.records.positions, each.digests) for each in chunks if type(each) is Chunk)


def _merged(parts: list[Documents]) -> Documents:
    return Documents(
        pa.concat_tables([part.table for part in parts]),
        [record for part in parts for record in part.bad],
        sum((part.counts for part in parts), Counter()),
        any(part.ids_can_repeat for part in parts),
        {number: unit for part in parts for number, unit in part.units.items()},
        list(dict.fromkeys(each for part in parts for each in part.warnings)),
    )
