"""Reading chosen records again, and writing them in their own format."""

import codecs
import contextlib
import functools
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import IO, Any, NamedTuple, Self

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.marked_text import viewed
from beam_ssj.io.formats.base import ReadOptions, text_scalar
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.formats.records import POSITION_BITS, Position, Records, Split
from beam_ssj.io.formats.table_formats import TableFormat
from beam_ssj.io.read.cuts import cut
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage import s3
from beam_ssj.io.storage.files import DamagedFile, File, open_file
from beam_ssj.io.write.destination import Destination, Launch
from beam_ssj.io.write.layouts.base import Layout
from beam_ssj.io.write.layouts.by_format import layout_class
from beam_ssj.io.write.pieces import Piece, Slot, slots_for, write_piece
from beam_ssj.native.arrays import single_chunk
from beam_ssj.native.packing import pack_table, unpack_table
from beam_ssj.runners.metrics import AMOUNTS_NAMESPACE
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import SideInput, map_batches

# Selections are staged beside the output as plain data, since unpickling a file could run code.
SELECTIONS = pa.schema(
    {
        "first_record_position": pa.int64(),
        "source_split": pa.large_string(),
        "tables": pa.large_list(pa.large_binary()),
    }
)
_BLANK_AT_MOST = 1 << 16


class Selection(NamedTuple):
    """The records of one reading task that are to be written."""

    source_split: SourceSplit
    records: pa.Table  # in input order: the MARKS, any new text or null, and added fields
    cuts: tuple[pa.Table, ...] = ()

    @property
    def has_new_texts(self) -> bool:
        if "text" in self.records.column_names:
            return bool(self.records["text"].null_count < len(self.records))
        return bool(self.cuts)

    @property
    def first_record_position(self) -> int:
        return int(self.records["record_position"][0].as_py())

    @property
    def file_numbers(self) -> list[int]:
        return list(np.unique(self.records["record_position"].to_numpy() >> POSITION_BITS).tolist())

    def as_row(self) -> pa.Table:
        row = {
            "first_record_position": self.first_record_position,
            "source_split": json.dumps(
                [self.source_split.splits, asdict(self.source_split.options)]
            ),
            "tables": list(map(pack_table, (self.records, *self.cuts))),
        }
        return pa.Table.from_pylist([row], SELECTIONS)

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> Self:
        listed, settings = json.loads(row["source_split"])
        splits = [Split(*each) for each in listed]
        splits = [
            each._replace(file=File(*each.file), before=Position(*each.before)) for each in splits
        ]
        records, *cuts = map(unpack_table, row["tables"])
        return cls(
            SourceSplit(splits, msgspec.convert(settings, ReadOptions)), records, tuple(cuts)
        )

    def reread(self) -> Iterator["Reread"]:
        records = self.records
        marks = records["record_position"].to_numpy(), records["digest"].to_numpy()
        for found, texts, rows in self.source_split.stored(*marks, with_texts=self.has_new_texts):
            here, records = records[: len(rows)], records[len(rows) :]
            yield Reread(found, texts if self.has_new_texts else None, rows, here, self.cuts)


class Reread(NamedTuple):
    """A block that has been read again, and the part of a selection that lies in it."""

    found: Records
    texts: pa.Array | None  # of the block, if any of them may change
    rows: np.ndarray  # those that are selected
    records: pa.Table
    cuts: tuple[pa.Table, ...]

    def by_file(self) -> Iterator[tuple[int, Self]]:
        """Divides a block of several small files, and gives each part with its file's number."""
        numbers = self.records["record_position"].to_numpy() >> POSITION_BITS
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(numbers)]):
            part = self._replace(rows=self.rows[start:stop], records=self.records[start:stop])
            yield int(numbers[start]), part


@dataclass(frozen=True)
class Changes:
    """The new texts and added fields that records get as they are written."""

    expects_texts: bool = False  # If so, a format that cannot take new texts is refused at once.
    added: pa.Schema = pa.schema([])  # noqa: RUF009

    @property
    def are_due(self) -> bool:
        return bool(self.expects_texts or self.added.names)

    def blocks(self, selections: Iterable[Selection], layout: Layout) -> Iterator[Any]:
        return (self.block(each, layout) for some in selections for each in some.reread())

    def block(self, reread: Reread, layout: Layout) -> Any:
        found, texts, rows, records, all_cuts = reread
        block = _taken(layout.block(found), rows)
        if texts is not None:
            old = _taken(texts, rows)
            new = old if all_cuts else single_chunk(pc.coalesce(records["text"], old))
            for cuts in all_cuts:
                new = cut(new, records["record_position"].to_numpy(), cuts)
            if not new.equals(old):
                require_one_text_field(layout.options)
                block = layout.with_texts(block, old, new)
                gone = characters_of(old).sum() - characters_of(new).sum()
                count("removed_characters", gone, AMOUNTS_NAMESPACE)
        if self.added.names:
            block = layout.with_fields(block, records.select(self.added.names))
        return block

    def try_on(self, layout: Layout) -> None:
        """Changes the file's first record, so that a refusal does not wait for the job's end."""
        if not self.are_due:
            return
        source_split = SourceSplit(
            [Split(layout.file, 0, True)], replace(layout.options, keep_raw=False)
        )
        first = next((each.table[:1] for each in source_split.read() if len(each.table)), None)
        if first is not None:
            text = pc.binary_join_element_wise(first["text"], text_scalar(""), text_scalar("."))
            added = {each.name: pa.nulls(1, each.type) for each in self.added}
            changed = added or {"text": text}
            records = pa.table(
                {"record_position": first["record_position"], "digest": first["digest"], **changed}
            )
            layout.write(
                io.BytesIO(), self.blocks([Selection(source_split, records)], layout), self.added
            )


