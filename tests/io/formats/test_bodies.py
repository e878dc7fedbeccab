import gzip
import zlib

import brotli
import pytest
import zstandard
from crawls import parsed, record, response

from beam_ssj.io.formats.bodies import Body, UnreadableRecord

TEXT = b"<p>" + b" ".join(b"%d" % number for number in range(500))
LIMIT = 1 << 20


def chunked(data):
    return b"3;name=value\r\n%b\r\n%X\r\n%b\r\n0\r\nTrailer: x\r\n\r\n" % (
        (data[:3], len(data) - 3, data[3:])
    )


def literal_lzw(data):
    """Nine-bit codes, with the table cleared before it would need ten."""
    codes = [code for at in range(0, len(data), 7) for code in (*data[at : at + 7], 256)]
    bits = sum(code << 9 * place for place, code in enumerate(codes))
    return b"\x1f\x9d\x90" + bits.to_bytes((9 * len(codes) + 7) // 8, "little")


CODINGS = {
    "Content-Encoding: gzip": gzip.compress,
    "content-encoding: X-GZIP": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "Content-Encoding: deflate": zlib.compress,
    "Content-Encoding:deflate": lambda data: zlib.compress(data, wbits=-15),
    "Content-Encoding: br": brotli.compress,
    "Content-Encoding: zstd": zstandard.compress,
    "Content-Encoding: identity, gzip,\r\n br": lambda data: brotli.compress(gzip.compress(data)),
    "Content-Encoding: br\r\nContent-Encoding: gzip": lambda d: gzip.compress(brotli.compress(d)),
    "Transfer-Encoding: Chunked": chunked,
    "Transfer-Encoding: gzip, chunked": lambda data: chunked(gzip.compress(data)),
    "Transfer-Encoding: chunked\r\nContent-Encoding: br": lambda d: chunked(brotli.compress(d)),
}


def body(content, header, content_type="text/html"):
    return Body(parsed(response("http://a.org/", content, content_type, f"{header}\r\n")))


@pytest.mark.parametrize("header", CODINGS)
def test_each_coding_is_undone_unless_the_crawler_did_so(header):
    for content, expected in (CODINGS[header](TEXT), TEXT), (TEXT, TEXT), (b"", b""):
        assert body(content, header).content(LIMIT) == expected


def test_the_coding_compress():
    assert body(literal_lzw(TEXT), "Content-Encoding: compress").content(LIMIT) == TEXT
    repeats = b"\x1f\x9d\x90" + (97 | 257 << 9 | 258 << 18).to_bytes(4, "little")
    assert body(repeats, "Content-Encoding: x-compress").content(LIMIT) == b"a" * 6


@pytest.mark.parametrize("header", CODINGS)
def test_a_cut_or_huge_body_is_a_bad_record(header):
    packed = CODINGS[header](TEXT)
    with pytest.raises(UnreadableRecord, match="truncated|damaged"):  # noqa: RUF043
        body(packed[: len(packed) // 2], header).content(LIMIT)
    with pytest.raises(UnreadableRecord, match="more than 1 MiB"):
        body(CODINGS[header](bytes(LIMIT + 1)), header).content(LIMIT)


def test_damage_anywhere_in_gzip_data_is_never_text():
    packed = gzip.compress(TEXT)
    for at in 0, *range(10, len(packed), 7):
        with pytest.raises(UnreadableRecord, match="gzip"):
            damaged = packed[:at] + bytes([packed[at] ^ 0x55]) + packed[at + 1 :]
            body(damaged, "Content-Encoding: gzip").content(LIMIT)


def test_a_body_that_the_crawler_cut_on_purpose_is_read_as_far_as_it_goes():
    raw = response("http://a.org/", gzip.compress(TEXT)[:-99], headers="Content-Encoding: gzip\r\n")
    content = Body(parsed(raw.replace(b"\r\n", b"\r\nWARC-Truncated: length\r\n", 1))).content(
        LIMIT
    )
    assert TEXT.startswith(content)
    assert len(content) > 1000


def test_interim_responses_are_passed_over():
    block = b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200\nContent-Type: a/b\n\n\nbody"
    found = Body(parsed(record("response", block)))
    assert (found.content_type, found.content(LIMIT)) == ("a/b", b"\nbody")


@pytest.mark.parametrize(
    ("content", "charset", "text"),
    [
        (b"%PDF-1.7 all ASCII", "", None),
        (b"GIF89a", "", None),
        (b"\x1f\x8b\x08", "", None),
        (b" <html>\0", "", " <html>\0"),
        ("é".encode("utf-16"), "", "é"),
        ("é".encode("utf-16-le"), "utf-16le", "é"),
        ("語".encode("iso-2022-jp"), "iso-2022-jp", "語"),
    ],
)
def test_only_text_is_text_whatever_the_header_says(content, charset, text):
    assert body(content, "X: y", f"text/html; charset={charset}").text_if_any(LIMIT) == text
