"""Staging an output's rows beside it: as the parts of a folder, or sorted for one file.

For a file, each worker sorts what it has into runs. Ranges of those are then merged side by side,
each into a piece of the file. Parquet has no pieces, so the step that commits encodes its ranges.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa

from beam_ssj.io.write.commit_lock import CommitLock
from beam_ssj.io.write.destination import Destination, Launch
from beam_ssj.io.write.pieces import (
    WHOLE,
    Piece,
    Slot,
    in_order,
    join_pieces,
    joined_path,
    slots_for,
    write_piece,
)
from beam_ssj.io.write.sorting import KeyRange, RowOrder, Run, key_ranges, write_run, write_sorted
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.shuffle import map_groups

RUN_BYTES = 64 << 20


class Part(NamedTuple):
    """A staged file of an output that is a folder."""

    first_row: list[Any]  # decides its number, whichever task ends first
    path: str
    name: str | None = None  # a relative path, in place of a number


class MergedRange(NamedTuple):
    """Sorted rows of a file that one worker has yet to encode."""

    slot: Slot
    run: Run

    @property
    def path(self) -> str:
        return self.run.path


class Target(NamedTuple):
    """An output's destination, with its columns and their order."""

    destination: Destination
    schema: pa.Schema
    order: RowOrder
    hidden: list[str]
    optional: bool
    is_merged_alone: bool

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
    """Gives what `finished_files` takes."""
    staged = batches | f"Stage{label}" >> map_batches(
        _stage, target, coalesce=lambda rows, _: rows.nbytes / RUN_BYTES
    )
    # A classic template leaves its path open, so it may yet be a folder.
    is_open = not isinstance(target.destination.location.given, str)
    if is_open or target.destination.is_folder or target.is_merged_alone:
        return staged
    ranges = run_once(
        batches.pipeline, f"PlanMerge{label}", _ranges, SideInput(staged), launch, keyed=True
    )
    return map_groups(ranges, f"Merge{label}", _merge, target)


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


def _merge(
    tasks: Iterable[tuple[Slot, KeyRange, Launch]], target: Target
) -> Iterator[Piece | MergedRange]:
    slot, rows, launch = only(tasks)
    target = target.launched(launch)
    lock = CommitLock(target.destination, launch.versions)
    with lock.explaining_lost_files([run.path for run in rows.runs]):
        staged = _write_range(target, slot, target.merged(rows))
    yield staged


def _write_range(target: Target, slot: Slot, tables: Iterable[pa.Table]) -> Piece | MergedRange:
    destination = target.destination
    _, first, further = destination.format
    if slot == WHOLE or further:
        write = further if further and not slot.is_first else first
        return write_piece(destination, slot, lambda stream: write(stream, *target.shown(tables)))
    with destination.naming_a_full_disk():
        run = write_sorted(destination.staged(secrets.token_hex(6)), tables, target.order)
    return MergedRange(slot, run)


def finished_files(target: Target, staged: list[Any]) -> list[str]:
    """Gives the output's staged files, from Parts, Pieces, MergedRanges or Runs."""
    if not staged:
        return [] if target.optional else [target.write("empty", [])]  # It still has its header.
    if isinstance(staged[0], Part):
        return [part.path for part in sorted(staged, key=lambda part: part.first_row)]
    if isinstance(staged[0], Piece):
        join_pieces(target.destination, staged)
        return [joined_path(target.destination, staged)]
    if isinstance(staged[0], MergedRange):
        runs = (each.run for each in in_order(staged))
        return [target.write("sorted", chain.from_iterable(run.chunks() for run in runs))]
    return [target.write("sorted", target.merged(KeyRange.of(staged)))]
