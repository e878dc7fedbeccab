"""Fuzz targets for the byte parsers of beam_ssj.io."""

import contextlib
import gzip
import json
import zlib
from functools import partial

import brotli
import numpy as np
import pyarrow as pa
import zstandard
from crawls import parsed, response
from fuzz.document_files import JSONL, SAMPLES, check
from fuzz.target import Target

from beam_ssj import InputError
from beam_ssj.fields.field_text import reach, scalar_text
from beam_ssj.io.formats.bodies import Body, UnreadableRecord
from beam_ssj.io.formats.json_fields import decoded, plain_fields
from beam_ssj.io.formats.lines import split_lines
from beam_ssj.io.formats.pair_files import read_gold, read_truth
from beam_ssj.io.formats.word_lists import read_ranked_words
from beam_ssj.io.storage.files import File, Location
from beam_ssj.io.write.json_edits import with_members, with_text


def document_file(name, folder, content):
    check(folder, name, content)


def lines(_folder, content):
    found = split_lines(content)
    assert np.diff(found.offsets).tolist() == list(map(len, content.splitlines(keepends=True)))


def json_record(_folder, content):
    """Whatever the compiled parser accepts, msgspec reads alike, and an edit changes only that."""
    record = content.decode(errors="ignore")
    columns, found = plain_fields(pa.array([record], pa.large_string()), ["text", "id"])
    if not found.any():
        return
    value = decoded(record.encode())
    for name, column, (is_found,) in zip(["text", "id"], columns, found, strict=True):
        if is_found and column[0].as_py() != "-0":
            assert column[0].as_py() == scalar_text(reach(value, name), name)
    if "text" in value:
        edited = with_members(with_text(record.encode(), "text", "é", False), {"new": "a"}, False)
        assert (decoded(edited)["text"], decoded(edited)["new"]) == ("é", "a")
        assert list(decoded(edited)) == list(value | {"new": "a"})


def http_body(_folder, content):
    with contextlib.suppress(UnreadableRecord):
        record = parsed(response("http://a.example/", b""))._replace(block=memoryview(content))
        Body(record).text_if_any(1 << 20)


def settings_file(folder, content):
    file = File("a.txt", str(folder / "a.txt"), (folder / "a.txt").write_bytes(content))
    for read in read_gold, read_truth:
        with contextlib.suppress(InputError):
            list(read(file, "utf-8"))
    with contextlib.suppress(InputError):
        read_ranked_words(Location.of(file.path), "utf-8")


BODIES = {
    "identity": b"<meta charset=koi8-r>\xc1",
    "chunked": b"3;x\r\n<p>\r\n0\r\n\r\n",
    "gzip": gzip.compress(b"<p>a", mtime=0),
    "deflate": zlib.compress(b"<p>a"),
    "br": brotli.compress(b"<p>a"),
    "zstd": zstandard.compress(b"<p>a"),
    "compress": b"\x1f\x9d\x90\x3c\xe0\xf8\x08\x03",
}
HEAD = "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=latin1\r\nContent-Encoding: {}\r\n\r\n"

TARGETS = {
    **{
        name: Target(partial(document_file, name), [each.content]) for name, each in SAMPLES.items()
    },
    "lines": Target(lines, [b"a\r\nb\rc\n\n\td"]),
    "json_record": Target(
        json_record, [*JSONL.splitlines(), json.dumps({"text": "a😀\n" * 40, "id": 1e-9}).encode()]
    ),
    "http_body": Target(http_body, [HEAD.format(n).encode() + body for n, body in BODIES.items()]),
    "settings_file": Target(
        settings_file, [b'sep=;\nleft;right\n"a";b\n', b"a\tb\t0.5\t1/2\n", b"word,count\na,3\n"]
    ),
}
