"""Any rows as packed tables of records, and the statistics that a sample of those gives."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Preference
from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX, Field, find_field, value_of
from beam_ssj.io.formats.cells import canonical_values, cell_text
from beam_ssj.native.arrays import flags, single_chunk
from beam_ssj.native.hashing import hash_strings
from beam_ssj.resolve.comparison import strangers_in
from beam_ssj.resolve.model import Model
from beam_ssj.resolve.nodes import colliding_ids, nodes_of
from beam_ssj.resolve.profile import MOST_COLUMNS, Profile
from beam_ssj.resolve.relevance import unrelated_columns
from beam_ssj.resolve.tables import mixed, with_values
from beam_ssj.rows import READY_TOKEN, Document, StoredDocument
from beam_ssj.steps.batches import Rows, to_batches, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import as_text
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.own_rows import RowFields, to_document_batches
from beam_ssj.steps.shuffle import by_column, map_groups
from beam_ssj.steps.times import TIME
from beam_ssj.steps.warnings import warn

CELL = "cell "  # before the name of each of the table's own columns

_SAMPLED_RECORDS, _SAMPLED_BYTES = 100_000, 12 << 20


@dataclasses.dataclass(frozen=True)
class RecordFields:
    """Where a row has its id and the name of its table, and which row `keep` prefers."""

    id: Field | None
    source: Field | None
    preference: Preference

    def take_batches_of(self, rows: beam.PCollection) -> bool:
        """Tells whether the rows are a reader's. The records of any others have the column TIME."""
        is_plain = not (self.source or self.preference.functions)
        return is_plain and RowFields(self.id).take_batches_of(rows, *self.preference.fields)

    def records(self, rows: beam.PCollection) -> beam.PCollection:
        """Gives packed tables of id, node, source, what `keep` needs, and the cells as text."""
        if self.take_batches_of(rows):
            batches = to_batches(rows, "Records", Document, DocumentBatch)
            return batches | "Tables" >> map_batches(self._of_reader)
        columns = {"file": pa.large_string(), **self.preference.columns}
        batches, _ = to_document_batches(rows, "Records", self._adapt, columns, timed=True)
        return batches | "Tables" >> map_batches(self._of_own)

    def _adapt(self, row: Any) -> tuple[Any, ...]:
        """Rows need not have the same fields, so each one's cells travel as one JSON text."""
        cells = _fields_of(row)
        identifier = as_text(value_of(row, self.id or "id"), "an id")
        for field in self.id or "id", self.source:
            cells.pop(field, None)
        source = value_of(row, self.source) if self.source else getattr(row, "file", None)
        if not (self.source or isinstance(row, StoredDocument)):
            source = None
        texts = {str(name): cell_text(value) for name, value in cells.items()}
        whole = row.text if isinstance(row, Document) else " ".join(texts.values())
        # The mark tells a later WriteRecords that this is no edit of the record's text.
        text = READY_TOKEN + msgspec.json.encode(texts).decode()
        return identifier, text, cell_text(source), *self.preference.values(row, whole)

    def _of_own(self, batch: DocumentBatch) -> Iterator[Rows]:
        rows = [msgspec.json.decode(text[1:]) for text in batch.column("text").to_pylist()]
        names = dict.fromkeys(name for row in rows for name in row)
        cells = {
            name: pa.array([row.get(name) for row in rows], pa.large_string()) for name in names
        }
        yield self._table(batch, cells)

    def _of_reader(self, documents: DocumentBatch) -> Iterator[Rows]:
        for batch in documents.loaded():
            names = [name for name in batch.table.column_names if name.startswith(FIELD_PREFIX)]
            cells = {
                name.removeprefix(FIELD_PREFIX): batch.column(name) for name in names or ["text"]
            }
            yield self._table(batch, cells)

    def _table(self, batch: DocumentBatch, cells: Mapping[str, pa.Array]) -> Rows:
        count("records", len(batch))
        keys = self.preference.keys(batch.table)
        columns = {name: keys[name] for name in keys.column_names}
        columns["file"] = batch.files().fill_null("")
        if TIME in batch.table.column_names:
            columns[TIME] = batch.table[TIME]
        for name, column in cells.items():  # the items of a list become words
            column = pc.utf8_ltrim(column, READY_TOKEN)
            columns[CELL + name] = pc.replace_substring(column, READY_TOKEN, " ")
        return Rows(pa.table(columns))


