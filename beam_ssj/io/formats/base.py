"""Defines what every document format provides."""

import codecs
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import find_field
from beam_ssj.io.formats.columns import EVERY_FIELD, is_row_numbers
from beam_ssj.io.formats.digests import digests_of
from beam_ssj.io.formats.lines import read_opening
from beam_ssj.io.formats.records import (
    Framing,
    Position,
    Records,
    SkippedRecord,
    Split,
    read_records,
    scan,
    stored_records,
)
from beam_ssj.io.formats.small_files import SMALL_FILE_BYTES, SmallFiles
from beam_ssj.io.storage.files import File, is_remote
from beam_ssj.native.arrays import Array, flags, string_buffers
from beam_ssj.native.threads import read_ahead
from beam_ssj.rows import READY_TOKEN
from beam_ssj.steps.warnings import WarningLine

T = TypeVar("T")

# Of the records with one key, that of the highest rank is the document.
VERSION = np.dtype([("key", np.int64), ("rank", np.int64), ("position", np.int64)])


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    id_field: str | None = None
    text_fields: tuple[str, ...] = ("text",)
    delimiter: str | None = None
    encoding: str = "utf-8"
    quoted: bool = True
    extra_fields: tuple[str, ...] = ()  # more to read, which are not part of the text
    expected: str = ""  # what the file should be, if no flag can choose its columns
    keep_raw: bool = False  # fill in `Records.raw`, for a job that writes records back
    number_rows: bool = False  # an id is path:number, whatever fields there are
    qualifies_ids: bool = False  # an id is path:id, since files share ids
    counts_lines: bool = True  # if not, a range is read without counting the lines before it


class Fields(NamedTuple):
    """A block of records, with their ids if the file has any, and a column for each text field."""

    records: Records
    ids: pa.Array | None
    texts: list[pa.Array]  # in JSON, whose records differ in their fields, "*" is a column of lists


class Chunk(NamedTuple):
    """Holds some of a split's documents. `records` has their positions, and the bad records."""

    ids: pa.Array
    texts: pa.Array
    records: Records
    ids_can_repeat: bool
    extra: dict[str, pa.Array]  # the extra fields as text, by name
    digests: Array  # a checksum of what each document was made from
    parts: list[pa.Array]  # the fields that the texts were joined from


