"""The layouts of WARC and WET files."""

import base64
import hashlib
import re
from collections.abc import Iterable
from itertools import chain
from typing import IO, Any

import pyarrow as pa
from isal import igzip

from beam_ssj.io.write.layouts.base import (
    Layout,
    as_bytes,
    record_runs,
)


class Archive(Layout):
    def write_members(self, stream: IO[bytes], blocks: Iterable[Any]) -> None:
        """Writes a gzip member for each record, as the readers of archives expect."""
        records = filter(
            len, chain([self._reader.preamble()], record_runs(blocks, each_alone=True))
        )
        for record in chain([next(records, b"")], records):
            stream.write(igzip.compress(record, mtime=0))


class Wet(Archive):
    def _changed(self, block: pa.Array, old: pa.Array, new: pa.Array) -> Iterable[bytes]:
        for record, text in zip(as_bytes(block), as_bytes(new), strict=True):
            header = re.split(rb"\r?\n\r?\n", record, maxsplit=1)[0]
            digest = b"sha1:" + base64.b32encode(hashlib.sha1(text, usedforsecurity=False).digest())
            header = re.sub(rb"(?im)^(Content-Length:)[^\r\n]*", rb"\1 %d" % len(text), header)
            header = re.sub(rb"(?im)^(WARC-\w+-Digest:)[^\r\n]*", rb"\1 " + digest, header)
            yield b"%s\r\n\r\n%s\r\n\r\n" % (header, text)
