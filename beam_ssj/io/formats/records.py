"""The numbered records of a text file, whichever range of it is read."""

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
    split_lines,
    without_line_ends,
)
from beam_ssj.io.formats.quoting import NO_QUOTING_ADVICE, Quoting
from beam_ssj.io.storage.files import DamagedFile, File
from beam_ssj.native.arrays import Array, are_among, flags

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
    """What lies before a point in a file."""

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


class Framing(NamedTuple):
    """How lines make records."""

    encoding: str
    blank: str | None = None  # a pattern for lines that are not records
    quoting: Quoting | None = None


@dataclass
class Records:
    """A block of records, from which those that turn out bad are moved to `bad`."""

    file: File
    content: pa.Array  # without line ends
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
        """Returns which records stay."""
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
        """For a file in which nothing may be skipped."""
        if self.bad:
            raise InputError(str(min(self.bad)))
        return self


def _frame(lines: Lines, framing: Framing, in_quotes: bool) -> tuple[Array, Array, bool]:
    """Which lines begin a record, which of all lines are blank records, and the final state."""
    count = len(lines.offsets) - 1
    begins, blank = np.ones(count, bool), np.zeros(count, bool)
    if framing.quoting:
        open_after = framing.quoting.open_after(lines, in_quotes)
        begins, in_quotes = ~np.append(in_quotes, open_after[:-1]), bool(open_after[-1])
    if framing.blank:
        blank = begins & flags(pc.match_substring_regex(lines.whole(), framing.blank))
    return begins, blank, in_quotes


def survey(split: Split, framing: Framing) -> dict[bool, Position]:
    """What the range adds to a position, by whether it begins inside quotes."""
    cases = (False, True) if framing.quoting and split.start else (False,)
    added = {in_quotes: Position(in_quotes=in_quotes) for in_quotes in cases}
    for block in read_blocks(split.file, framing.encoding, split.start, split.stop):
        lines = split_lines(block)
        for case, so_far in added.items():
            begins, blank, in_quotes = _frame(lines, framing, so_far.in_quotes)
            rows = int(np.count_nonzero(begins & ~blank))
            added[case] = Position(so_far.lines + len(begins), so_far.rows + rows, in_quotes)
    return added


def _blocks_and_overrun(split: Split, encoding: str) -> Iterator[tuple[bytes, bool]]:
    for block in read_blocks(split.file, encoding, split.start, split.stop):
        yield block, False
    yield b"", True
    if split.stop is not None:
        for block in read_blocks(split.file, encoding, split.stop):
            yield block, True


def read_records(split: Split, framing: Framing) -> Iterator[Records | SkippedRecord]:
    """The records that begin in the split, as valid text. A SkippedRecord alone ends the file."""
    line, row, in_quotes = split.before
    unfinished = b""  # a record whose quotes are still open
    try:
        for block, is_overrun in _blocks_and_overrun(split, framing.encoding):
            if is_overrun and not unfinished:
                return
            if not block:
                continue
            if line == 0 and b"\0" in block[:4]:
                raise InputError(_looks_like_utf16(split.file))
            lines = split_lines(unfinished + block)
            begins, blank, is_open = _frame(lines, framing, in_quotes)
            firsts = np.flatnonzero(begins)
            if is_overrun and len(firsts) > 1:  # the later records are the next split's
                bounds, is_open = firsts[:2], False
            else:
                bounds = firsts if is_open and len(firsts) else np.append(firsts, len(begins))
            in_quotes = is_open and not len(firsts)
            unfinished = lines.content[lines.offsets[bounds[-1]] :] if is_open else b""
            is_row = ~blank[bounds[:-1]]
            positions, rows = line + 1 + bounds[:-1], row + np.cumsum(is_row)
            line, row = line + int(bounds[-1]), row + int(np.count_nonzero(is_row))
            kept = is_row if split.only is None else are_among(positions, split.only)
            raw = Lines(lines.content, lines.offsets[bounds]).whole()
            raw = raw if kept.all() else raw.filter(kept)
            records = Records(
                split.file,
                without_line_ends(raw),
                positions[kept],
                rows[kept],
                blanks=int(np.count_nonzero(~is_row)),
                raw=raw,
            )
            yield as_text(records, framing.encoding)
            if len(unfinished) > MAX_DOCUMENT_BYTES:
                raise DamagedFile(f"{_UNCLOSED}, or the record is {TOO_LARGE}")
        if unfinished:
            raise DamagedFile(_UNCLOSED)
    except DamagedFile as damage:
        yield SkippedRecord(split.file.name, "line", line + 1, str(damage))


def _looks_like_utf16(file: File) -> str:
    return f"{file.name}, line 1: not UTF-8 text; if it is UTF-16, say --encoding utf-16"


def as_text(records: Records, encoding: str) -> Records:
    """Turn binary content into text, rejecting what is too large or cannot be decoded."""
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
                invalid = f"not valid {encoding.upper()}; --encoding names another encoding"
                causes[index] = TOO_LARGE if OVERSIZED in content else invalid
        records.reject(list(causes), list(causes.values()))
        records.content = records.content.cast(pa.large_string())
    return records


def read_all(file: File, framing: Framing) -> Iterator[Records]:
    """The records of a file of settings, in which nothing may be skipped."""
    for records in read_records(Split(file, 0, True), framing):
        if isinstance(records, SkippedRecord):
            raise InputError(str(records))
        yield records.checked()


def first_record(file: File, framing: Framing) -> str:
    """The text of the first record that is not blank. Later ones may be bad, but not this."""
    for records in read_records(Split(file, 0, True), framing):
        if isinstance(records, SkippedRecord):
            raise InputError(str(records))
        if len(records.rows) and records.rows[0] == 1:
            return str(records.content[0].as_py())
        records.checked()
    return ""
