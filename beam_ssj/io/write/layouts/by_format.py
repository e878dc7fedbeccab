"""Says which layout each format has."""

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.storage.files import File
from beam_ssj.io.write.layouts.archives import Archive, Wet
from beam_ssj.io.write.layouts.base import Layout
from beam_ssj.io.write.layouts.columnar import Converted, Parquet, Workbook
from beam_ssj.io.write.layouts.text import Json, Lines, Paths, Table

_LAYOUTS: dict[str, type[Layout]] = {
    "lines": Lines,
    "keyed": Lines,
    "csv": Table,
    "tsv": Table,
    "jsonl": Json,
    "parquet": Parquet,
    "arrow": Converted,
    "xlsx": Workbook,
    "files": Paths,
    "wet": Wet,
    "warc": Archive,
}


def layout_class(file: File, options: ReadOptions) -> type[Layout]:
    return _LAYOUTS.get(format_name(file.path, options), Layout)
