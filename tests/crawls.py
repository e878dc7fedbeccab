"""Made-up WAT and WARC files."""

import gzip
import json

from beam_ssj.io.formats.warc_records import ArchiveRecord, header_value

DATE = "2024-05-01T10:00:00Z"


def record(kind, content, url="http://page.example.com/", content_type="text/plain"):
    header = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {DATE}\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    return header.encode() + content + b"\r\n\r\n"


def response(url, body, content_type="text/html", headers=""):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n{headers}\r\n".encode()
    return record("response", head + body, url, "application/http; msgtype=response")


def wat(url, *links, base=None, kind="response"):
    """Each link is (url, text) or (url, text, rel)."""
    written = [
        {"path": "A@/href", **dict(zip(("url", "text", "rel"), link, strict=False))}
        for link in links
    ]
    page = {"Head": {"Base": base} if base else {}, "Links": written}
    envelope = {
        "WARC-Header-Metadata": {"WARC-Type": kind, "WARC-Target-URI": url, "WARC-Date": "2020"},
        "Payload-Metadata": {"HTTP-Response-Metadata": {"HTML-Metadata": page}},
    }
    return record("metadata", json.dumps({"Envelope": envelope}).encode(), url, "application/json")


def parsed(raw):
    """One of the records above, as a reader gives it."""
    head, _, block = raw[:-4].partition(b"\r\n\r\n")
    return ArchiveRecord(
        0, header_value(head, "WARC-Type"), head, memoryview(block), memoryview(raw)
    )


def zipped(*records):
    return b"".join(gzip.compress(each, mtime=0) for each in records)
