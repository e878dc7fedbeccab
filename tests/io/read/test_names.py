import contextlib
import gzip
import io
import itertools
import re
import tarfile
import zipfile

import pyarrow as pa
import pytest
import zstandard
from io_reading import read

from beam_ssj import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.storage.files import compression_of
from beam_ssj.io.storage.zstd_stream import open_zstd

RECORDS = b'{"id":"a","text":"b"}\n{"id":"c","text":"d"}\n'


@pytest.mark.parametrize(
    ("name", "format", "codec"),
    [
        ("enwiki-20260101-pages-meta-history1.xml-p1p41242.bz2", "wiki", ".bz2"),
        ("history1.xml-p1p857.7z", "wiki", ".7z"),
        ("history1.xml-p1p9", "wiki", ""),
        ("x.jsonl?download=true", "jsonl", ""),
        ("x.json.gz@download=true", "jsonl", ".gz"),
        ("https://host/x.parquet?key=a/b.csv", "parquet", ""),
        ("x.JSONL.GZIP", "jsonl", ".gz"),
        ("x.jl.zstd", "jsonl", ".zst"),
        ("x.csv (1).bzip2", "csv", ".bz2"),
        ("x.tab.gz.1", "tsv", ".gz"),
        ("x.jsonl-00001-of-00003", "jsonl", ""),
        ("x.pq", "parquet", ""),
        ("x.parquet.gzip", "parquet", ""),
        ("x.parquet.snappy", "parquet", ""),
        ("x.parquet.gz", "parquet", ".gz"),
        ("crawl.wacz", "warc", ""),
        ("x.csv/part-00000", "lines", ""),
        ("why?.txt.gz", "lines", ".gz"),
        ("x.csv.txt", "lines", ""),
    ],
)
def test_usual_spellings(name, format, codec):
    assert (format_name(name, ReadOptions()), compression_of(name)) == (format, codec)


def long_window(content):
    settings = zstandard.ZstdCompressionParameters(window_log=31, hash_log=10, chain_log=10)
    packer = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return packer.compress(content) + packer.flush()


@pytest.mark.parametrize(
    ("ending", "compress"),
    [
        ("zst", long_window),
        ("lz4", lambda content: pa.compress(content, "lz4", asbytes=True)),
        ("br", lambda content: pa.compress(content, "brotli", asbytes=True)),
    ],
)
def test_further_codecs_whole_and_cut(folder, ending, compress):
    packed = compress(RECORDS)
    assert read(folder, f"x.jsonl.{ending}", packed) == ([("a", "b", 1), ("c", "d", 2)], [])
    assert "truncated" in read(folder, f"x.jsonl.{ending}", packed[:-3])[1][-1]


def test_zstd_is_whole_only_if_it_stops_between_frames():
    packer = zstandard.ZstdCompressor().compressobj()
    flushed = packer.compress(b"one\n" * 9) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    frames = [
        zstandard.compress(bytes(range(99))),
        b"\x50\x2a\x4d\x18\x40\0\0\0" + bytes(64),
        flushed + packer.compress(b"two\n") + packer.flush(),
    ]
    content, whole = b"".join(frames), []
    for size in range(1, len(content) + 1):
        with contextlib.suppress(EOFError, zstandard.ZstdError):
            open_zstd(io.BytesIO(content[:size])).read()
            whole.append(size)
    assert whole == list(itertools.accumulate(map(len, frames)))
    assert open_zstd(io.BytesIO(flushed)).read1() == b"one\n" * 9


def test_zstd_frames_follow_one_another(folder):
    skippable = b"\x50\x2a\x4d\x18\1\0\0\0x"
    frames = skippable.join(map(zstandard.compress, [b"", b"a\nb", b"c\n"])) + skippable
    assert read(folder, "x.zst", frames) == ([("1", "a", 1), ("2", "bc", 2)], [])
    assert "damaged" in read(folder, "x.zst", frames + b"not a frame")[1][0]


def archive(kind):
    out = io.BytesIO()
    if kind == "tar":
        with tarfile.open(fileobj=out, mode="w:gz") as bundle:
            bundle.addfile(tarfile.TarInfo("a.txt"))
    else:
        with zipfile.ZipFile(out, "w") as bundle:
            bundle.writestr("a.txt", "a")
    return out.getvalue()


@pytest.mark.parametrize("split_size", [9, 9999])
@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("part-00000", RECORDS, "--format jsonl"),
        ("x.gz", gzip.compress(b'[\n {"text": "a"}]'), "--format jsonl"),
        ("x", b'{"text":"' + b"a" * 500_000 + b'"}', "--format jsonl"),
        ("x.txt", b'\xef\xbb\xbf<?xml version="1.0"?>', "--format wiki"),
        ("x.dat", b"WARC/1.0\r\n", "--format warc"),
        ("x.tar.gz", archive("tar"), "a tar archive"),
        ("x.csv.zip", archive("zip"), "a zip archive"),
        ("x.tgz", archive("tar"), "a tar archive"),
        ("x.txt", gzip.compress(b"a"), "add .gz to its name"),
    ],
    ids=lambda _: "",
)
def test_what_plainly_is_not_lines_is_refused(folder, name, content, advice, split_size):
    with pytest.raises(InputError, match=f"{name}: .*{re.escape(advice)}"):
        read(folder, name, content, split_size)


@pytest.mark.parametrize("text", ['{"a": 1} is JSON', '{"a":1}\nprose', "<b>a</b>", "[1] a", "PK"])
def test_text_that_only_begins_like_something_else_is_lines(folder, text):
    assert [row[1] for row in read(folder, "x", text)[0]] == text.splitlines()


def test_json_is_lines_when_that_is_said(folder):
    assert len(read(folder, "x", RECORDS, format="lines")[0]) == 2
