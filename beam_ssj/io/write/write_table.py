"""WriteTable: schema rows as one sorted file or a folder of parts, all or nothing."""

import secrets
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import AsIter

from beam_ssj.errors import InputError, require_choice
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, TableFormat
from beam_ssj.io.storage.files import Location, PathLike, find_files, real_path, real_paths
from beam_ssj.io.write.commit_lock import CommitLock, file_versions
from beam_ssj.io.write.destination import Destination, Launch
from beam_ssj.io.write.folder_commit import existing
from beam_ssj.io.write.pieces import Piece, joined_path
from beam_ssj.io.write.sorting import RowOrder
from beam_ssj.io.write.staging import Part, Target, finished_files, stage_rows
from beam_ssj.steps.batches import arrow_schema, to_batches
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import SideInput, map_batches, only
from beam_ssj.steps.metadata import upstream_of
from beam_ssj.steps.shuffle import map_groups, merged
from beam_ssj.steps.transform import Transform


class Output(NamedTuple):
    """A collection, with the path and the format in which it is to be written."""

    rows: beam.PCollection
    path: PathLike | None  # None for rows that are written nowhere: only their metadata counts
    format: TableFormat | None = None  # by default the path decides
    sort_by: Sequence[str] | None = None  # by default every plain column in turn
    hidden: Sequence[str] = ()  # columns that only serve the sort
    schema: pa.Schema | None = None  # given one, `rows` are packed, and `sort_by` leaves no ties
    optional: bool = False  # with no rows there is no file, not even an earlier run's
    is_merged_alone: bool = False  # by one worker, which spares a small file two stages
    # If `rows` only stand for the output: what makes a folder's Parts or a file's Pieces of them.
    # The side input has the Launch.
    stage: Callable[[beam.PCollection, Destination, SideInput], beam.PCollection] | None = None
    documents: beam.PCollection | None = None  # the reader's own batches that it is written from


class WriteTable(Transform):
    """Writes rows of any schema type, such as `SimilarPair`. A failed run changes nothing.

        pairs | WriteTable("pairs.tsv")

    Args:
        path: "x.tsv", "x.csv", "x.jsonl" or "x.parquet" for one sorted file, "dir/" for
            unsorted parts and `_SUCCESS`, or "-" for standard output.
        format: "tsv", "csv", "jsonl" or "parquet", where the path does not tell.
        sort_by: column names; "-" before a numeric one puts the largest first.
        errors: a second table, of the bad records that the readers upstream skipped.
    """

    def __init__(
        self,
        path: PathLike,
        format: str | None = None,
        *,
        sort_by: Sequence[str] | None = None,
        errors: PathLike | None = None,
    ) -> None:
        super().__init__()
        require_choice("format", format, tuple(TABLE_FORMATS))
        columns = [sort_by] if isinstance(sort_by, str) else sort_by
        self._settings = path, TABLE_FORMATS.get(format or ""), columns
        self._errors = errors

    def expand(self, rows: beam.PCollection) -> beam.pvalue.PDone:
        require_global_window(rows, "WriteTable")
        write_outputs([Output(rows, *self._settings)], self._errors)
        return beam.pvalue.PDone(rows.pipeline)


def write_outputs(
    outputs: Sequence[Output],
    errors: PathLike | None,
    errors_optional: bool = False,
    later: Sequence[Location] = (),
) -> list[Destination]:
    """Stages all the outputs, waits for every check upstream, and then commits them.

    `later` are files that the caller writes afterwards, which a folder of parts may hold.
    """
    upstream = upstream_of(*(output.rows for output in outputs))
    pipeline, run = outputs[0].rows.pipeline, secrets.token_hex(6)
    outputs = [output for output in outputs if output.path is not None]
    if errors is not None and upstream.skipped:
        records = merged(upstream.skipped, "AllBadRecords")
        outputs = [
            *outputs,
            Output(records, errors, optional=errors_optional, is_merged_alone=True),
        ]
    targets = [_target(output, run) for output in outputs]
    destinations = [target.destination for target in targets]

    once = pipeline | "BeforeWriting" >> beam.Impulse()
    at_start = once | "CheckOutputs" >> map_batches(_check, destinations, upstream.files, later)
    staged = [
        _staged(output, target, number, SideInput(at_start, partial(_launch, number)))
        for number, (output, target) in enumerate(zip(outputs, targets, strict=True))
    ]
    waits_for = map(AsIter, [at_start, *staged, *upstream.checks])
    commit = map_batches(_commit, targets, *waits_for, keyed=True)
    committed = pipeline | "AfterStaging" >> beam.Impulse() | "Commit" >> commit
    # Behind a shuffle, so that a retried commit still finds its staged files.
    map_groups(committed, "CleanUp", _clean_up, destinations)
    return destinations


