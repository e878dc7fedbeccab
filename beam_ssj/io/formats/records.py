"""Reads the numbered records of a text file, from any range of it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.lines import (
    MAX_DOCUMENT_BYTES,
    OVERSIZED,
    Lines,
    read_blocks,
    read_lines_at,
    split_lines,
    without_line_ends,
)
from beam_ssj.io.formats.quoting import NO_QUOTING_ADVICE, Quoting
from beam_ssj.io.storage.files import DamagedFile, File, is_plain_and_local
from beam_ssj.native.arrays import Array, are_among, flags

BLANK_LINE = r"^\s*$"
POSITION_BITS = 40  # A record position is a file's number, and then this many bits of offset.
OFFSET = "offset"  # the unit of a line's position where the lines before it were not counted
_WORTH_A_SEEK = 1 << 15  # the bytes that can be scanned in the time of fetching one line
TOO_LARGE = f"larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a document"
_UNCLOSED = (
    f"a quote opens here and is never closed, so the rest cannot be read ({NO_QUOTING_ADVICE})"
)


class SkippedRecord(NamedTuple):
    file: str
    unit: str  # what `position` counts: "line", "row" or "byte"
    position: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.position}: {' '.join(self.cause.split())}"


class Position(NamedTuple):
    """Counts what lies before a point in a file."""

    lines: int = 0
    rows: int = 0  # the records that are not blank
    in_quotes: bool = False


class Split(NamedTuple):
    file: File
    file_number: int
    is_only_file: bool
    start: int = 0
    stop: int | None = None
    before: Position = Position()
    only: Array | None = None  # the wanted positions, ascending; a reader may pass over the rest
    by_offset: bool = False  # positions are in the unit OFFSET, and `before` is not known
    superseded: Array | None = None  # the positions of records that have a later version


class Framing(NamedTuple):
    """Says how a format's lines make records."""

    encoding: str
    blank: str | None = None  # a pattern for lines that are not records
    quoting: Quoting | None = None
    title_lines: int = 0  # those at the top, all in the first split, that are passed over
    keeps_line_ends: bool = False  # in `Records.content`, which spares a copy


@dataclass
class Records:
    """A block of records, from which those that turn out bad are moved to `bad`."""

    file: File
    content: pa.Array  # without line ends, unless the framing keeps them
    positions: Array  # where each begins, counted in `unit`
    rows: Array
    unit: str = "line"
    bad: list[SkippedRecord] = field(default_factory=list)
    blanks: int = 0
    raw: Any = None  # each record as it is stored: binary strings, or a table's rows

    def keep(self, kept: Array) -> None:
        if not kept.all():
            self.content = self.content.filter(kept)
            self.raw = None if self.raw is None else self.raw.filter(kept)
            self.positions, self.rows = self.positions[kept], self.rows[kept]

    def reject(self, indices: Sequence[int] | Array, causes: str | Sequence[str]) -> Array:
        """Moves these records to `bad`, and flags those that stay."""
        for number, index in enumerate(indices):
            cause = causes if isinstance(causes, str) else causes[number]
            self.bad.append(
                SkippedRecord(self.file.name, self.unit, int(self.positions[index]), cause)
            )
        kept = np.ones(len(self.positions), bool)
        kept[np.asarray(indices, np.int64)] = False
        self.keep(kept)
        return kept

    def checked(self) -> Self:
        """Raises InputError for the first bad record, in a file where nothing may be skipped."""
        if self.bad:
            raise InputError(str(min(self.bad)))
        return self


def frame(lines: Lines, framing: Framing, in_quotes: bool) -> tuple[Array, Array, bool]:
    """Flags the lines that begin a record and the blank ones, and tells if a quote stays open."""
    count = len(lines.offsets) - 1
    begins, blank = np.ones(count, bool), np.zeros(count, bool)
    if framing.quoting:
        open_after = framing.quoting.open_after(lines, in_quotes)
        begins, in_quotes = ~np.append(in_quotes, open_after[:-1]), bool(open_after[-1])
    if framing.blank:
        blank = begins & flags(pc.match_substring_regex(lines.whole(), framing.blank))
    return begins, blank, in_quotes


def _own_lines(split: Split, framing: Framing) -> Iterator[tuple[int, Lines]]:
    """Reads the split's blocks below any title, each with its offset."""
    title = 0 if split.start else framing.title_lines
    for offset, block in read_blocks(split.file, framing.encoding, split.start, split.stop):
        if offset == 0 and b"\0" in bytes(block[:4]):
            raise InputError(_looks_like_utf16(split.file))
        lines = split_lines(block)
        if title:
            cut = lines.offsets[min(title, len(lines.offsets) - 1)]
            title = max(0, title - len(lines.offsets) + 1)
            offset, lines = offset + cut, split_lines(block[cut:])
        if lines.content:
            yield offset, lines


def scan(split: Split, framing: Framing) -> dict[bool, Position]:
    """Counts the range's lines and rows, both for a start inside quotes and outside them."""
    cases = (False, True) if framing.quoting and split.start else (False,)
    title = 0 if split.start else framing.title_lines
    added = {in_quotes: Position(title, 0, in_quotes) for in_quotes in cases}
    for _, lines in _own_lines(split, framing):
        for case, so_far in added.items():
            begins, blank, in_quotes = frame(lines, framing, so_far.in_quotes)
            rows = int(np.count_nonzero(begins & ~blank))
            added[case] = Position(so_far.lines + len(begins), so_far.rows + rows, in_quotes)
    return added


class _Spans(NamedTuple):
    """Holds whole records, with the blank ones among them."""

    text: Lines  # a record to each of its "lines"
    lines: Array  # the number of lines before each record of the block, and before the next block
    blank: Array
    offset: int


