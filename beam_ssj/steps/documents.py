"""A batch of documents, whose texts may have been left in their files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa

from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.rows import Document, StoredDocument
from beam_ssj.steps.batches import Rows

TEXT_SIZES = "text sizes"  # the column of `StoredDocument.text_sizes`


class SourceSplit(Protocol):
    """What one reading task read, and can read again. Its name is the same in every attempt."""

    @property
    def name(self) -> str: ...

    @property
    def is_cheap_to_reread(self) -> bool: ...

    def documents(
        self, record_positions: Array, digests: Array
    ) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Reads these records again, and yields their ids and texts in input order."""

    def located(self, record_positions: Array) -> dict[str, pa.Array]:
        """Gives columns that say where each record is, `file` among them."""


@dataclass(frozen=True)
class DocumentSource:
    """Metadata on documents, or on their token sets, that no step of a user has touched."""

    fields: tuple[str, ...]  # the further fields that the batches have as columns
    has_unique_ids: bool
    in_whole_splits: bool = False  # whether each source split has at most one batch


@dataclass(frozen=True)
class DocumentBatch(Rows):
    """Has the columns id and text.

    A batch from a source split also has record_position and digest, and may leave its texts out.
    """

    source_split: SourceSplit | None = None

    def unloaded(self) -> Self:
        return replace(self, table=self.table.drop_columns("text"))

    def loaded(self) -> Iterator[Self]:
        if "text" in self.table.column_names:
            yield self
            return
        assert self.source_split is not None
        table, done = self.table.take(np.argsort(self.table["record_position"].to_numpy())), 0
        for _, texts in self.source_split.documents(
            table["record_position"].to_numpy(), table["digest"].to_numpy()
        ):
            yield replace(self, table=table.slice(done, len(texts)).append_column("text", texts))
            done += len(texts)

    def column(self, name: str) -> pa.Array:
        return single_chunk(self.table[name])

    def files(self) -> pa.Array | pa.ChunkedArray:
        if self.source_split is None:
            return self.table["file"]
        return self.source_split.located(self.table["record_position"].to_numpy())["file"].cast(
            pa.large_string()
        )

    def rows(self, _row_type: Any = None) -> Iterator[Document]:
        if self.source_split is None:
            yield from super().rows(Document)
            return
        further = [name for name in self.table.column_names if name.startswith(FIELD_PREFIX)]
        names = [name.removeprefix(FIELD_PREFIX) for name in further]
        for batch in self.loaded():
            columns = [
                batch.files(),
                *batch.table.select(["id", "text", "record_position", *further]).columns,
            ]
            has_sizes = TEXT_SIZES in batch.table.column_names
            columns.insert(0, batch.table[TEXT_SIZES] if has_sizes else pa.nulls(len(batch)))
            for sizes, file, identifier, text, record_position, *values in zip(
                *(each.to_pylist() for each in columns), strict=True
            ):
                document = StoredDocument(identifier, text)
                document.file, document.record_position = file, record_position
                if sizes:
                    document.text_sizes = sizes
                if names:
                    document.fields = dict(zip(names, values, strict=True))
                yield document

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (Rows(self.table), self.source_split)


def _unpack(rows: Rows, source_split: SourceSplit | None) -> DocumentBatch:
    return DocumentBatch(rows.table, source_split)
