"""Reads one sheet of an Excel workbook as a table."""

import functools
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from beam_ssj.fields.access import find_field
from beam_ssj.io.formats.base import no_such_column
from beam_ssj.io.formats.cells import cell_text
from beam_ssj.io.formats.columnar import Block, ColumnarFormat
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.headers import find_layout
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.storage.files import DamagedFile, open_file
from beam_ssj.steps.warnings import WarningLine

_OPENING_ROWS = 200  # among which the header is looked for
_BLOCK_ROWS = 1 << 14
_MOST_TITLES = 3  # that the summary quotes


class _Sheet(NamedTuple):
    name: str
    titles: list[str]  # the rows above the header
    header: list[str]
    rows: list[list[Any]]  # without the blank ones
    numbers: list[int]  # of those rows, as a spreadsheet shows them


class WorkbookFormat(ColumnarFormat):
    """Takes the first visible sheet that has the wanted columns, under any titles."""

    @functools.cached_property
    def _needed(self) -> list[str]:
        names = *self.text_fields, self.options.id_field
        return [name for name in names if name and name != EVERY_FIELD]

    @functools.cached_property
    def _sheets(self) -> list[_Sheet]:
        """Lists the sheets that are not empty, with the one to read first."""
        with open_file(self.file) as stream:
            content = io.BytesIO(stream.read())
        try:
            with calamine.load_workbook(content) as workbook:
                cells = {
                    each.name: _cells(workbook, each.name)
                    for each in workbook.sheets_metadata
                    if each.visible == calamine.SheetVisibleEnum.Visible
                    and each.typ == calamine.SheetTypeEnum.WorkSheet
                }
        except calamine.CalamineError as error:
            cause = f"truncated, damaged, locked by a password or not a workbook ({error!s:.200})"
            raise DamagedFile(cause) from None
        sheets = filter(None, (_sheet(name, rows, self._needed) for name, rows in cells.items()))
        return sorted(sheets, key=self._lacks)

    def _lacks(self, sheet: _Sheet) -> tuple[bool, bool]:
        """A cover sheet has only a column of notes, or nothing under its first row."""
        lacks_field = any(find_field(sheet.header, name) is None for name in self._needed)
        is_narrow = not self._needed and sum(map(bool, sheet.header)) < 2
        return lacks_field, is_narrow or not sheet.rows

    @functools.cached_property
    def _table(self) -> pa.Table:
        if not self._sheets:
            return pa.table({})
        sheet, seen, columns = self._sheets[0], Counter[str](), dict[str, pa.Array]()
        for name in self._needed:
            if find_field(sheet.header, name) == -1:
                raise no_such_column(self.file, sheet.header, name, self.options)
        for at, name in enumerate(sheet.header):
            column = _typed([row[at] for row in sheet.rows])
            if name or column.null_count < len(column):
                name = name or f"Unnamed: {len(columns)}"  # Both spellings are those of pandas.
                columns[f"{name}.{seen[name]}" if seen[name] else name] = column
                seen[name] += 1
        return pa.table(columns)

    @property
    def schema(self) -> pa.Schema:
        return self._table.schema

    def warnings(self) -> list[WarningLine]:
        try:
            chosen, *others = self._sheets
        except (DamagedFile, ValueError):  # Reading reports the damage, and no sheet is no error.
            return []
        above = f"passed over {len(chosen.titles)} row(s) above a table's header"
        unread = f"{self.file.name}: read the sheet {chosen.name!r}, and left out"
        titles = [WarningLine(above, f"{title!r:.80}") for title in chosen.titles[:_MOST_TITLES]]
        return titles + [WarningLine(unread, repr(sheet.name)) for sheet in others]

    def blocks(self, split: Split) -> Iterator[Block | SkippedRecord]:
        try:
            table = self._table
        except DamagedFile as damage:
            yield SkippedRecord(self.file.name, self.unit, 1, str(damage))
            return
        if not self._sheets:
            return
        paths, numbers = self.paths(table.schema), np.array(self._sheets[0].numbers, np.int64)
        for start in range(0, len(table), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, len(table)))
            yield Block(table.slice(start, len(rows)), rows + 1, paths, numbers[rows])


def _cells(workbook: calamine.CalamineWorkbook, name: str) -> list[list[Any]]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False)


def _sheet(name: str, cells: list[list[Any]], needed: Sequence[str]) -> _Sheet | None:
    """Finds the header as in a TSV file. Gives None for an empty sheet."""
    numbers = [at + 1 for at, row in enumerate(cells) if any(map(_is_filled, row))]
    if not (rows := [cells[number - 1] for number in numbers]):
        return None
    opening = [[" ".join(_text(cell).split()) for cell in row] for row in rows[:_OPENING_ROWS]]
    lines = "".join("\t".join(row).replace('"', "'") + "\n" for row in opening)
    top = len(find_layout(lines.encode(), needed, "\t", "\t").above)
    if not (top or needed):  # No name shows the header, but a title fills only one cell.
        top = next((at for at, row in enumerate(opening) if sum(map(bool, row)) > 1), 0)
    titles = [" ".join(filter(None, row)) for row in opening[:top]]
    return _Sheet(name, titles, opening[top], rows[top + 1 :], numbers[top + 1 :])


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _text(cell: Any) -> str:
    return str(cell).lower() if isinstance(cell, bool) else cell_text(cell)


def _typed(cells: list[Any]) -> pa.Array:
    """Keeps a column of numbers or of truth values so. Any other becomes text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if kinds == {bool}:
        return pa.array(values)
    if kinds and kinds <= {int, float}:
        numbers = pa.array(values, pa.float64())
        try:
            return numbers.cast(pa.int64())  # A workbook stores whole numbers as floats too.
        except pa.ArrowInvalid:
            return numbers
    return pa.array([None if value is None else _text(value) for value in values], pa.string())
