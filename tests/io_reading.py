"""Reading documents by the pipeline's own steps, but without a runner."""

import io
from collections import defaultdict

import pyarrow as pa

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.records import POSITION_BITS
from beam_ssj.io.read import splitting
from beam_ssj.io.read.rereading import Origin
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write.write_back import Changes, Selection, WriteBack


def origins(path, split_size=1 << 20, **options):
    options, by_file = ReadOptions(**options), defaultdict(list)
    for _, splits in splitting._ranges(b"", [Location.of(path)], options, split_size):
        for number, found in splitting._scan(splits, options):
            by_file[number].append(found)
    tasks = (splits for ranges in by_file.values() for _, splits in splitting._number(ranges))
    return [Origin(splits, options) for splits in tasks]


def rows_of(origins):
    """(id, text, position) rows, and the bad records."""
    rows, bad = [], []
    for documents in (each for origin in origins for each in origin.read()):
        for row in documents.table.to_pylist():
            rows.append((row["id"], row["text"], row["place"] % (1 << POSITION_BITS)))
        bad += map(str, documents.bad)
    return rows, bad


def read(folder, name, content, split_size=1 << 20, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return rows_of(origins(name, split_size, **options))


def written_back(path, **options):
    """The bytes of one output that keeps every record."""
    tasks, out, rows = origins(path, **options), io.BytesIO(), []
    files = [split.file for origin in tasks for split in origin.splits]
    write_back = WriteBack(files, ReadOptions(**options), Changes())
    for origin in tasks:
        tables = [each.table.select(["place", "digest"]) for each in origin.read()]
        if sum(map(len, tables)):
            rows.append(Selection(origin, pa.concat_tables(tables)).as_row())
    write_back.format.write(out, None, rows)
    return out.getvalue()