def _spans(split: Split, framing: Framing) -> Iterator[_Spans]:
    """Groups lines into records. Each line is framed once, however long a quote stays open."""
    line, _, in_quotes = split.before
    line += 0 if split.start else framing.title_lines
    held: list[
        bytes | memoryview
    ] = []  # a record whose quotes are still open, which began at `held_line`
    held_line = 0

    def overrun() -> Iterator[tuple[int, Lines]]:
        if held and split.stop is not None:
            yield from _own_lines(split._replace(start=split.stop, stop=None), framing)

    own = zip(_own_lines(split, framing), itertools.repeat(False))
    for (offset, lines), is_overrun in itertools.chain(own, zip(overrun(), itertools.repeat(True))):
        begins, blank, in_quotes = frame(lines, framing, in_quotes)
        bounds = np.flatnonzero(np.append(begins, not in_quotes))
        bounds = bounds[:1] if is_overrun else bounds  # the later records are the next split's
        starts, numbers, blank = lines.offsets[bounds], line + bounds, blank[bounds[:-1]]
        line, content = line + len(begins), lines.content
        if len(bounds) == 0:
            held += [content] if held else []
        else:
            if held:
                starts = np.append(0, starts + sum(map(len, held)))
                numbers, blank = np.append(held_line, numbers), np.append(False, blank)
                content = b"".join([*held, content])
            yield _Spans(Lines(content, starts), numbers, blank, offset)
            if is_overrun:
                return
            held, held_line = [content[starts[-1] :]] if in_quotes else [], numbers[-1]
        if sum(map(len, held)) > MAX_DOCUMENT_BYTES:
            raise DamagedFile(f"{_UNCLOSED}, or the record is {TOO_LARGE}")
    if held:
        raise DamagedFile(_UNCLOSED)


def read_records(split: Split, framing: Framing) -> Iterator[Records | SkippedRecord]:
    """Reads the records that begin in the split, as valid text. A SkippedRecord ends the file."""
    for found in stored_records(split, framing):
        yield as_lines(found, framing) if isinstance(found, Records) else found


def stored_records(split: Split, framing: Framing) -> Iterator[Records | SkippedRecord]:
    """Does what `read_records` does, but leaves the bytes as they are, unchecked."""
    if split.by_offset and split.only is not None and is_plain_and_local(split.file):
        size = (split.stop or split.file.size) - split.start
        if len(split.only) * _WORTH_A_SEEK < size:
            yield from _records_at(split.file, split.only)
            return
    line, row, _ = split.before
    try:
        for text, lines, blank, offset in _spans(split, framing):
            positions = offset + text.offsets[:-1] if split.by_offset else lines[:-1] + 1
            rows, blanks = row + np.cumsum(~blank), int(np.count_nonzero(blank))
            line, row = int(lines[-1]), row + len(blank) - blanks
            kept = ~blank if split.only is None else are_among(positions, split.only)
            raw = text.whole() if kept.all() else text.whole().filter(kept)
            unit = OFFSET if split.by_offset else "line"
            yield Records(split.file, raw, positions[kept], rows[kept], unit, [], blanks, raw)
    except DamagedFile as damage:
        yield SkippedRecord(split.file.name, "line", line + 1, str(damage))


def _records_at(file: File, offsets: Array) -> Iterator[Records]:
    for lines in read_lines_at(file, offsets):
        raw = lines.whole()
        positions, offsets = offsets[: len(raw)], offsets[len(raw) :]
        yield Records(file, raw, positions, positions, OFFSET, raw=raw)


def as_lines(records: Records, framing: Framing) -> Records:
    """Keeps the stored bytes in `raw`, and turns the content into text."""
    records.raw = records.content
    if not framing.keeps_line_ends:
        records.content = without_line_ends(records.raw)
    return as_text(records, framing.encoding)


def _looks_like_utf16(file: File) -> str:
    return f"{file.name}, line 1: not UTF-8 text; if it is UTF-16, say --encoding utf-16"


def as_text(records: Records, encoding: str | None) -> Records:
    """Turns binary content into text, and rejects what is too large or cannot be decoded.

    `encoding` is None where the format leaves no choice.
    """
    too_large = np.asarray(pc.binary_length(records.content)) > MAX_DOCUMENT_BYTES
    records.reject(np.flatnonzero(too_large), TOO_LARGE)
    try:
        records.content = records.content.cast(pa.large_string())
    except pa.ArrowInvalid:
        causes = {}
        for index, content in enumerate(records.content.to_pylist()):
            try:
                content.decode()
            except UnicodeDecodeError:
                advice = "; --encoding names another encoding" if encoding else ""
                invalid = f"not valid {(encoding or 'utf-8').upper()}{advice}"
                causes[index] = TOO_LARGE if OVERSIZED in content else invalid
        records.reject(list(causes), list(causes.values()))
        records.content = records.content.cast(pa.large_string())
    return records


def read_all(file: File, framing: Framing) -> Iterator[Records]:
    """Reads the records of a file of settings, in which nothing may be skipped."""
    for records in read_records(Split(file, 0, True), framing):
        if isinstance(records, SkippedRecord):
            raise InputError(str(records))
        yield records.checked()


def first_record(file: File, framing: Framing) -> str:
    """Gives the first record that is not blank. It must be sound, though later ones need not."""
    for records in read_records(Split(file, 0, True), framing):
        if isinstance(records, SkippedRecord):
            raise InputError(str(records))
        if len(records.rows) and records.rows[0] == 1:
            return str(records.content[0].as_py())
        records.checked()
    return ""
