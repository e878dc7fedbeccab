"""A batch of documents, whose texts may have been left in their files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array, single_chunk
from beam_ssj.rows import Document, StoredDocument
from beam_ssj.wiring.batches import Rows
from beam_ssj.wiring.fields import FIELD_PREFIX

TEXT_SIZES = "text sizes"  # the column of `StoredDocument.text_sizes`


class Origin(Protocol):
    """What one reading task read, and can read again. Its name is the same in every attempt."""

    @property
    def name(self) -> str: ...

    @property
    def is_cheap_to_reread(self) -> bool: ...

    def documents(self, places: Array, digests: Array) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Blocks of ids and texts, by ascending place."""

    def located(self, places: Array) -> dict[str, pa.Array]:
        """Columns that name each place, `file` among them."""


class FurtherFields(NamedTuple):
    """A note on a collection of documents: the fields that its batches have as columns."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class DocumentBatch(Rows):
    """The columns id and text. With an origin also place and digest, and text may be left out."""

    origin: Origin | None = None

    def unloaded(self) -> Self:
        return replace(self, table=self.table.drop_columns("text"))

    def loaded(self) -> Iterator[Self]:
        if "text" in self.table.column_names:
            yield self
            return
        assert self.origin is not None
        table, done = self.table.take(np.argsort(self.table["place"].to_numpy())), 0
        for _, texts in self.origin.documents(
            table["place"].to_numpy(), table["digest"].to_numpy()
        ):
            yield replace(self, table=table.slice(done, len(texts)).append_column("text", texts))
            done += len(texts)

    def column(self, name: str) -> pa.Array:
        return single_chunk(self.table[name])

    def files(self) -> pa.Array | pa.ChunkedArray:
        if self.origin is None:
            return self.table["file"]
        return self.origin.located(self.table["place"].to_numpy())["file"].cast(pa.large_string())

    def rows(self, _row_type: Any = None) -> Iterator[Document]:
        if self.origin is None:
            yield from super().rows(Document)
            return
        further = [name for name in self.table.column_names if name.startswith(FIELD_PREFIX)]
        names = [name.removeprefix(FIELD_PREFIX) for name in further]
        for batch in self.loaded():
            columns = [
                batch.files(),
                *batch.table.select(["id", "text", "place", *further]).columns,
            ]
            has_sizes = TEXT_SIZES in batch.table.column_names
            columns.insert(0, batch.table[TEXT_SIZES] if has_sizes else pa.nulls(len(batch)))
            for sizes, file, identifier, text, place, *values in zip(
                *(each.to_pylist() for each in columns), strict=True
            ):
                document = StoredDocument(identifier, text)
                document.file, document.place = file, place
                if sizes:
                    document.text_sizes = sizes
                if names:
                    document.fields = dict(zip(names, values, strict=True))
                yield document

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (Rows(self.table), self.origin)


def _unpack(rows: Rows, origin: Origin | None) -> DocumentBatch:
    return DocumentBatch(rows.table, origin)