def _fields_of(row: Any) -> dict[Any, Any]:
    if isinstance(row, StoredDocument) and row.fields:
        return dict(row.fields)
    if isinstance(row, Mapping):
        return dict(row)
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    if dataclasses.is_dataclass(row):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    if not hasattr(row, "__dict__"):
        raise InputError(f"expected a row with named fields, not {row!r:.80}")
    return dict(vars(row))


def cells_in(records: pa.Table, name: str) -> pa.ChunkedArray:
    """Gives one of the table's own columns, which a batch lacks if none of its rows had it."""
    if CELL + name in records.column_names:
        return records[CELL + name]
    return pa.chunked_array([pa.nulls(len(records), pa.large_string())])


class _Totals(NamedTuple):
    records: int
    cell_bytes: int
    names: dict[str, int]  # the earliest position of each column
    prefixes: dict[str, int]  # the first place of each file that begins its records' ids

    @classmethod
    def of(cls, batch: Rows) -> Iterator["_Totals"]:
        table = batch.table
        names = [name for name in table.column_names if name.startswith(CELL)]
        size = sum(pc.sum(pc.binary_length(table[name])).as_py() or 0 for name in names)
        files = (
            table.group_by("file")
            .aggregate([("record_position", "min"), ("id", "min")])
            .to_pylist()
        )
        prefixes = {f"{each['file']}:": each for each in files}
        yield cls(
            len(table),
            size,
            {name.removeprefix(CELL): at for at, name in enumerate(names)},
            {
                name: each["record_position_min"]
                for name, each in prefixes.items()
                if each["id_min"].startswith(name)
            },
        )

    @classmethod
    def total(cls, parts: Iterable["_Totals"]) -> "_Totals":
        records = size = 0
        names: dict[str, int] = {}
        prefixes: dict[str, int] = {}
        for part in parts:
            records, size = records + part.records, size + part.cell_bytes
            for least, given in (names, part.names), (prefixes, part.prefixes):
                least |= {name: min(at, least.get(name, at)) for name, at in given.items()}
        return cls(records, size, names, prefixes)


