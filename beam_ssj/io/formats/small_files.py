"""Coalesces many small files into one block of records."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.io.formats.lines import BLOCK_BYTES, Lines, split_lines, utf8_reads
from beam_ssj.io.formats.records import POSITION_BITS, Framing, Records, Split, as_lines, frame
from beam_ssj.io.storage.files import DamagedFile, File, is_plain_and_local, open_file
from beam_ssj.native.arrays import Array, offsets_of

SMALL_FILE_BYTES = 1 << 20


class SmallFiles(NamedTuple):
    """Holds some whole files. A position here has its file's index in the high bits."""

    splits: list[Split]
    contents: list[bytes]  # in UTF-8, without byte-order marks

    @property
    def firsts(self) -> Array:
        """Gives the position before each file's first record."""
        numbers = np.array([split.file_number for split in self.splits], np.int64)
        return (numbers - numbers[0]) << POSITION_BITS

    def names_at(self, positions: Array) -> pa.Array:
        names = pa.array([split.file.name for split in self.splits], pa.large_string())
        return names.take(np.searchsorted(self.firsts, positions) - 1)

    def records(self, framing: Framing) -> Records | None:
        """Frames all the files' records. Gives None if one is faulty, so that it is read alone."""
        content = b"".join(self.contents)
        starts = offsets_of(np.fromiter(map(len, self.contents), np.int64))
        if not content or any(b"\0" in each[:4] for each in self.contents):
            return None
        lines = Lines(content, np.union1d(split_lines(content).offsets, starts))
        begins, blank, is_open = frame(lines, framing, False)
        begins, first_lines = np.append(begins, not is_open), np.searchsorted(lines.offsets, starts)
        if not begins[first_lines].all():
            return None
        bounds = np.flatnonzero(begins)
        is_row = ~blank[bounds[:-1]]
        row_lines = bounds[:-1][is_row]
        files = np.searchsorted(first_lines, row_lines, "right") - 1
        positions = self.firsts[files] + row_lines - first_lines[files] + 1
        rows = np.arange(len(files)) - np.searchsorted(files, files) + 1
        raw = Lines(content, lines.offsets[bounds]).whole().filter(is_row)
        blanks = len(is_row) - len(rows)
        return as_lines(Records(self.splits[0].file, raw, positions, rows, blanks=blanks), framing)


def small_files(
    splits: list[Split], encoding: str
) -> Iterator[tuple[list[Split], SmallFiles | None]]:
    """Gives runs of whole files with their content. A large or damaged file comes without it."""
    held, held_bytes = SmallFiles([], []), 0
    for split in splits:
        content = _content(split.file, encoding)
        if content is not None:
            held.splits.append(split)
            held.contents.append(content)
            held_bytes += len(content)
        if held.splits and (content is None or held_bytes >= BLOCK_BYTES or split is splits[-1]):
            yield held.splits, held
            held, held_bytes = SmallFiles([], []), 0
        if content is None:
            yield [split], None


def _content(file: File, encoding: str) -> bytes | None:
    if encoding == "utf-8" and is_plain_and_local(file):  # each call to the system counts
        with suppress(OSError), open(file.path, "rb", buffering=0) as raw:
            if len(content := raw.read(file.size + 1)) == file.size:
                return content.removeprefix(codecs.BOM_UTF8)
    content = b""
    try:
        with open_file(file) as stream:
            for piece in utf8_reads(stream, encoding):
                if len(content := content + piece) > SMALL_FILE_BYTES:
                    return None
    except DamagedFile:
        return None
    return content.removeprefix(codecs.BOM_UTF8)
