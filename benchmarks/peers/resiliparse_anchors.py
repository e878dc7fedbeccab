"""Anchor counts by FastWARC and Resiliparse: PROCESSES OUTPUT WARC..., a file a task."""

import functools
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import can_ada
from fastwarc.warc import ArchiveIterator, WarcRecordType
from publicsuffixlist import PublicSuffixList
from resiliparse.parse.encoding import detect_encoding
from resiliparse.parse.html import HTMLTree

SUFFIXES = PublicSuffixList(only_icann=True)


@functools.lru_cache(1 << 16)
def domain(host):
    return host if host[-1:].isdigit() else SUFFIXES.privatesuffix(host) or host


def anchors(record):
    content = record.reader.read()
    charset = record.http_charset or detect_encoding(content, from_html_meta=True)
    document = HTMLTree.parse_from_bytes(content, charset).document
    base = can_ada.parse(record.headers["WARC-Target-URI"])
    own = domain(base.hostname)
    if named := document.query_selector("base[href]"):
        with suppress(ValueError):
            base += named["href"]
    for link in document.query_selector_all("a[href]"):
        try:
            target = base + link["href"]
        except ValueError:
            continue
        if target.protocol in ("http:", "https:") and domain(target.hostname) != own:
            yield " ".join(link.text.lower().split())


def count(path):
    counts = Counter()
    with open(path, "rb") as stream:
        for record in ArchiveIterator(stream, record_types=WarcRecordType.response):
            if record.http_content_type == "text/html":
                counts.update(anchors(record))
    return counts


def main(processes, output, *paths):
    counts = Counter()
    with ProcessPoolExecutor(int(processes)) as pool:
        for more in pool.map(count, paths):
            counts.update(more)
    del counts[""]
    with open(output, "w", encoding="utf-8") as lines:
        lines.writelines(f"{anchor}\t{count}\n" for anchor, count in counts.most_common())


if __name__ == "__main__":
    main(*sys.argv[1:])
