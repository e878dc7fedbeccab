import bz2
import gzip
import io
import lzma
import random

import py7zr
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage import files

TEXT = random.Random(1).randbytes(9000).hex("\n", 20).encode()
WARC = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n" % (
    len(TEXT),
    TEXT,
)


def seven_zip(out):
    with py7zr.SevenZipFile(out, "w") as archive:
        archive.writestr(TEXT, "a")


WRITERS = {
    "a.gz": lambda out: out.write(gzip.compress(TEXT)),
    "a.bz2": lambda out: out.write(bz2.compress(TEXT)),
    "a.xz": lambda out: out.write(lzma.compress(TEXT, preset=0)),
    "a.zst": lambda out: out.write(zstandard.compress(TEXT)),
    "a.lz4": lambda out: out.write(pa.compress(TEXT, "lz4")),
    "a.br": lambda out: out.write(pa.compress(TEXT, "brotli")),
    "a.7z": seven_zip,
    "a.parquet": lambda out: pq.write_table(pa.table({"text": TEXT.split()}), out),
    "a.wet.gz": lambda out: out.write(gzip.compress(WARC)),
    "a.wet.zst": lambda out: out.write(zstandard.compress(WARC)),
}


class Failing(io.BytesIO):
    def read(self, size=-1):
        content = super().read(size)
        if self.tell() - len(content) <= 4000 < self.tell():
            raise self.failure
        return content

    read1 = read


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", [OSError, EOFError, RuntimeError])
def test_an_outage_is_never_damage(monkeypatch, name, kind):
    WRITERS[name](out := io.BytesIO())
    monkeypatch.setattr(Failing, "failure", kind("the storage is down"), raising=False)
    monkeypatch.setattr(files, "_open_stream", lambda *_: Failing(out.getvalue()))
    file = files.File(name, f"mock://bucket/{name}", len(out.getvalue()))
    with pytest.raises(kind) as raised:
        list(SourceSplit([Split(file, 0, True)], ReadOptions()).read())
    assert raised.value is Failing.failure
