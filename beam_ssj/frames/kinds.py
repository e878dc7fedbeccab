"""The kinds of table that a notebook has. None of their libraries is imported before it is met."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.fields.access import value_or_none, with_value
from beam_ssj.io.formats.parquet_types import without_views
from beam_ssj.native.arrays import Array, filtered

# A column stays a list of Python values where Arrow has no one type for it.
Column: TypeAlias = pa.Array | pa.ChunkedArray | list[Any]


class Frame:
    """Reads one kind of table, and makes results of that kind."""

    names: list[Any]
    is_series = False  # A series or a plain list has one column, and its rows are those values.

    def __len__(self) -> int:
        raise NotImplementedError

    def column(self, at: int) -> Column:
        raise NotImplementedError

    def index(self) -> Column | None:
        """Gives the rows' labels, where the library has such a thing."""
        return None

    def index_levels(self) -> dict[Any, Column]:
        """Gives the named parts of those labels, which can be used as columns."""
        return {}

    def rows(self) -> Iterable[Any]:
        """Gives each row as a user's function gets it."""
        columns = [as_list(self.column(at)) for at in range(len(self.names))]
        if self.is_series:
            return columns[0]
        return (dict(zip(self.names, row, strict=True)) for row in zip(*columns, strict=True))

    def take(self, rows: Array) -> Any:
        """Gives the user's own table with only these rows, which ascend."""
        raise NotImplementedError

    def edited(self, at: int, cells: Mapping[int, Any]) -> "Frame":
        """Makes a copy in which some rows of one column have new values."""
        raise NotImplementedError

    def extended(self, columns: Mapping[str, Column]) -> Any:
        """Gives the user's own table with these columns after its own."""
        raise NotImplementedError

    def like(self, columns: Mapping[str, Column]) -> Any:
        """Makes a new table of the user's kind. For a list, that is an Arrow table."""
        return pa.table({name: _as_arrow(column) for name, column in columns.items()})


def frame_of(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(data).__mro__}
    if classes & {("pandas", "DataFrame"), ("pandas", "Series")}:
        return _Pandas(data)
    if ("datasets", "Dataset") in classes:
        return _Dataset(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.Array | pa.ChunkedArray):
        return _Arrow(data)
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.DataFrame | nw.LazyFrame | nw.Series):
        return _Narwhals(wrapped)
    if hasattr(data, "__arrow_c_stream__"):
        return _Arrow(pa.table(data))
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            "give a list of strings or dicts, or a table of pandas, Polars, Arrow, DuckDB or "
            f"Hugging Face, not a {type(data).__name__}"
        )
    return _List(list(data))


def as_list(column: Column) -> list[Any]:
    return column if isinstance(column, list) else list(column.to_pylist())


def _as_arrow(column: Column) -> pa.Array | pa.ChunkedArray:
    if not isinstance(column, list):
        return column
    try:
        return pa.array(column)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in column])


def _with_cells(column: Column, cells: Mapping[int, Any]) -> list[Any]:
    return [cells.get(row, value) for row, value in enumerate(as_list(column))]


def _field_names(row: Any) -> Iterable[Any]:
    if dataclasses.is_dataclass(row):
        return [field.name for field in dataclasses.fields(row)]
    return row if isinstance(row, Mapping) else getattr(row, "_fields", ())


class _List(Frame):
    """Holds texts, or rows with named fields: dicts, named tuples or dataclasses."""

    def __init__(self, rows: list[Any]) -> None:
        self._rows = rows
        named = (row for row in rows if type(row) is not str)
        self.names = list(dict.fromkeys(name for row in named for name in _field_names(row)))
        if not self.names:
            self.names, self.is_series = ["text"], True
        elif others := [row for row in rows if isinstance(row, str)]:
            raise InputError(f"the list has rows with fields, but also the text {others[0]!r:.80}")

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, at: int) -> Column:
        if self.is_series:
            return self._rows
        return [value_or_none(row, self.names[at]) for row in self._rows]

    def rows(self) -> Iterable[Any]:
        return self._rows

    def take(self, rows: Array) -> Any:
        return [self._rows[row] for row in rows.tolist()]

    def edited(self, at: int, cells: Mapping[int, Any]) -> Frame:
        if not self.is_series:
            name = self.names[at]
            cells = {row: with_value(self._rows[row], name, cell) for row, cell in cells.items()}
        return _List(_with_cells(self._rows, cells))

    def extended(self, columns: Mapping[str, Column]) -> Any:
        added = zip(*map(as_list, columns.values()), strict=True)
        return [
            {name: value_or_none(row, name) for name in _field_names(row)}
            | dict(zip(columns, values, strict=True))
            for row, values in zip(self._rows, added, strict=True)
        ]


class _Pandas(Frame):
    """Needs a class of its own for the index, for repeated names and for columns of objects."""

    def __init__(self, data: Any) -> None:
        self._data, self.is_series = data, data.ndim == 1
        self._frame = data.to_frame(_series_name(data)) if self.is_series else data
        self.names = list(self._frame.columns)

    def __len__(self) -> int:
        return len(self._data)

    def column(self, at: int) -> Column:
        return _of_pandas(self._frame.iloc[:, at])

    def index(self) -> Column:
        return _of_pandas(self._data.index.to_flat_index())

    def index_levels(self) -> dict[Any, Column]:
        index = self._data.index
        named = ((at, name) for at, name in enumerate(index.names) if name is not None)
        return {name: _of_pandas(index.get_level_values(at)) for at, name in named}

    def rows(self) -> Iterable[Any]:
        return super().rows() if self.is_series else iter(self._data.to_dict("records"))

    def take(self, rows: Array) -> Any:
        return self._data.take(rows)

    def edited(self, at: int, cells: Mapping[int, Any]) -> Frame:
        old = self._frame.iloc[:, at]
        dtype = "category" if old.dtype == "category" else old.dtype  # with the new categories
        new = type(old)(_with_cells(old.tolist(), cells), old.index, dtype)
        if self.is_series:
            return _Pandas(new.rename(self._data.name))
        frame = self._frame.copy(deep=False)
        frame.isetitem(at, new.array)
        return _Pandas(frame)

    def extended(self, columns: Mapping[str, Column]) -> Any:
        return self._frame.assign(**{name: new.array for name, new in self.like(columns).items()})

    def like(self, columns: Mapping[str, Column]) -> Any:
        import pandas as pd

        return pd.DataFrame(
            {
                name: pd.Series(each, dtype=object) if isinstance(each, list) else each.to_pandas()
                for name, each in columns.items()
            }
        )


