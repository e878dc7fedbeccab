"""What every document format provides."""

import codecs
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.digests import digests_of
from beam_ssj.io.formats.records import (
    Framing,
    Position,
    Records,
    SkippedRecord,
    Split,
    read_records,
    survey,
)
from beam_ssj.io.storage.files import DamagedFile, File, open_file
from beam_ssj.native.arrays import Array, flags
from beam_ssj.native.threads import read_ahead
from beam_ssj.rows import READY_TOKEN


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
    extra_field: str | None = None

    def __post_init__(self) -> None:
        if self.extra_field:
            object.__setattr__(self, "extra_fields", (self.extra_field,))


class Fields(NamedTuple):
    """A block of records, with their ids if the file has any, and a column for each text field."""

    records: Records
    ids: pa.Array | None
    texts: list[pa.Array]


class Chunk(NamedTuple):
    """Some of a split's documents. `records` has their places, and what was left out."""

    ids: pa.Array
    texts: pa.Array
    records: Records
    ids_can_repeat: bool
    extra: dict[str, pa.Array]  # the extra fields as text, by name
    digests: Array  # a checksum of what each document was made from


class Format:
    """Reads the documents of one file."""

    unit = "line"  # what a document's position in its file counts
    ids_can_repeat = True
    can_write_back = True
    has_fields = False
    splittable_codecs: tuple[str, ...] = ("",)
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
        """What a file of some of these records has to begin with."""
        return b""

    def survey(self, split: Split) -> dict[bool, Position]:
        """What a split adds to the position of the next, where it has to be read to tell."""
        return {False: Position()}

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        """A SkippedRecord alone means that the rest of the file cannot be read."""
        raise NotImplementedError

    def stored(self, split: Split) -> Iterator[tuple[Records, Array]]:
        """The records with their `raw` form and digests, which may spare a format the parsing."""
        blocks = (block for block in self.fields(split) if isinstance(block, Fields))
        return ((block.records, self.digests(block)) for block in blocks)

    def digests(self, fields: Fields) -> Array:
        return digests_of([*fields.texts, *([] if fields.ids is None else [fields.ids])])

    def read(self, split: Split) -> Iterator[Chunk | SkippedRecord]:
        for fields in self.fields(split):
            yield fields if isinstance(fields, SkippedRecord) else self._chunk(split, fields)

    def _chunk(self, split: Split, fields: Fields) -> Chunk:
        records, ids, columns = fields
        digests, count = self.digests(fields), len(columns) - len(self.options.extra_fields)
        extra = dict(zip(self.options.extra_fields, columns[count:], strict=True))
        texts = joined_fields(columns[:count])
        if ids is None:
            ids = pa.array(records.rows).cast(pa.large_string())
            if not split.is_only_file:
                ids = pc.binary_join_element_wise(
                    text_scalar(self.file.name), ids, text_scalar(":")
                )
        elif len(missing := np.flatnonzero(flags(pc.equal(ids.fill_null(""), "")))):
            kept = records.reject(missing, "the id is empty")
            ids, texts, digests = ids.filter(kept), texts.filter(kept), digests[kept]
            extra = {name: column.filter(kept) for name, column in extra.items()}
        can_repeat = self.ids_can_repeat and fields.ids is not None
        return Chunk(ids, texts, records, can_repeat, extra, digests)


class TextFormat(Format):
    """A format whose records are lines, or runs of lines."""

    def framing(self) -> Framing:
        raise NotImplementedError

    def parse(self, records: Records) -> Fields:
        """The fields of the records that it does not reject."""
        raise NotImplementedError

    def splits(self, whole: Split, split_size: int) -> list[Split]:
        if self.options.encoding != "utf-8":
            return [whole]
        starts = range(0, max(1, self.file.size), split_size)
        return [
            whole._replace(start=start, stop=stop)
            for start, stop in zip(starts, [*starts[1:], None], strict=True)
        ]

    def survey(self, split: Split) -> dict[bool, Position]:
        return survey(split, self.framing())

    def fields(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        for records in read_ahead(read_records(split, self.framing())):
            yield records if isinstance(records, SkippedRecord) else self.parse(records)

    def stored(self, split: Split) -> Iterator[tuple[Records, Array]]:
        blocks = read_ahead(read_records(split, self.framing()))
        return ((each, digests_of([each.raw])) for each in blocks if isinstance(each, Records))

    def digests(self, fields: Fields) -> Array:
        return digests_of([fields.records.raw])

    def preamble(self) -> bytes:
        if self.options.encoding != "utf-8":
            return b""
        with contextlib.suppress(DamagedFile), open_file(self.file) as stream:
            if stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:
                return codecs.BOM_UTF8
        return b""


def text_scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def joined_fields(columns: Sequence[pa.Array]) -> pa.Array:
    """Several fields as one text. Beside ready tokens, a plain field is one more token."""
    if len(columns) == 1:
        return columns[0].fill_null("")
    filled = [column.fill_null("") for column in columns]
    texts = pc.binary_join_element_wise(*filled, text_scalar(" "))
    ready = np.any([flags(pc.starts_with(column, READY_TOKEN)) for column in filled], axis=0)
    if not ready.any():
        return texts
    tokens = pc.binary_join_element_wise(text_scalar(""), *filled, text_scalar(READY_TOKEN))
    return pc.if_else(ready, tokens, texts)


def find_field(names: Sequence[str], wanted: str) -> int | None:
    """The index of a name, whatever its letter case and the spaces around it."""
    for spelling in str, lambda name: name.strip().casefold():
        found = [index for index, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if found:
            return found[0] if len(found) == 1 else -1
    return None


def choose_columns(
    file: File, names: Sequence[str], options: ReadOptions, hint: str = ""
) -> tuple[int | None, list[int]]:
    """The id column, if any, and the text columns."""

    def column(wanted: str, flag: str) -> int:
        index = find_field(names, wanted)
        if index is None or index < 0:
            problem = "no column" if index is None else "more than one column"
            listed = f"{', '.join(map(repr, names)):.200}"
            advice = options.expected or hint or f"{flag} names another"
            raise InputError(f"{file.name}: {problem} {wanted!r} among {listed}; {advice}")
        return index

    texts = [
        column(name, "--keep" if name in options.extra_fields else "--text_field")
        for name in options.text_fields
    ]
    if options.id_field is None and find_field(names, "id") is None:
        return None, texts
    return column(options.id_field or "id", "--id_field"), texts
