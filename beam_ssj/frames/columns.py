"""Reads a table's fields as text, with the code that reads them from files.

A column of Arrow is read as Parquet is, and a column of Python values as JSON is.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.fields.access import field_steps, find_field
from beam_ssj.fields.field_text import ABSENT, LISTS, field_text, reach
from beam_ssj.fields.marked_text import changed_value
from beam_ssj.frames.kinds import Column, Frame, as_list
from beam_ssj.io.formats.cells import cell_text, clean_cells
from beam_ssj.io.formats.columns import is_row_numbers
from beam_ssj.io.formats.parquet_fields import offered_names, path_to, readable_paths, text_at
from beam_ssj.native.arrays import single_chunk

BadRows = dict[int, str]  # why a row cannot be read, by its position


class Field(NamedTuple):
    """A column, or something inside the cells of one."""

    name: str
    column: Column
    path: Sequence[str] = ()  # into a cell
    at: int | None = None  # the column's position, if it is one of the table's own

    def texts(self, bad: BadRows, marks_lists: bool = True) -> pa.Array:
        if isinstance(self.column, list):
            return self._of_values(bad, marks_lists)
        chunks = getattr(self.column, "chunks", [self.column])
        try:
            parts = [text_at(chunk, self.path, marks_lists) for chunk in chunks]
        except (pa.ArrowNotImplementedError, ValueError):
            inner = ", ".join(offered_names([pa.field(self.name, self.column.type)]))
            held = f"{self.column.type!s:.200}, not text; it has {inner:.200}"
            raise InputError(f"the column {self.name!r} holds {held}") from None
        texts = single_chunk(pa.chunked_array(parts, pa.large_string()))
        try:
            texts.validate(full=True)
        except pa.ArrowInvalid:  # Some bytes are no UTF-8, and this finds their rows.
            return Field(self.name, texts.view(pa.large_binary()).to_pylist()).texts(bad)
        return clean_cells(texts) if pa.types.is_floating(self.column.type) else texts

    def _of_values(self, bad: BadRows, marks_lists: bool) -> pa.Array:
        if not self.path:
            with contextlib.suppress(pa.ArrowException, UnicodeError):
                return pa.array(self.column, pa.large_string(), from_pandas=True)
        texts: list[bytes | None] = []
        for row, cell in enumerate(self.column):
            try:
                value = reach(cell, self.path[0]) if self.path else cell
                texts.append(_value_text(value, self.name, marks_lists).encode())
            except ValueError as error:
                bad.setdefault(row, str(error))
                texts.append(None)
        return pa.array(texts, pa.large_binary()).view(pa.large_string())


def _value_text(value: Any, name: str, marks_lists: bool) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if marks_lists and isinstance(value, (Mapping, *LISTS)):
        return field_text(value, name)
    return "" if value is ABSENT else cell_text(value)


def field_named(frame: Frame, wanted: Any) -> Field:
    """Finds a column, a dotted path into one, or a level of the index. A function makes one."""
    if callable(wanted):
        return Field(getattr(wanted, "__name__", "function"), list(map(wanted, frame.rows())))
    if (found := _find(frame, str(wanted))) is not None:
        return found
    names = list(map(str, frame.names))
    problem = "no column" if find_field(names, str(wanted)) is None else "more than one column"
    raise InputError(f"{problem} {wanted!r}; the columns are {', '.join(names):.200}")


def _find(frame: Frame, name: str) -> Field | None:
    if not len(frame) and frame.is_series:  # An empty list does not show what its rows would have.
        return Field(name, [], at=0)
    steps = list(field_steps(list(map(str, frame.names)), name))
    for at, rest in [*steps, (0, name)] if frame.is_series else steps:
        column = frame.column(at)
        if rest is None:
            return Field(name, column, at=at)
        if isinstance(column, list):
            if any(cell is not None and reach(cell, rest) is not ABSENT for cell in column):
                return Field(name, column, [rest], at)
        elif path := path_to([pa.field("cell", column.type)], f"cell.{rest}"):
            return Field(name, column, path[1:], at)
    levels = {str(level): column for level, column in frame.index_levels().items()}
    return Field(name, levels[name]) if name in levels else None


def fields_named(frame: Frame, wanted: Any) -> list[Field]:
    """Takes what `field_named` does, a list of such, or names with commas between."""
    if isinstance(wanted, str) and "," in wanted and _find(frame, wanted) is None:
        wanted = wanted.split(",")
    is_several = isinstance(wanted, list | tuple) and wanted not in frame.names
    if is_several and not wanted:
        raise InputError("name at least one column")
    return [field_named(frame, each) for each in (wanted if is_several else [wanted])]


def every_field(frame: Frame, identifier: Field | None) -> Iterator[Field]:
    """Gives all that can be read as text, however deep, but the id and saved row numbers."""
    for at, name in enumerate(map(str, frame.names)):
        if is_row_numbers(name, at) and not frame.is_series:
            continue
        column = frame.column(at)
        if isinstance(column, list) and any(isinstance(cell, Mapping) for cell in column):
            with contextlib.suppress(pa.ArrowException, UnicodeError, OverflowError):
                column = pa.array(column, from_pandas=True)  # which shows the inner fields
        kind = pa.string() if isinstance(column, list) else column.type
        for path in readable_paths([pa.field("cell", kind)]):
            if not (identifier and (identifier.at, list(identifier.path)) == (at, path[1:])):
                yield Field(".".join([name, *path[1:]]), column, path[1:], at)


def changed_cells(field: Field, texts: Mapping[int, str]) -> dict[int, Any]:
    """Gives the cells of some rows with new texts at the end of the field's path."""
    cells, dotted = as_list(field.column), ".".join(field.path) or None
    try:
        return {row: _changed(cells[row], dotted, text) for row, text in texts.items()}
    except ValueError as error:
        raise InputError(f"the field {field.name!r} {error}, so it cannot be changed") from None


def _changed(cell: Any, dotted: str | None, text: str) -> Any:
    if dotted is None:
        return changed_value(cell, text)
    keys = list(cell) if isinstance(cell, Mapping) else []
    for at, rest in field_steps(list(map(str, keys)), dotted):
        return {**cell, keys[at]: _changed(cell[keys[at]], rest, text)}
    raise ValueError("is neither one text nor a list of texts")
