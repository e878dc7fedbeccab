"""Reading documents by the pipeline's own steps, but without a runner."""

import io
from collections import defaultdict

import pyarrow as pa

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.records import POSITION_BITS
from beam_ssj.io.read import splitting
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write.write_back import Changes, Selection, WriteBack


def source_splits(path, split_size=1 << 20, **options):
    options, by_file = ReadOptions(**options), defaultdict(list)
    for _, splits in splitting._ranges(b"", [Location.of(path)], options, split_size):
        for number, found in splitting._scan(splits, options):
            by_file[number].append(found)
    tasks = (splits for ranges in by_file.values() for _, splits in splitting._number(ranges))
    return [SourceSplit(splits, options) for splits in tasks]


def rows_of(source_splits):
    """(id, text, position) rows, and the bad records."""
    rows, bad = [], []
    for documents in (each for source_split in source_splits for each in source_split.read()):
        for row in documents.table.to_pylist():
            rows.append((row["id"], row["text"], row["record_position"] % (1 << POSITION_BITS)))
        bad += map(str, documents.bad)
    return rows, bad


def read(folder, name, content, split_size=1 << 20, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return rows_of(source_splits(name, split_size, **options))


def written_back(path, **options):
    """The bytes of one output that keeps every record."""
    tasks, out, rows = source_splits(path, **options), io.BytesIO(), []
    files = [split.file for source_split in tasks for split in source_split.splits]
    write_back = WriteBack(files, ReadOptions(**options), Changes(), "-")
    for source_split in tasks:
        tables = [each.table.select(["record_position", "digest"]) for each in source_split.read()]
        if sum(map(len, tables)):
            rows.append(Selection(source_split, pa.concat_tables(tables)).as_row())
    write_back.format.write(out, None, rows)
    return out.getvalue()
