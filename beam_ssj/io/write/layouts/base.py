"""What the layouts of all formats share."""

import codecs
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions, TextFormat
from beam_ssj.io.formats.names import format_name, format_of
from beam_ssj.io.formats.records import Records
from beam_ssj.io.storage.files import DamagedFile, File, compression_of, extension_of, open_file
from beam_ssj.io.write.pieces import WHOLE, Slot
from beam_ssj.native.arrays import flags, string_buffers

LINE_ENDS = b"\r\n"
_IS_IN_LINE = ~np.isin(np.arange(256), list(LINE_ENDS))  # by a byte's value
_EITHER_ORDER = {name: (f"{name}-le", f"{name}-be") for name in ("utf-16", "utf-32")}


class Layout:
    """Writes records as one file stores them. A block of records is here an array of bytes."""

    has_header = False  # which other files must share, to go into the same output
    keeps_format = True  # whether the records can be written in the format that they came in

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self.options = file, options
        self.name = format_name(file.path, options)
        self._reader: Any = format_of(file, options)
        if not self._reader.can_write_back:
            raise InputError(f"{file.name}: {self.name} documents cannot be written back")

    @property
    def extension(self) -> str:
        return extension_of(self.file.path)

    def header(self) -> Any:
        raise NotImplementedError

    @property
    def compression(self) -> str:
        return compression_of(self.file.path)

    def choose_output(self, name: str) -> None:
        """Refuses an output whose name promises a format that the records cannot be given."""
        promised = format_name(name, ReadOptions())
        if promised not in ("lines", self.name) and extension_of(name) != self.extension:
            raise InputError(f"{name}: the output keeps the input's format, which is {self.name}")

    def common_style(self, files: Sequence[File]) -> Any:
        """Works out what one output for all these files needs, as a small value for `adopt`."""

    def adopt(self, style: Any) -> None:
        """Makes this the layout of all the files that `common_style` was given."""

    def block(self, records: Records) -> Any:
        return records.raw

    def with_texts(self, block: Any, old: pa.Array, new: pa.Array) -> Any:
        if not (differs := flags(pc.not_equal(old, new))).any():
            return block
        changed = self._changed(block.filter(differs), old.filter(differs), new.filter(differs))
        return pc.replace_with_mask(block, pa.array(differs), pa.array(changed, block.type))

    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        raise InputError(
            f"{self.file.name}: {_NO_TEXTS.get(self.name, 'its texts cannot be changed')}"
        )

    def with_fields(self, block: Any, fields: pa.Table) -> Any:
        raise InputError(
            f"{self.file.name}: the format {self.name} has no fields to add to; "
            "--removed lists the same in a file of its own"
        )

    def _require_new(self, names: Sequence[str], added: Sequence[str]) -> None:
        if clashes := [name for name in names if name.strip().casefold() in added]:
            raise InputError(
                f"{self.file.name}: already has a field {clashes[0]!r}, which this job would add"
            )

    def _in_line(self, text: bytes, specials: bytes = b"") -> bytes:
        if len(text.translate(None, LINE_ENDS + specials)) < len(text):
            raise InputError(
                f"{self.file.name}: the new text {text.decode()!r:.60} holds a line end or a "
                "separator, which this format cannot quote"
            )
        return text

    def write(self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema) -> None:
        """The blocks already have the `added` fields."""
        self.write_piece(stream, blocks, added, WHOLE)

    @property
    def can_have_pieces(self) -> bool:
        """Tells whether a file can be written in pieces. Another encoding may carry a state."""
        return self._encoding()[1] == "utf-8"

    @property
    def has_only_records(self) -> bool:
        """Tells whether nothing is written between two records that have their line ends."""
        return not self._reader.punctuation()[0]

    def write_piece(
        self, stream: IO[bytes], blocks: Iterable[Any], added: pa.Schema, slot: Slot
    ) -> None:
        mark, encoding = self._encoding()
        encode = codecs.getincrementalencoder(encoding)().encode
        preamble = mark + self._preamble(added) if slot.is_first else b""
        for content in self._content(preamble, blocks, slot.is_last):
            stream.write(content if encoding == "utf-8" else encode(bytes(content).decode()))

    def _encoding(self) -> tuple[bytes, str]:
        """Gives any mark that the preamble lacks, and the encoding that reading converted from."""
        if isinstance(self._reader, TextFormat) and self.options.encoding != "utf-8":
            return byte_order(self.file, self.options.encoding)
        return b"", "utf-8"

    def _preamble(self, _added: pa.Schema) -> bytes:
        return bytes(self._reader.preamble())

    def _content(self, preamble: bytes, blocks: Iterable[pa.Array], is_last: bool) -> Iterator[Any]:
        between, ending = self._reader.punctuation()
        yield preamble
        due = b"" if preamble.removeprefix(codecs.BOM_UTF8)[-1:] in LINE_ENDS else b"\n"
        for run in record_runs(blocks, each_alone=bool(between)):
            yield due
            yield run
            # A file's last record may lack its line end, and here be followed by more.
            due = between or (b"" if run[-1] in LINE_ENDS else b"\n")
        yield ending if is_last else due


_NO_TEXTS = {
    "files": "a document is a whole file, so changed ones need --mirror and a folder as --output",
    "warc": "the text of a web page cannot be changed inside its HTML; give WET files",
}


def record_runs(blocks: Iterable[pa.Array], each_alone: bool) -> Iterator[Any]:
    """Gives runs of records, cut after each one that has no line end."""
    for records in blocks:
        content, offsets = string_buffers(records)
        ends = offsets[1:][offsets[1:] > offsets[:-1]]
        cuts = (ends if each_alone else ends[_IS_IN_LINE[content[ends - 1]]]).tolist()
        for start, stop in pairwise([offsets[0], *cuts, offsets[-1]]):
            if start < stop:
                yield content[start:stop].data


def byte_order(file: File, encoding: str) -> tuple[bytes, str]:
    """Gives the byte-order mark that decoding removed, in UTF-8, and the exact encoding."""
    with contextlib.suppress(DamagedFile), open_file(file) as stream:
        start = stream.read(4)
        for ordered in _EITHER_ORDER.get(encoding, [encoding]):
            mark = "\ufeff".encode(ordered, "ignore")
            if mark and start.startswith(mark):
                return codecs.BOM_UTF8, ordered
    return b"", encoding


def as_bytes(texts: pa.Array) -> list[bytes]:
    return list(texts.view(pa.large_binary()).to_pylist())


def not_one_text(file: File, name: str) -> InputError:
    return InputError(f"{file.name}: the field {name!r} is not one text, so it cannot be changed")