def _launch(number: int, checked: Iterable[list[Launch]]) -> Launch:
    launches: list[Launch] = only(checked)
    return launches[number]


def _staged(output: Output, target: Target, number: int, launch: SideInput) -> beam.PCollection:
    rows = output.rows
    if output.stage:
        return output.stage(rows, target.destination, launch)
    if not output.schema:
        check = partial(_whole_row, frozenset(target.schema.names))
        rows = to_batches(rows, f"Output{number}", rows.element_type, adapt=check)
    return stage_rows(rows, target, str(number), launch)


def _whole_row(columns: frozenset[str], row: Any) -> Any:
    """A dict can have more fields than the type of its collection, and those would be lost."""
    if isinstance(row, Mapping) and (more := row.keys() - columns):
        raise InputError(
            f"a row has the field {min(map(str, more))!r}, which its type lacks: give the step "
            "before WriteTable .with_output_types(SomeNamedTuple), with all its fields"
        )
    return row


def _target(output: Output, run: str) -> Target:
    try:
        schema = output.schema or arrow_schema(output.rows.element_type)
    except (TypeError, ValueError, NotImplementedError):
        raise InputError(
            f"WriteTable needs rows with a schema, not {output.rows.element_type}: give the step "
            "before it .with_output_types(SomeNamedTuple), with fields of text, numbers or lists"
        ) from None
    plain = [field.name for field in schema if not pa.types.is_nested(field.type)]
    chosen = list(output.sort_by or ())
    for column in chosen:
        name = column.removeprefix("-")
        require_choice("sort_by", name, tuple(plain))
        if name != column and not pa.types.is_primitive(schema.field(name).type):
            raise InputError(f"only a numeric column can be sorted largest first, not {name!r}")
    # The other columns break ties, or their order would depend on the runner.
    rest = [name for name in plain if name not in chosen and f"-{name}" not in chosen]
    rest = [] if output.schema else rest
    destination = Destination(Location.of(output.path), output.format, run)
    order, hidden = RowOrder((*chosen, *rest)), list(output.hidden)
    return Target(destination, schema, order, hidden, output.optional, output.is_merged_alone)


def _check(
    _: bytes, destinations: list[Destination], sources: list[Location], later: Sequence[Location]
) -> list[Any]:
    """Refuses wrong outputs, names this launch, and notes their files for the commit lock."""
    taken = set(real_paths(find_files(sources)))
    paths = [destination.path for destination in destinations]
    launch = Launch(secrets.token_hex(6), socket.gethostname())
    destinations = [replace(destination, launch=launch) for destination in destinations]
    for number, destination in enumerate(destinations):
        if destination.path in paths[:number]:
            raise InputError(f"{destination.location.name}: named for two outputs")
        destination.check(taken, paths + [real_path(each.path) for each in later])
    return [[launch._replace(versions=file_versions(each)) for each in destinations]]


def _commit(
    _: bytes,
    targets: list[Target],
    at_start: Iterable[list[Launch]],
    *staged: Any,
) -> Iterator[Any]:
    finished = []
    names: dict[str, str] = {}
    for target, launch, pieces in zip(targets, only(at_start), map(list, staged), strict=False):
        target = target.launched(launch)
        lock, own = CommitLock(target.destination, launch.versions), [each.path for each in pieces]
        if pieces and isinstance(pieces[0], Piece) and lock.is_granted:
            # This is a retry. The pieces have been joined, and that file may have been moved.
            if paths := list(existing([joined_path(target.destination, pieces)])):
                finished.append((lock, paths, own))
            continue
        with lock.explaining_lost_files(own):
            finished.append((lock, finished_files(target, pieces), own))
        names |= {each.path: each.name for each in pieces if isinstance(each, Part) and each.name}
    for lock, paths, own in finished:
        if paths:
            lock.acquire([*own, *paths])
    for lock, paths, _own in reversed(finished):  # The main output appears last.
        lock.destination.commit(paths, names)
    yield 0, None


def _clean_up(_: object, destinations: list[Destination]) -> list[Any]:
    for destination in destinations:
        destination.discard_staging(of_earlier_runs=True)
    return []
