"""Reads stored diffs, in any output format, as `Diff` rows."""

from collections.abc import Callable, Iterator
from typing import Any, get_args, get_type_hints

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Fields, ReadOptions
from beam_ssj.io.formats.names import format_name, format_of
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, unguarded
from beam_ssj.revisions.diffs import FORMAT_VERSION, TEXT
from beam_ssj.revisions.rows import Diff


def _whole_number(cell: str) -> int:
    if abs(number := int(cell)) >> 63:
        raise ValueError(f"{cell:.30} is too large")
    return number


def _converter(hint: Any) -> Callable[[str], Any]:
    """In CSV and TSV null and empty text look alike, so no column depends on the difference."""
    if get_args(hint):  # it is optional
        convert = _converter(get_args(hint)[0])
        return lambda cell: convert(cell) if cell else None
    special: dict[type, Callable[[str], Any]] = {
        int: _whole_number,
        bool: lambda cell: cell.lower() == "true",
    }
    return special.get(hint, hint)


_CONVERTERS = {name: _converter(hint) for name, hint in get_type_hints(Diff).items()}
_NOT_DIFFS = "not the diffs that the job revisions writes"


def read_options(format: str | None) -> ReadOptions:
    return ReadOptions(format, None, Diff._fields, expected=_NOT_DIFFS)


def diffs_in(split: Split, options: ReadOptions) -> Iterator[list[Diff] | SkippedRecord]:
    name = format_name(split.file.path, options)
    if name not in TABLE_FORMATS:
        raise InputError(f"{split.file.name}: {_NOT_DIFFS}")
    for block in format_of(split.file, options).fields(split):
        if isinstance(block, SkippedRecord):
            yield block
            continue
        diffs = _diffs(block, name == "csv")
        yield from sorted(block.records.bad)
        yield diffs


def _diffs(block: Fields, is_csv: bool) -> list[Diff]:
    """Converts a block to rows, and rejects from its records those that cannot be used."""
    columns = []
    for name, column in zip(Diff._fields, block.texts, strict=True):
        if is_csv:
            column = unguarded(column, name)
        columns.append(column.fill_null("").to_pylist())
    diffs, causes = [], {}
    for index, cells in enumerate(map(Diff._make, zip(*columns, strict=True))):
        try:
            row = Diff._make(_CONVERTERS[name](getattr(cells, name)) for name in Diff._fields)
        except ValueError as error:
            causes[index] = f"revision {cells.revision_id} is damaged ({error})"
            continue
        if row.format_version > FORMAT_VERSION:
            raise InputError(
                f"{block.records.file.name}: revision {row.revision_id} is in diff format "
                f"{row.format_version}, and this release reads up to {FORMAT_VERSION}"
            )
        diffs.append(row._replace(text="") if row.kind == TEXT and row.text is None else row)
    block.records.reject(list(causes), list(causes.values()))
    return diffs
