"""Anchor counts the plain way: OUTPUT WAT... (made after June 2019, so with no entities)."""

import functools
import json
import sys
from collections import Counter
from urllib.parse import urljoin, urlsplit

import tldextract
from warcio import ArchiveIterator

split_host = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


@functools.lru_cache(1 << 16)
def domain(host):
    return split_host(host).top_domain_under_public_suffix or host


def anchors(envelope):
    header = envelope["WARC-Header-Metadata"]
    if header["WARC-Type"] != "response":
        return
    page = envelope["Payload-Metadata"].get("HTTP-Response-Metadata", {}).get("HTML-Metadata", {})
    url = header["WARC-Target-URI"]
    base, own = urljoin(url, page.get("Head", {}).get("Base", "")), domain(urlsplit(url).hostname)
    for link in page.get("Links", ()):
        if link.get("path") != "A@/href" or "url" not in link:
            continue
        try:
            target = urlsplit(urljoin(base, link["url"].strip()))
        except ValueError:
            continue
        host = target.hostname
        if target.scheme in ("http", "https") and host and domain(host) != own:
            yield " ".join(link.get("text", "").lower().split())


def main(output, *paths):
    counts = Counter()
    for path in paths:
        with open(path, "rb") as stream:
            for record in ArchiveIterator(stream):
                if record.rec_type == "metadata":
                    counts.update(anchors(json.load(record.content_stream())["Envelope"]))
    del counts[""]
    with open(output, "w", encoding="utf-8") as lines:
        lines.writelines(f"{anchor}\t{count}\n" for anchor, count in counts.most_common())


main(*sys.argv[1:])
