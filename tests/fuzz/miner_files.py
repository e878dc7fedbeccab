"""A valid file of every crawl and dump format, and the check of what the miners make of any."""

import bz2
import gzip
import io
import json
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import py7zr
import pyarrow as pa
import zstandard
from crawls import record, response, wat, zipped
from wiki_dumps import HIDDEN, dump, file_at, histories_of, page, revision

from beam_ssj import InputError
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.formats.warc import read_archive
from beam_ssj.io.formats.warc_members import ArchiveRange
from beam_ssj.revisions import diffs, rebuild
from beam_ssj.revisions.authorship.attribution import Attribution
from beam_ssj.revisions.authorship.effects import effects
from beam_ssj.revisions.authorship.page import PageHistory
from beam_ssj.revisions.formats.captures import captures_in, revisions_of
from beam_ssj.revisions.formats.stored_diffs import diffs_in, read_options
from beam_ssj.revisions.links.changes import link_changes
from beam_ssj.revisions.rows import Diff
from beam_ssj.revisions.sites import Site
from beam_ssj.revisions.transforms.row_batcher import batch_of
from beam_ssj.web.formats.count_tables import layout_of, read_counts
from beam_ssj.web.formats.crawl import links_in


class Refused(Exception):
    """The reader reported damage, which is always allowed."""


def sound(results):
    results = list(results)
    for fault in (each for each in results if isinstance(each, SkippedRecord)):
        raise Refused(str(fault))
    return results


def read_crawl(file):
    rows = []
    for links in sound(links_in(ArchiveRange(file), sound(read_archive(file)))):
        rows += links.links().to_pylist()
        assert sum(links.pages()["external_links"].to_pylist()) == len(links)
    return rows


def read_captures(file):
    return [each.text for each in revisions_of(sound(captures_in(file, sound(read_archive(file)))))]


