"""A valid file of every document format, and the check of what the reader makes of any file."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import py7zr
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from crawls import record, response, zipped
from io_reading import rows_of, source_splits, written_back

from beam_ssj import InputError

TEXTS = ["one two", 'a "quoted", word', "zwölf\n€ 😀", "back\\slash", "the end"]
ROWS = [{"id": f"k{n}", "text": text, "n": [n, {"x": None}]} for n, text in enumerate(TEXTS)]


class Sample(NamedTuple):
    content: bytes
    oracle: Callable[[bytes], list[str] | None]  # the right texts, or None if it cannot tell
    options: Mapping = {}


def unchanged(_):
    """A checksum covers the texts, so only the original ones are right."""
    return TEXTS


def no_oracle(_):
    return None


def lines_of(content):
    return [line.decode() for line in content.removeprefix(b"\xef\xbb\xbf").splitlines()]


def keyed_texts(content):
    return [re.split("[:,\t]", line, maxsplit=1)[1] for line in lines_of(content) if line.strip()]


def json_texts(content):
    """Reads one array, or any run of objects, with the standard library."""
    rest, records = content.decode("utf-8-sig").strip(), []
    if re.search(r"[,\[]\s*,|,\s*\]", rest):
        return None  # In an array we pass over a comma too many, which loses no record.
    while rest:
        value, end = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(rest)
        records += value if isinstance(value, list) else [value]
        rest = rest[end:].strip()
    texts = [each.get("text") for each in records]
    is_plain = all(
        isinstance(text, str) and not re.search("[\ud800-\udfff]", text) for text in texts
    )
    return texts if is_plain else None


def table_texts(delimiter):
    def oracle(content):
        text = content.decode("utf-8-sig")
        if not text.startswith(f"id{delimiter}text\r\n") or re.search(' "|\0', text):
            return None  # We allow titles and padding, which the standard library does not.
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
        except csv.Error:
            return None
        return [row[1] for row in rows[1:] if "".join(row).strip()]

    return oracle


def table(delimiter):
    rows = [(row["id"], row["text"].replace(' "', '"')) for row in ROWS]
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows([("id", "text"), *rows])
    return Sample(out.getvalue().encode(), table_texts(delimiter))


def parquet(rows, **settings):
    table = pa.table(rows)
    pq.write_table(
        table, out := io.BytesIO(), row_group_size=3, **{"store_schema": False} | settings
    )
    return out.getvalue()


def seven_zip(content):
    with py7zr.SevenZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(content, "a.jsonl")
    return out.getvalue()


def wacz(content):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/a.warc.gz"), content)
    return out.getvalue()


def wiki_page(number, text):
    revision = f"<id>{number}</id><timestamp>2020-01-01T00:00:00Z</timestamp><text>{text}</text>"
    head = f"<title>P{number}</title><ns>0</ns><id>{number}</id>"
    return f"<page>{head}<revision>{revision}</revision></page>\n"


JSONL = "".join(json.dumps(row, ensure_ascii=n % 2) + "\n" for n, row in enumerate(ROWS)).encode()
LINES = "".join(f"k{n}:{text}\r\n".replace("\n€", "\nj,€") for n, text in enumerate(TEXTS)).encode()
WET = [record("conversion", text.encode(), f"http://{n}.example/") for n, text in enumerate(TEXTS)]
WARC = [response(f"http://{n}.example/", f"<p>{text}".encode()) for n, text in enumerate(TEXTS)]
WIKI = f"<mediawiki>\n{''.join(wiki_page(*each) for each in enumerate(TEXTS, 1))}</mediawiki>"
WHEN = pa.array(range(len(TEXTS)), pa.timestamp("us"))
CHATS = [[{"role": "user", "content": [{"type": "text", "text": text}]}] for text in TEXTS]

SAMPLES = {
    "lines.txt": Sample(LINES, lines_of),
    "keyed.txt": Sample(LINES, keyed_texts, {"format": "keyed"}),
    "files.txt": Sample(LINES, lambda content: [content.decode("utf-8-sig")], {"format": "files"}),
    "utf-16.txt": Sample(
        LINES.decode().encode("utf-16"),
        lambda content: lines_of(content.decode("utf-16").encode()),
        {"encoding": "utf-16"},
    ),
    "a.csv": table(","),
    "a.tsv": table("\t"),
    "a.jsonl": Sample(JSONL, json_texts),
    "array.json": Sample(json.dumps(ROWS).encode(), json_texts),
    "indented.json": Sample(
        "\n".join(json.dumps(row, indent=1) for row in ROWS).encode(), json_texts
    ),
    "chats.jsonl": Sample(
        "\n".join(json.dumps({"m": chat}) for chat in CHATS).encode(),
        no_oracle,
        {"text_fields": ("m.content",)},
    ),
    "a.jsonl.gz": Sample(gzip.compress(JSONL, mtime=0), unchanged),
    "a.jsonl.bz2": Sample(bz2.compress(JSONL), unchanged),
    "a.jsonl.xz": Sample(lzma.compress(JSONL), unchanged),
    "a.jsonl.zst": Sample(zstandard.ZstdCompressor(write_checksum=True).compress(JSONL), unchanged),
    "a.jsonl.7z": Sample(seven_zip(JSONL), unchanged),
    # These three have no checksum.
    "a.jsonl.lzma": Sample(lzma.compress(JSONL, lzma.FORMAT_ALONE), no_oracle),
    "a.jsonl.lz4": Sample(pa.compress(JSONL, "lz4", asbytes=True), no_oracle),
    "a.jsonl.br": Sample(pa.compress(JSONL, "brotli", asbytes=True), no_oracle),
    "a.parquet": Sample(
        parquet({"text": TEXTS, "at": WHEN}, write_page_checksum=True, flavor="spark"), unchanged
    ),
    "arrow.parquet": Sample(
        parquet(
            {"text": pa.array(TEXTS).dictionary_encode(), "tags": [TEXTS[:n] for n in range(5)]},
            store_schema=True,
            write_page_checksum=True,
            data_page_version="2.0",
        ),
        unchanged,
    ),
    "chats.parquet": Sample(
        parquet({"m": CHATS}, compression="none"), no_oracle, {"text_fields": ("m.content",)}
    ),
    "a.wet": Sample(b"".join(WET), no_oracle),
    "a.wet.gz": Sample(
        zipped(*WET), lambda content: TEXTS[: gzip.decompress(content).count(b"WARC/1")]
    ),
    "a.warc": Sample(b"".join(WARC), no_oracle),
    "a.wacz": Sample(wacz(zipped(*WARC)), no_oracle),
    "a.xml": Sample(WIKI.encode(), no_oracle),
    "a.xml.bz2": Sample(bz2.compress(WIKI.encode()), unchanged),
}


def texts_in(path, split_size=1 << 20, **options):
    """Gives None if the reader refuses the file or a record, which it must do in one clear line."""
    try:
        rows, refusals = rows_of(source_splits(path, split_size, **options))
    except InputError as error:
        rows, refusals = [], [str(error)]
    for message in refusals:
        assert message.startswith(str(path)) and "\n" not in message, message
    return None if refusals else [text for _, text, _ in rows]


def check(folder, name, content):
    """Reads any bytes as this sample's format. Gives the texts, or None after a refusal."""
    path, (_, oracle, options) = Path(folder, name), SAMPLES[name]
    path.write_bytes(content)
    texts = texts_in(path, **options)
    assert texts_in(path, len(content) // 3 + 1, **options) == texts, "read in three ranges"
    if not texts:
        assert texts is None or not content or oracle(content) in (None, []), "read as empty"
        return texts
    assert oracle(content) in (None, texts), "the oracle differs"
    if name.endswith((".csv", ".tsv", ".json", ".jsonl", ".parquet", ".wet", ".warc")):
        try:
            path.write_bytes(written_back(path, **options))
        except InputError:
            assert name.endswith(".parquet")  # Only there does writing read more columns.
        assert texts_in(path, **options) == texts, "written back"
    return texts
