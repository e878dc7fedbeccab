"""The rows of a transform that removes some: taken in as documents, and given back whole."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import apache_beam as beam
import pyarrow as pa

from beam_ssj.fields.groups import Groups
from beam_ssj.io.read.required_fields import field_check
from beam_ssj.rows import Document, StoredDocument
from beam_ssj.steps.batches import to_batches, to_rows
from beam_ssj.steps.counters import counted
from beam_ssj.steps.documents import DocumentBatch, DocumentSource
from beam_ssj.steps.groups import GROUP, come_in_batches, field_names
from beam_ssj.steps.lookup import DocumentLookup
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach, metadata_of
from beam_ssj.steps.own_rows import RowFields, to_document_batches
from beam_ssj.steps.payloads import COLUMNS, Payloads, essentials
from beam_ssj.steps.times import TIME, before_all_times


class RankKeys(Protocol):
    """Names the columns that rows are ranked by, and reads them from a user's own row."""

    @property
    def fields(self) -> tuple[str, ...]: ...

    @property
    def functions(self) -> Sequence[Callable[[Any], Any]]: ...

    @property
    def columns(self) -> Mapping[str, pa.DataType]: ...

    def values(self, row: Any, text: str) -> list[Any]: ...


class _InputOrder:
    fields, functions = (), ()
    columns: Mapping[str, pa.DataType] = {"record_position": pa.int64()}

    def values(self, row: Any, _text: str) -> list[Any]:
        return [row.record_position if isinstance(row, StoredDocument) else 0]


INPUT_ORDER = _InputOrder()


class RowCells:
    """Gives a user's row as an id, a text and the values of the `columns` that it waits in."""

    def __init__(
        self, rows: beam.PCollection, fields: RowFields, keys: RankKeys | None, groups: Groups
    ) -> None:
        self._fields, self._keys, self._groups = fields, keys, groups
        self.payloads = Payloads(rows, fields) if keys else None
        self.columns = {"file": pa.large_string(), **COLUMNS, **keys.columns} if keys else {}
        if groups.fields:
            self.columns[GROUP] = pa.large_string()

    def __call__(self, row: Any) -> tuple[Any, ...]:
        written = self._fields.as_written(row)
        cells: tuple[Any, ...] = (*self._fields.with_own_tokens(written),)
        if self._keys and self.payloads:
            file = row.file if isinstance(row, StoredDocument) else None
            cells += file, *self.payloads.of(row, written), *self._keys.values(row, written.text)
        return (*cells, self._groups.key(row)) if self._groups.fields else cells


class Corpus:
    """A reader's documents wait as references. Any other row waits whole, as a payload.

    Without rank keys the rows are a reference, and are not given back.
    """

    def __init__(
        self,
        rows: beam.PCollection,
        label: str,
        fields: RowFields,
        keys: RankKeys | None,
        skip: bool,
        groups: Groups | None = None,
    ) -> None:
        groups = groups or Groups()
        self._rows, self.errors = rows, []
        self._payloads: Payloads | None = None
        self.checks: list[Upstream] = []  # for the outputs, so that no writer commits before them
        further, functions = (keys.fields, keys.functions) if keys else ((), [])
        if come_in_batches(rows, fields, groups, *further) and not functions:
            self.documents = rows
            self.lookup = DocumentLookup(to_batches(rows, label, Document, DocumentBatch), True)
            if names := field_names(groups):
                self.checks.append(field_check(self.lookup.batches, names, "group_by", label))
            return
        cells = RowCells(rows, fields, keys, groups)
        self._payloads = cells.payloads
        batches, bad = to_document_batches(
            rows, label, cells, cells.columns, skip, timed=bool(keys)
        )
        self.documents = batches | f"Documents{label}" >> to_rows(Document, DocumentBatch)
        self.lookup, self.errors = DocumentLookup(batches, False), [bad]

    def rest(self, removals: beam.PCollection, label: str) -> beam.PCollection:
        """Does what `without` does, but gives `Document` rows for a further step."""
        rest = self.lookup.without(removals, label, "text")
        return rest | f"Unpack{label}" >> to_rows(Document, DocumentBatch)

    def without(self, removals: beam.PCollection) -> beam.PCollection:
        """Takes packed rows with the `addresses` of those that go."""
        gone = removals | "CountRemoved" >> map_batches(counted, "removed")
        lookup = self.lookup.narrowed(essentials, "Essentials") if self._payloads else self.lookup
        kept = lookup.without(gone, "Subtract", *COLUMNS, TIME, "text")
        kept |= "CountKept" >> map_batches(counted, "kept")
        return self.restored(kept, in_whole_splits=True)

    def restored(
        self, kept: beam.PCollection, new_texts: bool = False, in_whole_splits: bool = False
    ) -> beam.PCollection:
        """Gives back the rows of some of the lookup's batches, whose texts may be edited."""
        if self._payloads:
            return self._payloads.restored(before_all_times(kept, "Kept"), "Restore", new_texts)
        documents = kept | "UnpackKept" >> to_rows(Document, DocumentBatch)
        sources = metadata_of(self._rows, DocumentSource)
        return attach(documents, *(replace(s, in_whole_splits=in_whole_splits) for s in sources))
