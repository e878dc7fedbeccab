"""Finds a document format by its name or by a file's extension."""

import functools
import pkgutil

from beam_ssj.io.formats.base import Format, ReadOptions
from beam_ssj.io.storage.files import File, extension_of

# Loaded on first use, since some bring libraries that are slow to import.
FORMATS = {
    "lines": "io.formats.plain:LinesFormat",
    "keyed": "io.formats.plain:KeyedFormat",
    "csv": "io.formats.delimited:CsvFormat",
    "tsv": "io.formats.delimited:TsvFormat",
    "jsonl": "io.formats.json_lines:JsonLinesFormat",
    "parquet": "io.formats.parquet:ParquetFormat",
    "arrow": "io.formats.arrow_ipc:ArrowFormat",
    "xlsx": "io.formats.workbooks:WorkbookFormat",
    "files": "io.formats.plain:FilesFormat",
    "wet": "web.formats.archives:WetFormat",
    "warc": "web.formats.archives:WarcFormat",
    "wiki": "revisions.formats.wiki:WikiFormat",
}
_BY_EXTENSION = {
    ".csv": "csv",
    ".psv": "csv",
    ".tsv": "tsv",
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "xlsx"),
    ".wet": "wet",
    ".warc": "warc",
    ".arc": "warc",
    ".wat": "warc",  # whose reader explains that these hold no text
    ".wacz": "warc",
    ".xml": "wiki",
}


def format_name(path: str, options: ReadOptions) -> str:
    return options.format or _BY_EXTENSION.get(extension_of(path), "lines")


@functools.cache
def format_named(name: str) -> type[Format]:
    found: type[Format] = pkgutil.resolve_name(f"beam_ssj.{FORMATS[name]}")
    return found


def format_of(file: File, options: ReadOptions) -> Format:
    return format_named(format_name(file.path, options))(file, options)