def read_dump(file):
    """Reads it whole and in ranges, which must agree, and then as each job would."""
    (histories, faults), (parts, more) = (
        histories_of([file], size) for size in (1 << 30, file.size // 3 + 1)
    )
    assert bool(faults) == bool(more), "only one of two readings saw damage"
    sound(faults)
    found = [step for history in histories for step in history]
    assert sorted(map(repr, found)) == sorted(repr(step) for part in parts for step in part)
    for history in filter(None, histories):
        revisions = [each for _, each in history]
        rebuilt = rebuild.rebuild(list(diffs.settled(diffs.drafts(history))))
        assert [each.text for _, each in rebuilt] == [each.text for each in revisions]
        (counted,) = Attribution([PageHistory(revisions, "T", {})]).counts()
        assert len(list(effects(*counted, 15))) == len(revisions)
        list(link_changes(history, Site()))
    return {each.revision_id: each.text for _, each in found}


def read_plain_dump(file):
    """Wherever the standard library can read the file too, it must find the same texts."""
    texts = read_dump(file)
    try:
        elements = ElementTree.parse(file.path).findall("page/revision")
    except (ElementTree.ParseError, LookupError, ValueError):
        return texts
    expected = {(int(each.findtext("id")), each.findtext("text") or "") for each in elements}
    found = {(int(number), text or "") for number, text in texts.items()}
    assert {number for number, _ in found} == {number for number, _ in expected}
    assert {each for each in found if each[1]} <= expected
    return texts


def read_diffs(file):
    """No damage may give a text that was never stored, or lose one silently."""
    blocks = sound(diffs_in(Split(file, 0, True), read_options(None)))
    rows = rebuild.in_order(row for block in blocks for row in block)
    results = list(rebuild.rebuild(rows))
    texts = [each[1].text for each in results if not isinstance(each, rebuild.Fault)]
    assert set(texts) <= set(STORED_TEXTS)
    ends = [(rebuild.Neighbours.of(rows[0]), rebuild.Neighbours.of(rows[-1]))] if rows else []
    if len(texts) < len(results) or (ends and any(rebuild.missing_between(ends))):
        raise Refused
    assert len(texts) in (0, len(CHAIN))
    return texts


def read_stored_counts(file):
    layout = layout_of(file)
    tables = sound(read_counts(file, layout, ["anchor", "count"])) if layout.has_counts else []
    return [row for table in tables for row in table.to_pylist()]


class Sample(NamedTuple):
    content: bytes
    read: Callable
    has_checksum: bool = False  # then the only result that is allowed is the original one


def table(kind, rows):
    TABLE_FORMATS[kind].write(out := io.BytesIO(), rows.schema, [rows])
    return out.getvalue()


def seven_zip(content):
    with py7zr.SevenZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(content, "a.xml")
    return out.getvalue()


def arc(url, body):
    block = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + body
    return f"{url} 10.0.0.1 20080430204825 text/html {len(block)}\n".encode() + block + b"\n"


FILLER = '[[Mill|mills]] grind <ref>rye</ref> & "é". ' * 2
TEXTS = [f"{FILLER}{end}" for end in ("a", "b\n\n磨坊", "a", "=c\t,")]
EDITOR = "<parentid>1</parentid><contributor><username>A</username><id>2</id></contributor><minor/>"
XML = dump(
    page(1, *(revision(n, text, n, EDITOR) for n, text in enumerate(TEXTS[:3], 1))),
    page(2, revision(7, HIDDEN), revision(8, ""), revision(9, TEXTS[3]), ns=1, more="<redirect/>"),
    site='<sitename>W</sitename><namespaces><namespace key="1">Talk</namespace></namespaces>',
)
HTML = b"<base href=/d/><p><a href='//b.org/?a&amp;b' rel=nofollow>B <b>&eacute;</b></a><a href=x>"
WAT = [wat(f"http://{n}.com/", ("//b.org/é", "B", "nofollow"), ("/", "x")) for n in "ac"]
WARC = [
    response("http://a.com/", HTML),
    response("http://c.com/", gzip.compress(HTML, mtime=0), headers="Content-Encoding: gzip\r\n"),
]
WET = [record("conversion", text.encode()) for text in TEXTS[:2]]
ARC_HEAD = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"
ARC = [
    b"filedesc://a.arc 0.0.0.0 20080430204825 text/plain %d\n%b\n" % (len(ARC_HEAD), ARC_HEAD),
    *(arc(f"http://{n}.com/", HTML) for n in "ac"),
]
STORED = (Path(__file__).parents[1] / "revisions" / "diffs-version-1.jsonl").read_text()
CHAIN = [row for line in STORED.splitlines() if (row := Diff(**json.loads(line))).page_id == "1"]
DIFFS, STORED_TEXTS = batch_of(CHAIN, Diff).table, [row.text for _, row in rebuild.rebuild(CHAIN)]
COUNTS = pa.table(
    {"anchor": pa.array(["=a", 'b, "c"', "é"], pa.large_string()), "count": [9, 2, 1]}
)

SAMPLES = {
    "a.xml": Sample(XML, read_plain_dump),
    "utf-16.xml": Sample(XML.decode().encode("utf-16"), read_dump),
    "a.xml.gz": Sample(gzip.compress(XML, mtime=0), read_dump, True),
    "a.xml.bz2": Sample(bz2.compress(XML), read_dump, True),
    "streams.xml.bz2": Sample(
        b"".join(bz2.compress(XML[at : at + 300]) for at in range(0, len(XML), 300)),
        read_dump,
        True,
    ),
    "a.xml.xz": Sample(lzma.compress(XML), read_dump, True),
    "a.xml.lzma": Sample(lzma.compress(XML, lzma.FORMAT_ALONE), read_dump),
    "a.xml.zst": Sample(
        zstandard.ZstdCompressor(write_checksum=True).compress(XML), read_dump, True
    ),
    "a.xml.7z": Sample(seven_zip(XML), read_dump, True),
    "captures.warc": Sample(
        b"".join(WARC) + record("revisit", b"", "http://a.com/"), read_captures
    ),
    "a.wet": Sample(b"".join(WET), read_captures),
    "a.wet.gz": Sample(zipped(*WET), read_captures, True),
    "headerless.txt": Sample(b'h.com\ta b\t2\ni.com\t"c\t10\n', read_stored_counts),
}
for kind, records in {"wat": WAT, "warc": WARC, "arc": ARC}.items():
    SAMPLES[f"a.{kind}"] = Sample(b"".join(records), read_crawl)
    SAMPLES[f"a.{kind}.gz"] = Sample(zipped(*records), read_crawl, True)
for kind in TABLE_FORMATS:
    SAMPLES[f"diffs.{kind}"] = Sample(table(kind, DIFFS), read_diffs)
    SAMPLES[f"counts.{kind}"] = Sample(table(kind, COUNTS), read_stored_counts)


def check(folder, name, content):
    """Reads any bytes as this sample's format. Returns the result, or None after a refusal."""
    try:
        return SAMPLES[name].read(file_at(Path(folder, name), content))
    except (Refused, InputError):
        return None