class Format:
    """Reads the documents of one file."""

    unit = "line"  # what a document's position in its file counts
    ids_can_repeat = True
    can_write_back = True
    has_fields = False
    has_versions = False  # whether several records, in any files, may be one document
    splittable_codecs: tuple[str, ...] = ("",)
    coalesces = False  # whether `read_coalesced` is worth trying
    blank_counter = "blank_rows"  # for what a file holds besides documents

    def __init__(self, file: File, options: ReadOptions) -> None:
        if extra := options.extra_fields:
            if not self.has_fields:
                raise InputError(f"{file.name}: has no fields, so none named {extra[0]!r}")
            options = replace(options, text_fields=(*options.text_fields, *extra))
        self.file, self.options = file, options

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        return [whole]

    def preamble(self) -> bytes:
        """Gives the bytes that a file of some of these records must begin with."""
        return b""

    def punctuation(self) -> tuple[bytes, bytes]:
        """Gives the bytes between two records, besides line ends, and those after the last."""
        return b"", b""

    def warnings(self) -> list[WarningLine]:
        """Gives what the summary should say about how the file is read."""
        return []

    @property
    def text_fields(self) -> tuple[str, ...]:
        """Names the text fields, without the extra ones at the end of `options.text_fields`."""
        return self.options.text_fields[: -len(self.options.extra_fields) or None]

    def read_coalesced(self, files: SmallFiles) -> Fields | None:
        """Reads this file and the next small ones as one block, or gives None if it cannot."""
        return None

    def ahead(self, blocks: Iterator[T]) -> Iterator[T]:
        """Fetches the next block while one is parsed, if the file is worth a thread."""
        if self.file.size < SMALL_FILE_BYTES:
            return blocks
        return read_ahead(blocks, waits=is_remote(self.file.path))

    def scan(self, split: Split) -> dict[bool, Position]:
        """Counts the split's lines and rows, so that the next split can number its own."""
        return {False: Position()}

    def versions(self, split: Split) -> Array:
        """Gives a VERSION for each of the split's records, if the format `has_versions`."""
        raise NotImplementedError

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        """Reads the split. A SkippedRecord means that the rest of the file cannot be read."""
        raise NotImplementedError

    def stored(self, split: Split) -> Iterator[tuple[Records, Array]]:
        """Reads the records in their `raw` form with their digests, unparsed where possible."""
        blocks = (block for block in self.fields(split) if isinstance(block, Fields))
        return ((block.records, self.digests(block)) for block in blocks)

    def digests(self, fields: Fields) -> Array:
        return digests_of([*fields.texts, *([] if fields.ids is None else [fields.ids])])

    def sizes(self, records: Records) -> Array:
        """Gives the bytes that each record takes when it is written back, or 0 if not known."""
        return np.zeros(len(records.positions), np.uint32)

    def read(self, split: Split) -> Iterator[Chunk | SkippedRecord]:
        name = None if split.is_only_file and not self.options.number_rows else self.file.name
        for fields in self.fields(split):
            yield fields if isinstance(fields, SkippedRecord) else self.chunk(fields, name)

    def chunk(self, fields: Fields, file_names: str | pa.Array | None) -> Chunk:
        """Makes documents of parsed records. Any `file_names` go before the ids that need them."""
        records, ids, columns = fields
        digests, count = self.digests(fields), len(columns) - len(self.options.extra_fields)
        extra = dict(zip(self.options.extra_fields, columns[count:], strict=True))
        texts, parts = joined_fields(columns[:count]), columns[:count]
        is_numbered = ids is None or self.options.number_rows
        if ids is None or is_numbered:
            ids = pa.array(records.rows).cast(pa.large_string())
        elif len(missing := np.flatnonzero(flags(pc.equal(ids.fill_null(""), "")))):
            kept = records.reject(missing, "the id is empty")
            ids, texts, digests = ids.filter(kept), texts.filter(kept), digests[kept]
            parts = [column.filter(kept) for column in parts]
            extra = {name: column.filter(kept) for name, column in extra.items()}
            file_names = file_names.filter(kept) if isinstance(file_names, pa.Array) else file_names
        if file_names is not None and (is_numbered or self.options.qualifies_ids):
            paths = text_scalar(file_names) if isinstance(file_names, str) else file_names
            ids = pc.binary_join_element_wise(paths, ids, text_scalar(":"))
        can_repeat = self.ids_can_repeat and not is_numbered
        return Chunk(ids, texts, records, can_repeat, extra, digests, parts)


