"""Finds a table's header and separator among its opening rows."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from beam_ssj.fields.access import find_field

COMMON_DELIMITERS = ",;\t|"
_MOST_LINES = 200
_EXCEL_SEPARATOR = re.compile(r'"?sep=([^"\w\r\n])"?[,;\t]*\s*', re.IGNORECASE | re.ASCII)

_Ways = dict[str, list[str]]  # a row's cells under each separator


class Layout(NamedTuple):
    delimiter: str
    above: Sequence[str] = ()  # the lines before the header, with their line ends

    @property
    def titles(self) -> list[str]:
        lines = (line for line in self.above if not _EXCEL_SEPARATOR.fullmatch(line))
        return [title for line in lines if (title := line.strip(f"{self.delimiter} \t\r\n"))]

    @property
    def separator_line(self) -> str:
        return next(filter(_EXCEL_SEPARATOR.fullmatch, self.above), "")


def names_in(lines: Sequence[str], delimiter: str) -> list[str]:
    """Gives the cells of the row that these lines begin with."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "), [])
    except csv.Error:
        return []


def find_layout(opening: bytes, needed: Sequence[str], given: str | None, usual: str) -> Layout:
    """Takes the first row that holds the needed columns as the header, or else the very first."""
    lines, stated = _opening_lines(opening)
    plain = Layout(given or usual)
    if stated:
        given = given or stated
        plain = Layout(given, lines[:1])
    marks = given or usual + COMMON_DELIMITERS.replace(usual, "")
    above: list[_Ways] = []  # those that are not blank
    for number in range(len(plain.above), len(lines)):
        row = {mark: names_in(lines[number:], mark) for mark in marks}
        if fits := [mark for mark in marks if _holds(row[mark], needed or ["id"])]:
            mark = fits[0]
            if mark == plain.delimiter and not above:
                return plain
            is_ambiguous = any(row[other] != row[mark] for other in fits)
            if is_ambiguous or any(_is_header(each[mark], row[mark], needed) for each in above):
                break
            return Layout(mark, lines[:number])
        if _filled(row[plain.delimiter]):
            above.append(row)
    splitting = [mark for mark in marks if above and not needed and len(above[0][mark]) > 1]
    return plain._replace(delimiter=splitting[0]) if len(splitting) == 1 else plain


def find_pair_layout(opening: bytes, given: str) -> Layout:
    """Finds the separator that cuts the most rows in two. If none does, it is a space."""
    lines, stated = _opening_lines(opening)
    if stated:
        return Layout(stated, lines[:1])
    marks = given + "\t" + COMMON_DELIMITERS
    quoted_id = re.compile(rf'(^|[{re.escape(marks)} ])"(?:[^"]|"")*"', re.MULTILINE)
    rows = quoted_id.sub(r"\1id", "".join(lines)).splitlines()

    def fit(mark: str) -> tuple[int, int]:
        widths = [_filled(row.split(mark)) for row in rows]
        return widths.count(2), sum(width > 1 for width in widths)

    mark = max(marks, key=fit)
    return Layout(mark if fit(mark)[1] else " ")


def _opening_lines(opening: bytes) -> tuple[list[str], str | None]:
    """Gives the first lines, and the separator that Excel's `sep=` names in the first of them."""
    lines = [line.decode(errors="replace") for line in opening.splitlines(True)[:_MOST_LINES]]
    stated = _EXCEL_SEPARATOR.fullmatch(lines[0]) if lines else None
    return lines, stated[1] if stated and stated[1].isascii() else None


def _is_header(earlier: list[str], row: list[str], needed: Sequence[str]) -> bool:
    """Tells whether `earlier` is the real header, and `row` only data that spells a column."""
    if not needed:
        return _filled(earlier) >= _filled(row)
    return len(earlier) == len(row) and _holds(earlier, ["id"]) and not _holds(row, ["id"])


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _holds(row: list[str], names: Sequence[str]) -> bool:
    return all(find_field(row, name) is not None for name in names)
