"""Writes tables in the output formats."""

from collections.abc import Callable, Iterable
from typing import IO, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import text_scalar
from beam_ssj.io.formats.row_groups import row_groups
from beam_ssj.native.arrays import single_chunk, string_buffers

# Ids come out as they went in, and sort with whole numbers first.
ID_COLUMNS = frozenset(
    {"id", "left", "right", "cluster", "kept_id", "page_id", "revision_id"}
    | {"duplicate_of", "first_id", "item_id", "entity"}
)

# Text that a spreadsheet would run. Leading apostrophes count, so that the guard can be undone.
_FORMULA = r"('*[=+\-@\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?$"  # it runs nothing, and programs must read it
# An id such as -5, +4930123 or @name can call nothing, and other programs must recognise it.
_FORMULA_IN_ID = r"('*(?:[=\t\r]|[+\-@].*[^\pL\pM\pN_.@\-]))"


Write = Callable[[IO[bytes], pa.Schema, Iterable[pa.Table]], None]


class TableFormat(NamedTuple):
    extension: str
    write: Write
    append: Write | None = None  # writes further rows, if the format lets them simply follow


def _write_joined(stream: IO[bytes], columns: list[pa.Array], delimiter: str) -> None:
    rows = pc.binary_join_element_wise(*columns, text_scalar(delimiter))
    ended = pc.binary_join_element_wise(rows, text_scalar(""), text_scalar("\n"))
    content, offsets = string_buffers(single_chunk(ended))
    stream.write(content[offsets[0] : offsets[-1]].data)


def _as_text(column: pa.Array, quote_items: bool = False) -> pa.Array:
    if pa.types.is_large_list(column.type):
        items = _as_text(column.values)
        items = _quoted(items, ",") if quote_items else items
        lists = pa.LargeListArray.from_arrays(column.offsets, items)
        column = pc.binary_join(lists, text_scalar(","))
    return column.cast(pa.large_string()).fill_null("")


def cells_of(column: pa.Array, name: str, delimiter: str) -> pa.Array:
    try:
        cells = _as_text(column, quote_items=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"the column {name!r} is not text; write .jsonl or .parquet") from None
    if pa.types.is_primitive(column.type):
        return cells
    if delimiter == ",":
        guarded = pc.replace_substring_regex(cells, f"^{_formula_in(name)}", r"'\1")
        cells = pc.if_else(pc.match_substring_regex(cells, _NEGATIVE_NUMBER), cells, guarded)
    return _quoted(cells, delimiter)


def _quoted(cells: pa.Array, delimiter: str) -> pa.Array:
    content = string_buffers(cells)[0].tobytes()
    if not any(special in content for special in f'"\r\n{delimiter}'.encode()):
        return cells
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{delimiter}]')
    nothing, doubled = text_scalar(""), pc.replace_substring(cells, '"', '""')
    quoted = pc.binary_join_element_wise(nothing, doubled, nothing, text_scalar('"'))
    return pc.if_else(needs_quotes, quoted, cells)


def _formula_in(column_name: str) -> str:
    return _FORMULA_IN_ID if column_name in ID_COLUMNS else _FORMULA


def unguarded(cells: pa.Array, column_name: str = "") -> pa.Array:
    """Takes off the apostrophe that we write before a CSV cell that looks like a formula."""
    return pc.replace_substring_regex(cells, f"^'{_formula_in(column_name)}", r"\1")


def _delimited(extension: str, delimiter: str) -> TableFormat:
    def write(stream: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        header = cells_of(pa.array(schema.names, pa.large_string()), "", delimiter)
        stream.write(f"{delimiter.join(header.to_pylist())}\n".encode())
        append(stream, schema, tables)

    def append(stream: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        for table in tables:
            columns = [
                cells_of(single_chunk(table[name]), name, delimiter) for name in schema.names
            ]
            _write_joined(stream, columns, delimiter)

    return TableFormat(extension, write, append)


def _write_json_lines(stream: IO[bytes], _schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    encoder = msgspec.json.Encoder()
    for table in tables:
        for batch in table.to_batches(1 << 14):
            stream.write(encoder.encode_lines(batch.to_pylist()))


def parquet_format(store_schema: bool) -> TableFormat:
    """With `store_schema`, a reader gets back exactly these Arrow types."""

    def write(stream: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        with pq.ParquetWriter(stream, schema, compression="zstd", store_schema=store_schema) as out:
            for table in row_groups(tables):
                out.write_table(table)

    return TableFormat(".parquet", write)


def lines_format(
    extension: str, line_parts: Callable[[pa.Table], list[pa.Array]], separator: str
) -> TableFormat:
    """Makes a format with a line for each row, no header and no quoting."""
    # A line that is cut at its first ":" or "," can hold more of them, but tabs make columns.
    breaks = "[\t\r\n]" if separator == "\t" else "[\r\n]"

    def write(stream: IO[bytes], _schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        for table in tables:
            parts = [_as_text(single_chunk(part)) for part in line_parts(table)]
            for part in parts:
                if len(broken := part.filter(pc.match_substring_regex(part, breaks))):
                    raise InputError(
                        f"{broken[0].as_py()!r:.80} holds a tab or a line end, "
                        "which an output of plain lines cannot quote"
                    )
            _write_joined(stream, parts, separator)

    return TableFormat(extension, write, write)


TABLE_FORMATS = {
    "tsv": _delimited(".tsv", "\t"),
    "csv": _delimited(".csv", ","),
    "jsonl": TableFormat(".jsonl", _write_json_lines, _write_json_lines),
    "parquet": parquet_format(store_schema=False),
}


def _write_page(stream: IO[bytes], _schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    for table in tables:
        stream.write("".join(table[0].to_pylist()).encode())


PAGE_FORMAT = TableFormat(".html", _write_page)