def _series_name(series: Any) -> Any:
    return "text" if series.name is None else series.name


def _of_pandas(values: Any) -> Column:
    """Leaves objects as they are, since Arrow would guess one type for all or fail."""
    if values.dtype != object:
        with contextlib.suppress(pa.ArrowException, TypeError, UnicodeError):
            converted = pa.array(values, from_pandas=True)
            if not isinstance(converted.type, pa.BaseExtensionType):  # periods and intervals
                return converted
    return list(np.where(values.isna(), None, values.to_numpy(object)))


class _Arrow(Frame):
    """Is also the base of the kinds that are read and made through Arrow."""

    def __init__(self, data: Any) -> None:
        self._data, self.is_series = data, isinstance(data, pa.Array | pa.ChunkedArray)
        self.names = self._table.column_names

    @functools.cached_property
    def _table(self) -> pa.Table:
        table = pa.table({"text": self._data} if self.is_series else self._data)
        plain = without_views(table.schema)
        return table if plain == table.schema else table.cast(plain)

    def __len__(self) -> int:
        return len(self._data)

    def column(self, at: int) -> Column:
        return self._table.column(at)

    def take(self, rows: Array) -> Any:
        is_kept = np.bincount(rows, minlength=len(self)) > 0
        kept = filtered(self._table, is_kept)
        if self.is_series:
            column = kept.column(0).cast(self._data.type)
            return column.combine_chunks() if isinstance(self._data, pa.Array) else column
        if kept.schema != self._data.schema:
            kept = kept.cast(self._data.schema)
        if isinstance(self._data, pa.Table):
            return kept
        return pa.record_batch([each.combine_chunks() for each in kept.columns], schema=kept.schema)

    def edited(self, at: int, cells: Mapping[int, Any]) -> Frame:
        field = self._table.field(at)
        column = pa.array(_with_cells(self.column(at), cells), field.type)
        return self._remade(self._table.set_column(at, field.with_type(column.type), column))

    def _remade(self, table: pa.Table) -> Frame:
        return _Arrow(table.column(0) if self.is_series else table)

    def extended(self, columns: Mapping[str, Column]) -> Any:
        table = self._table
        for name, column in columns.items():
            table = table.append_column(name, _as_arrow(column))
        return self._from_arrow(table)

    def like(self, columns: Mapping[str, Column]) -> Any:
        return self._from_arrow(super().like(columns))

    def _from_arrow(self, table: pa.Table) -> Any:
        return table


class _Dataset(_Arrow):
    """Reads a Hugging Face data set a column at a time, since the others may be large."""

    def __init__(self, data: Any) -> None:
        self._data, self.names = data, data.column_names

    @functools.cached_property
    def _table(self) -> pa.Table:
        return self._data.with_format("arrow")[:]

    def column(self, at: int) -> Column:
        return self._data.select_columns(self.names[at]).with_format("arrow")[:].column(0)

    def rows(self) -> Iterable[Any]:
        return iter(self._data)

    def take(self, rows: Array) -> Any:
        return self._data.select(rows)

    def _remade(self, table: pa.Table) -> Frame:
        return _Dataset(type(self._data)(table, self._data.info.copy(), self._data.split))

    def extended(self, columns: Mapping[str, Column]) -> Any:
        data = self._data
        for name, column in columns.items():
            data = data.add_column(name, _as_arrow(column))
        return data

    def _from_arrow(self, table: pa.Table) -> Any:
        return type(self._data)(table)


class _Narwhals(_Arrow):
    """Holds a table of Polars, DuckDB or another library that Narwhals knows.

    A lazy table is computed once, so that its rows cannot change their order during the call.
    """

    def __init__(self, data: Any, lazy: nw.Implementation | None = None) -> None:
        if isinstance(data, nw.LazyFrame):
            data, lazy = data.collect(), data.implementation
        self._data, self._lazy, self.is_series = data, lazy, isinstance(data, nw.Series)
        self._frame = data.to_frame() if self.is_series else data
        self.names = self._frame.columns

    @functools.cached_property
    def _table(self) -> pa.Table:
        return self._frame.to_arrow()

    def column(self, at: int) -> Column:
        series = self._frame.get_column(self.names[at])
        return list(series.to_list()) if series.dtype == nw.Object else series.to_arrow()

    def take(self, rows: Array) -> Any:
        return self._native(self._data[rows])

    def _remade(self, table: pa.Table) -> Frame:
        frame = nw.from_arrow(table, backend=self._frame.implementation)
        return _Narwhals(frame.get_column(self.names[0]) if self.is_series else frame, self._lazy)

    def _from_arrow(self, table: pa.Table) -> Any:
        return self._native(nw.from_arrow(table, backend=self._frame.implementation))

    def _native(self, data: Any) -> Any:
        return (data.lazy(self._lazy) if self._lazy else data).to_native()
