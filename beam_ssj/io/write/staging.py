"""Staging an output's rows beside it: as the parts of a folder, or sorted for one file.

For a file, each worker sorts what it has into runs. Ranges of those are then merged side by side,
each into a piece of the file. A format that cannot have pieces is merged by the step that commits.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from beam_ssj.io.write.commit_lock import CommitLock
from beam_ssj.io.write.destination import Destination, Launch
from beam_ssj.io.write.pieces import Piece, Slot, join_pieces, joined_path, slots_for, write_piece
from beam_ssj.io.write.sorting import KeyRange, RowOrder, Run, key_ranges, write_run
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.shuffle import map_groups

RUN_BYTES = 64 << 20


class Part(NamedTuple):
    """A staged file of an output that is a folder."""

    first_row: list[Any]  # decides its number, whichever task ends first
    path: str
    name: str | None = None  # a relative path, in place of a number


class Target(NamedTuple):
    """An output's destination, with its columns and their order."""

    destination: Destination
    schema: pa.Schema
    order: RowOrder
    hidden: list[str]
    optional: bool

    def shown(self, tables: Iterable[pa.Table]) -> tuple[pa.Schema, Iterator[pa.Table]]:
        """Gives the schema and the tables without the hidden columns."""
        fields = [field for field in self.schema if field.name not in self.hidden]
        schema = pa.schema(fields, self.schema.metadata)
        return schema, (table.select(schema.names) for table in tables)

    def write(self, name: str, tables: Iterable[pa.Table]) -> str:
        return self.destination.write(name, *self.shown(tables))

    def merged(self, rows: KeyRange) -> Iterator[pa.Table]:
        return rows.tables(self.order, lambda: self.destination.staged(secrets.token_hex(6)))

    def launched(self, launch: Launch) -> "Target":
        return self._replace(destination=replace(self.destination, launch=launch))


def stage_rows(
    batches: beam.PCollection, target: Target, label: str, launch: SideInput
) -> beam.PCollection:
    """Gives the Parts of a folder, and the Pieces or else the sorted Runs of a file."""
    staged = batches | f"Stage{label}" >> map_batches(
        _stage, target, coalesce=lambda rows, _: rows.nbytes / RUN_BYTES
    )
    if not _can_have_pieces(target.destination):
        return staged
    ranges = run_once(
        batches.pipeline, f"PlanMerge{label}", _ranges, SideInput(staged), launch, keyed=True
    )
    return map_groups(ranges, f"Merge{label}", _merge, target)


def _can_have_pieces(destination: Destination) -> bool:
    """A classic template leaves its path, and so its format, open until it is launched."""
    if not isinstance(destination.location.given, str) or destination.is_folder:
        return False
    return destination.format.append is not None


def _stage(batches: list[Rows], target: Target) -> Iterator[Part | Run]:
    """Writes a part or a sorted run. Only the names from a bundle that succeeds are passed on."""
    schema, destination, name = target.schema, target.destination, secrets.token_hex(6)
    tables = [rows.table.select(schema.names).cast(schema) for rows in batches if len(rows)]
    if not tables:
        return
    table = pa.concat_tables(tables)
    if destination.is_folder:
        yield Part(target.order.key(table, 0), target.write(name, [table]))
        return
    with destination.naming_a_full_disk():
        run = write_run(destination.staged(name), table, target.order)
    yield run


def _ranges(runs: list[Run], launch: Launch) -> Iterator[tuple[int, Any]]:
    ranges = key_ranges(runs) if runs else []
    for slot, rows in zip(slots_for([None] * len(ranges)), ranges, strict=True):
        yield slot.number, (slot, rows, launch)


def _merge(tasks: Iterable[tuple[Slot, KeyRange, Launch]], target: Target) -> Iterator[Piece]:
    slot, rows, launch = only(tasks)
    target, chosen = target.launched(launch), target.destination.format
    write = chosen.write if slot.is_first else chosen.append
    assert write is not None
    shown = target.shown(target.merged(rows))
    lock = CommitLock(target.destination, launch.versions)
    with lock.explaining_lost_files([run.path for run in rows.runs]):
        piece = write_piece(target.destination, slot, lambda stream: write(stream, *shown))
    yield piece


def finished_files(target: Target, staged: list[Any]) -> list[str]:
    """Gives the staged files that make up the output, from its Parts, Pieces or Runs."""
    if not staged:
        return [] if target.optional else [target.write("empty", [])]  # It still has its header.
    if isinstance(staged[0], Part):
        return [part.path for part in sorted(staged, key=lambda part: part.first_row)]
    if isinstance(staged[0], Piece):
        join_pieces(target.destination, staged)
        return [joined_path(target.destination, staged)]
    return [target.write("sorted", target.merged(KeyRange.of(staged)))]
