"""Finds the records of JSON that is not in lines: one array of objects, or indented objects."""

import codecs
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.json_fields import kernels
from beam_ssj.io.formats.lines import MAX_DOCUMENT_BYTES, utf8_reads
from beam_ssj.io.formats.records import TOO_LARGE, Records, SkippedRecord, Split, as_text
from beam_ssj.io.formats.small_files import SmallFiles
from beam_ssj.io.storage.files import DamagedFile, open_file
from beam_ssj.native.arrays import are_among, span_strings

UNIT = "record"
ARRAY_START = re.compile(rb"\s*\[\s*(\{|\]\s*$)")
INDENTED_START = re.compile(rb'\s*\{[ \t]*[\r\n]\s*"')


def read_values(split: Split, encoding: str) -> Iterator[Records | SkippedRecord]:
    """Cuts the file at its outermost brackets and commas. The parser then judges each piece."""
    done = 0
    try:
        for values in _values(split, encoding):
            rows = done + 1 + np.arange(len(values))
            done += len(values)
            records = Records(split.file, values, rows, rows, UNIT, raw=values)
            if split.only is not None:
                records.keep(are_among(rows, split.only))
            yield as_text(records, encoding)
    except DamagedFile as damage:
        yield SkippedRecord(split.file.name, UNIT, done + 1, str(damage))


def whole_files(files: SmallFiles, encoding: str) -> Records:
    values = pa.array([content.strip() for content in files.contents], pa.large_binary())
    positions, file = files.firsts + 1, files.splits[0].file
    return as_text(
        Records(file, values, positions, np.ones_like(positions), UNIT, raw=values), encoding
    )


def _values(split: Split, encoding: str) -> Iterator[pa.Array]:
    state, arrays = np.zeros(4, np.int64), 0
    held: list[bytes] = []
    with open_file(split.file) as stream:
        for number, piece in enumerate(utf8_reads(stream, encoding)):
            piece = piece if number else piece.removeprefix(codecs.BOM_UTF8)
            codes, marks = np.frombuffer(piece, np.uint8), np.empty(len(piece), np.int32)
            marks = marks[: kernels.find_outer_marks(codes, state, marks)]
            before = sum(map(len, held))
            if before > MAX_DOCUMENT_BYTES:
                raise DamagedFile(f"a quote or bracket is never closed, or this is {TOO_LARGE}")
            held.append(piece)
            if len(marks) == 0:
                continue
            signs = codes[marks]
            arrays_so_far = arrays + np.cumsum(signs == ord("["))
            # An object's braces are part of it, where an array's marks only stand between.
            ends = before + marks + (signs == ord("}"))
            starts = np.append(0, before + marks + (signs != ord("{")))
            content, arrays = b"".join(held), int(arrays_so_far[-1])
            values = span_strings(content, starts[:-1], ends).filter(arrays_so_far < 2)
            values = pc.ascii_trim_whitespace(values).view(pa.large_binary())
            yield values.filter(pc.greater(pc.binary_length(values), 0))
            if arrays > 1:
                raise DamagedFile("a second array; a record must be an object")
            held = [content[starts[-1] :]]
    if state[0] or b"".join(held).strip():
        raise DamagedFile("truncated, or not JSON from here on")