class TableStats(NamedTuple):
    """All that the steps need to know of the table as a whole."""

    names: list[str]  # of all its columns
    block_on: list[str]
    profile: Profile  # of the compared columns, in alphabetical order
    strangers: pa.Table  # random pairs, compared
    prefixes: list[str]  # what begins the ids of the first and the second of two files, if anything
    colliding_ids: list[str]

    def nodes(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        return nodes_of(ids, self.colliding_ids)

    def qualified(self, ids: pa.Array, side: int) -> pa.Array:
        """Takes a pair's bare ids for those of the first file and of the second."""
        if len(self.prefixes) != 2:
            return ids
        is_whole = pc.or_(*(pc.starts_with(ids, prefix) for prefix in self.prefixes))
        return pc.if_else(is_whole, ids, pc.utf8_replace_slice(ids, 0, 0, self.prefixes[side]))


def stats_of(
    records: beam.PCollection,
    columns: Sequence[str] | None,
    block_on: Sequence[str],
    model: SideInput | None,
    partitions: SideInput,
) -> SideInput:
    """Gives a step's argument that becomes the TableStats."""
    totals = SideInput(records | "Totals" >> map_batches(_Totals.of), _Totals.total)
    sample = SideInput(records | "Sample" >> map_batches(_sample, totals))
    ids = records | "Ids" >> map_batches(lambda batch: [Rows(batch.select(["id"]))])
    colliding = SideInput(map_groups(by_column(ids, "id", partitions), "Collisions", _colliding))
    found = sample, totals, colliding, columns, block_on, model
    return SideInput(run_once(records.pipeline, "TableStats", _stats, *found), only)


def _colliding(parts: Iterable[Rows]) -> list[str]:
    return colliding_ids(whole_table(parts)["id"])


def is_sampled(hashes: np.ndarray, share: float) -> np.ndarray:
    """Draws by the hash of the id, so that every runner draws the same."""
    return np.asarray(hashes <= share * 2.0**64)


def _sample(batch: Rows, totals: _Totals) -> Iterator[Rows]:
    share = min(_SAMPLED_RECORDS / totals.records, _SAMPLED_BYTES / max(1, totals.cell_bytes))
    yield Rows(batch.table.filter(is_sampled(hash_strings(batch.table["id"]), share)))


def _stats(
    batches: list[Rows],
    totals: _Totals,
    colliding: list[str],
    columns: Sequence[str] | None,
    block_on: Sequence[str],
    model: Model | None,
) -> Iterator[TableStats]:
    names = sorted(totals.names, key=lambda name: (totals.names[name], name))
    columns = model.columns if model else columns
    if totals.records:
        columns, block_on = columns and _found(columns, names), _found(block_on, names)
    tables = [each.table for each in batches if len(each)] or [pa.table({"id": [""]})]
    sample = pa.concat_tables(tables, promote_options="default")
    sample = sample.take(np.argsort(nodes_of(sample["id"], colliding)))
    compared = columns if model and columns else _fullest(sample, columns or names or [""])
    profile, strangers = _profiled(sample, compared, totals.records)
    if not columns:
        cells = [single_chunk(cells_in(sample, name)) for name in compared]
        if (is_unrelated := unrelated_columns(cells, profile, strangers)).any():
            compared = list(itertools.compress(compared, ~is_unrelated))
            profile, strangers = _profiled(sample, compared, totals.records)

    prefixes = sorted(totals.prefixes, key=totals.prefixes.__getitem__)[:3]
    yield TableStats(names, list(block_on), profile, strangers, prefixes, colliding)


def _profiled(sample: pa.Table, names: Sequence[str], records: int) -> tuple[Profile, pa.Table]:
    cells = [single_chunk(cells_in(sample, name)) for name in names]
    profile = Profile(names, cells, max(records, 1))
    return profile, strangers_in(cells, profile)


def _found(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    found = []
    for name in wanted:
        if (at := find_field(names, name)) is None or at < 0:
            raise InputError(f"no column {name!r} among {', '.join(map(repr, names)):.200}")
        found.append(names[at])
    return found


def _fullest(sample: pa.Table, names: Sequence[str]) -> list[str]:
    """Chooses the columns to compare. They are sorted, so that their order changes nothing."""
    filled = {
        name: pc.not_equal(single_chunk(cells_in(sample, name)), "").true_count for name in names
    }
    fullest = sorted(filled, key=lambda name: (-filled[name], name))
    for name in fullest[MOST_COLUMNS:]:
        warn(f"only the {MOST_COLUMNS} fullest columns are compared, and not", name)
    return sorted(fullest[:MOST_COLUMNS])


def comparable(batch: Rows, stats: TableStats) -> Iterator[Rows]:
    """Gives the columns node, source, block and has_block, and the values to compare."""
    table, profile = batch.table, stats.profile
    blocks, has_block = np.zeros(len(table), np.uint64), np.ones(len(table), bool)
    for name in stats.block_on:
        keys = canonical_values(cells_in(table, name))
        blocks = mixed(blocks, hash_strings(keys))
        has_block &= flags(pc.not_equal(keys, ""))
    nodes, sources = stats.nodes(table["id"]), hash_strings(table["file"])
    own = pa.table({"node": nodes, "source": sources, "block": blocks, "has_block": has_block})
    values = profile.values([cells_in(table, column.name) for column in profile.columns])
    yield Rows(with_values(own, values))