class TextFormat(Format):
    """A format whose records are lines, or runs of lines."""

    coalesces = True

    def framing(self) -> Framing:
        raise NotImplementedError

    def parse(self, records: Records) -> Fields:
        """Gives the fields of the records, and rejects the bad ones."""
        raise NotImplementedError

    @property
    def has_lines(self) -> bool:
        """Tells whether `framing` finds this file's records."""
        return True

    @property
    def numbers_rows(self) -> bool:
        """Tells whether parsing a record needs its number."""
        return True

    @functools.cached_property
    def _marked_opening(self) -> bytes:
        return read_opening(self.file, self.options.encoding)

    @property
    def opening(self) -> bytes:
        return self._marked_opening.removeprefix(codecs.BOM_UTF8)

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        if self.options.encoding != "utf-8" or self.file.size <= split_size or not self.has_lines:
            return [whole]
        title = self.opening.splitlines(keepends=True)[: self.framing().title_lines]
        first = split_size + (sum(map(len, title)) + len(codecs.BOM_UTF8) if title else 0)
        starts = [0, *range(first, self.file.size, split_size)]
        is_counted = self.options.counts_lines or self.options.number_rows or self.numbers_rows
        return [
            whole._replace(start=start, stop=stop, by_offset=not is_counted)
            for start, stop in zip(starts, [*starts[1:], None], strict=True)
        ]

    def scan(self, split: Split) -> dict[bool, Position]:
        return {} if split.by_offset else scan(split, self.framing())

    def records(self, split: Split) -> Iterator[Records | SkippedRecord]:
        return read_records(split, self.framing())

    def read_coalesced(self, files: SmallFiles) -> Fields | None:
        records = files.records(self.framing()) if self.has_lines else None
        return None if records is None else self.parse(records)

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        for records in self.ahead(self.records(split)):
            yield records if isinstance(records, SkippedRecord) else self.parse(records)

    def stored(self, split: Split) -> Iterator[tuple[Records, Array]]:
        # Their digests show that they are the records that were checked before.
        found = stored_records(split, self.framing()) if self.has_lines else self.records(split)
        blocks = self.ahead(found)
        return ((each, digests_of([each.raw])) for each in blocks if isinstance(each, Records))

    def digests(self, fields: Fields) -> Array:
        return digests_of([fields.records.raw])

    def sizes(self, records: Records) -> Array:
        if not (self.has_lines and len(records.positions)):
            return super().sizes(records)
        content, offsets = string_buffers(records.raw)
        # A file's last record may lack its line end, and would get one if another followed it.
        is_ended = np.isin(content[offsets[1:] - 1], list(b"\r\n"))
        return np.asarray(np.diff(offsets) * is_ended, np.uint32)

    def preamble(self) -> bytes:
        is_marked = self.options.encoding == "utf-8" and self.opening != self._marked_opening
        return codecs.BOM_UTF8 if is_marked else b""


def text_scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def joined_fields(columns: Sequence[pa.Array]) -> pa.Array:
    """Does what `marked_text.joined_texts` does, for whole columns."""
    columns = [
        pc.binary_join(each, text_scalar(" ")) if pa.types.is_large_list(each.type) else each
        for each in columns
    ]
    if len(columns) == 1:
        return columns[0].fill_null("")
    filled = [column.fill_null("") for column in columns]
    texts = pc.binary_join_element_wise(*filled, text_scalar(" "))
    ready = np.any([flags(pc.starts_with(column, READY_TOKEN)) for column in filled], axis=0)
    if not ready.any():
        return texts
    tokens = pc.binary_join_element_wise(text_scalar(""), *filled, text_scalar(READY_TOKEN))
    return pc.if_else(ready, tokens, texts)


def no_such_column(
    file: File, names: Sequence[str], wanted: str, options: ReadOptions, hint: str = ""
) -> InputError:
    problem = "no column" if find_field(names, wanted) is None else "more than one column"
    flag = "--text_field" if wanted in options.text_fields else "--id_field"
    usual = "check its spelling" if wanted in options.extra_fields else f"{flag} names another"
    advice = options.expected or hint or usual
    listed = f"{', '.join(map(repr, names)):.200}"
    return InputError(f"{file.name}: {problem} {wanted!r} among {listed}; {advice}")


def id_field_among(names: Sequence[str], options: ReadOptions) -> str | None:
    has_ids = not options.number_rows and find_field(names, "id") is not None
    return options.id_field or ("id" if has_ids else None)


def choose_columns(
    file: File, names: Sequence[str], options: ReadOptions, hint: str = ""
) -> tuple[int | None, list[int]]:
    """Finds the id column, if there is one, and the text columns."""

    def column(wanted: str) -> int:
        index = find_field(names, wanted)
        if index is None or index < 0:
            raise no_such_column(file, names, wanted, options, hint)
        return index

    wanted = list(options.text_fields)
    takes_all = wanted[0] == EVERY_FIELD
    texts, id_field = list(map(column, wanted[takes_all:])), id_field_among(names, options)
    id_column = None if id_field is None else column(id_field)
    if not takes_all:
        return id_column, texts
    others = [
        at for at, name in enumerate(names) if at != id_column and not is_row_numbers(name, at)
    ]
    if not others:
        raise InputError(f"{file.name}: has no column but its id")
    return id_column, others + texts