def characters_of(texts: pa.Array) -> np.ndarray:
    """Counts each text's characters, with lists and chats as they are shown."""
    return np.asarray(pc.utf8_length(viewed(texts, "text")))


def require_one_text_field(options: ReadOptions) -> None:
    fields = options.text_fields
    if len(fields) > 1 or EVERY_FIELD in fields:
        raise InputError(f"a changed text goes back into one field, not into {', '.join(fields)}")


def _taken(block: Any, rows: np.ndarray) -> Any:
    """Takes ascending rows, without a copy if they have no gap."""
    first, last = int(rows[0]), int(rows[-1])
    return block[first : last + 1] if last - first < len(rows) else block.take(rows)


def layout_of(file: File, options: ReadOptions) -> Layout:
    try:
        return layout_class(file, options)(file, options)
    except DamagedFile as damage:
        raise InputError(f"{file.name}: {damage}") from None


def first_usable(files: list[File], options: ReadOptions) -> File:
    """Finds the file that gives an output its layout. Reading will report the damaged ones."""
    for file in filter(_has_content, files):
        with contextlib.suppress(DamagedFile):
            layout_class(file, options)(file, options)
            return file
    return files[0]


class WriteBack:
    """Writes one output in the layout of the first file with content, which all must share."""

    def __init__(
        self, files: list[File], options: ReadOptions, changes: Changes, output: str
    ) -> None:
        self._output = output
        self._first, self._options, self._changes = first_usable(files, options), options, changes
        # Unpickling one such file gives the writer's process the settings for all.
        self._on_s3 = next((file for file in files if file.path.startswith(s3.PREFIX)), None)
        self._style = layout_of(self._first, options).common_style(files)
        changes.try_on(self._layout)

    @functools.cached_property
    def _layout(self) -> Layout:
        layout = layout_of(self._first, self._options)
        layout.adopt(self._style)
        layout.choose_output(self._output)
        return layout

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_layout"}

    @property
    def format(self) -> TableFormat:
        """Takes selections as rows, and reads the records that they stand for."""
        return TableFormat(self._layout.extension, self._write)

    def _write(self, stream: IO[bytes], _schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        rows = (
            table[row : row + 1].to_pylist()[0] for table in tables for row in range(len(table))
        )
        layout, changes = self._layout, self._changes
        layout.write(stream, changes.blocks(map(Selection.of_row, rows), layout), changes.added)

    def gains_from_pieces(self, destination: Destination) -> bool:
        """To copy a staged piece into its file costs about as much as to find unchanged records."""
        return self._layout.can_have_pieces and (destination.has_offsets or self._changes.are_due)

    def stage_pieces(
        self, selections: beam.PCollection, destination: Destination, launch: SideInput
    ) -> beam.PCollection:
        """Writes a `Piece` for each selection, once their order and their sizes are known."""
        slots = SideInput(selections | "Measure" >> map_batches(self._measured), self._slots)
        # This gives the waiting step a collection of its own, or Beam's local runner stalls.
        waiting = selections | "Wait" >> map_batches(lambda selection: [selection])
        return waiting | "WritePieces" >> map_batches(self._piece, destination, launch, slots)

    def _measured(self, selection: Selection) -> Iterator[tuple[int, int | None]]:
        sizes = selection.records["record_bytes"].to_numpy()
        is_changed = selection.has_new_texts or self._changes.added.names
        is_known = not is_changed and self._layout.has_only_records and sizes.all()
        yield selection.first_record_position, int(sizes.sum(dtype=np.int64)) if is_known else None

    def _slots(self, measured: Iterable[tuple[int, int | None]]) -> dict[int, Slot]:
        sizes = dict(sorted(measured))
        self._layout.write_piece(opening := io.BytesIO(), [], self._changes.added, Slot(0, 2, 0))
        first, *rest = sizes.values()
        slots = slots_for([first and first + opening.tell(), *rest])
        return dict(zip(sizes, slots, strict=True))

    def _piece(
        self, selection: Selection, destination: Destination, launch: Launch, slots: dict[int, Slot]
    ) -> Iterator[Piece]:
        layout, slot = self._layout, slots[selection.first_record_position]
        blocks, added = self._changes.blocks([selection], layout), self._changes.added
        yield write_piece(
            replace(destination, launch=launch),
            slot,
            lambda stream: layout.write_piece(stream, blocks, added, slot),
        )

    def require_same_layout(self, file: File) -> None:
        layout = self._layout
        same = format_name(file.path, self._options) == layout.name
        if (
            file.path == self._first.path
            or (same and not layout.has_header)
            or not _has_content(file)
        ):
            return
        if not same or layout_of(file, self._options).header() != layout.header():
            raise InputError(
                f"{file.name}: its format or columns differ from those of {self._first.name}, "
                "so the two cannot be written to one output; --mirror writes each to its own"
            )


def _has_content(file: File) -> bool:
    """An empty shard has no header to compare."""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        return bool(stream.read(_BLANK_AT_MOST).removeprefix(codecs.BOM_UTF8).strip())
    return True
