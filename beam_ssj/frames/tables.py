"""The kinds of table that a notebook has. None of their libraries is imported before it is met."""

import importlib
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import best_first
from beam_ssj.errors import InputError, repeated_id
from beam_ssj.fields.access import FIELD_PREFIX, Field
from beam_ssj.ids import id_ranks
from beam_ssj.io.formats.cells import clean_cells
from beam_ssj.native.arrays import Array, filtered, flags

Columns = str | Sequence[str] | Callable[[Any], Any]

_KINDS = {
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
    ("datasets", "Dataset"),
}


class Table:
    """`documents` has the columns id, text and place. An id is the rank of the user's own."""

    def __init__(
        self, data: Any, text: Columns | None, identifier: Field | None, cleans_cells: bool = False
    ) -> None:
        self._kind, self._cleans_cells = _kind_of(data), cleans_cells
        self._data: Any = list(data) if self._kind == "list" else data
        places = np.arange(len(self._data))
        self._own_ids = pa.array(places) if identifier is None else self._column(identifier)
        self._row_of_rank = places if identifier is None else _in_id_order(self._own_ids)
        ranks = pa.array(np.argsort(self._row_of_rank)).cast(pa.large_string())
        self.documents = pa.table(
            {"id": ranks, "text": self._texts(text), "record_position": places}
        )

    @classmethod
    def of_records(cls, data: Any, text: Columns | None, identifier: Field | None) -> "Table":
        """With the defaults of matching: any column "id", and all the others as the text."""
        names = _column_names(data, _kind_of(data))
        identifier = identifier or next((name for name in names if str(name).lower() == "id"), None)
        text = text or [name for name in names if name != identifier] or None
        return cls(data, text, identifier, cleans_cells=True)

    def rows(self) -> Iterable[Any]:
        if self._kind == "pandas":
            return iter(self._data.to_dict("records"))
        if self._kind == "polars":
            return iter(self._data.iter_rows(named=True))
        return iter(self._data.to_pylist() if self._kind == "pyarrow" else self._data)

    def _column(self, field: Field) -> pa.Array | pa.ChunkedArray:
        if callable(field):
            return pa.array(map(field, self.rows()))
        if self._kind == "list":
            raise InputError(f"a list of strings has no column {field!r}")
        names = _column_names(self._data, self._kind)
        if field not in names:
            raise InputError(
                f"no column {field!r}; the columns are {', '.join(map(str, names)):.200}"
            )
        if self._kind == "datasets":
            return self._data.select_columns(field).with_format("arrow")[:][field]
        column = self._data[field]
        if self._kind == "pandas":
            return pa.array(column, from_pandas=True)
        return column.to_arrow() if self._kind == "polars" else column

    def _texts(self, text: Columns | None) -> pa.Array | pa.ChunkedArray:
        try:
            if self._kind == "list" and text is None:
                columns = [pa.array(self._data, pa.large_string(), from_pandas=True)]
            else:
                fields = (
                    [text or "text"]
                    if text is None or isinstance(text, str) or callable(text)
                    else text
                )
                columns = list(map(self._column, fields))
            texts = [column.cast(pa.large_string()).fill_null("") for column in columns]
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"the texts must be strings: {error}") from None
        if self._cleans_cells:
            texts = list(map(clean_cells, texts))
        return (
            texts[0]
            if len(texts) == 1
            else pc.binary_join_element_wise(*texts, pa.scalar(" ", pa.large_string()))
        )

    def carry(self, *names: str) -> None:
        """Add these columns as further fields."""
        for name in names:
            if FIELD_PREFIX + name not in self.documents.column_names:
                self._add(name, self._column(name))

    def ranked_by(self, key: Callable[[Any], Any]) -> str:
        """A rule of `keep` that prefers what this function does."""
        name = f"rank {self.documents.num_columns}"
        self._add(name, pa.array(best_first(list(map(key, self.rows())), largest=True)))
        return f"min:{name}"

    def _add(self, name: str, values: pa.Array | pa.ChunkedArray) -> None:
        self.documents = self.documents.append_column(
            FIELD_PREFIX + name, values.cast(pa.large_string())
        )

    def name_for_index(self, has_ids: bool) -> None:
        """Replaces the ranks by the user's own ids, or else by ids that no index can hold."""
        ids = self._own_ids.cast(pa.large_string())
        if not has_ids:
            ids = pc.utf8_replace_slice(ids, 0, 0, f"{secrets.token_hex(6)} ")
        self.documents = self.documents.set_column(0, "id", ids)

    def _rows_of(self, ids: pa.ChunkedArray) -> Array:
        return np.asarray(self._row_of_rank[ids.cast(pa.int64()).to_numpy()])

    def with_own_ids(self, result: pa.Table, *names: str) -> pa.Table:
        for name in names:
            own = self._own_ids.take(self._rows_of(result[name]))
            result = result.set_column(result.column_names.index(name), name, own)
        return result

    def like(self, result: pa.Table) -> Any:
        """As a table of the user's kind."""
        if self._kind in ("list", "pyarrow"):
            return result
        if self._kind == "pandas":
            return result.to_pandas()
        library = importlib.import_module(self._kind)
        return library.from_arrow(result) if self._kind == "polars" else library.Dataset(result)

    def only(self, ids: pa.ChunkedArray) -> Any:
        """The user's own table with these rows."""
        rows = np.flatnonzero(flags(pc.is_in(self.documents["id"], ids)))
        if self._kind == "list":
            return [self._data[row] for row in rows.tolist()]
        if self._kind == "polars":
            return self._data[rows]
        if self._kind == "datasets":
            return self._data.select(rows)
        if self._kind == "pandas":
            return self._data.take(rows)
        is_kept = np.bincount(rows, minlength=len(self._data)) > 0
        is_table = isinstance(self._data, pa.Table)
        return filtered(self._data, is_kept) if is_table else self._data.filter(is_kept)


def _column_names(data: Any, kind: str) -> list[str]:
    if kind == "list":
        return []
    return list(data.columns if kind in ("pandas", "polars") else data.column_names)


def _kind_of(data: Any) -> str:
    for each in type(data).__mro__:
        library = each.__module__.partition(".")[0]
        if (library, each.__name__) in _KINDS:
            return library
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            "give a list of strings, or a table of pandas, Polars, Arrow or Hugging Face, "
            f"not a {type(data).__name__}"
        )
    return "list"


def _in_id_order(ids: pa.Array | pa.ChunkedArray) -> Array:
    if ids.null_count:
        raise InputError("an id is null")
    ranks = id_ranks(ids.cast(pa.large_string()))
    order = np.argsort(ranks)
    if len(repeated := order[1:][np.diff(ranks[order]) == 0]):
        raise repeated_id(ids[int(repeated[0])].as_py())
    return order
