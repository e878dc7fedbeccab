"""Seeded random input for each parser, against the obvious way to get the same answer."""

import bz2
import gzip
import io
import json
import random
from itertools import accumulate, pairwise

import py7zr
import pytest
from wiki_dumps import busy_dump, dump, file_at, histories_of, page, ranges_of, revision, texts_in

from beam_ssj.io.storage.files import DamagedFile, open_file
from beam_ssj.revisions import bz2_blocks, recompressed
from beam_ssj.revisions.formats import dump_ranges, stream_ranges
from beam_ssj.revisions.mediawiki import Export, Malformed, revision_of
from beam_ssj.revisions.sections import Chunk, sections
from beam_ssj.revisions.sites import Page
from beam_ssj.revisions.text_extraction import extract_texts


def cuts(rng, size, count):
    return list(pairwise([0, *sorted(rng.sample(range(1, size), count)), size]))


def in_streams(rng, content, count):
    return b"".join(bz2.compress(content[a:b], 1) for a, b in cuts(rng, len(content), count))


@pytest.mark.parametrize("seed", range(4))
def test_any_ranges_of_bz2_give_each_block_once(monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(bz2_blocks, "_SCAN_BYTES", rng.choice([61, 4099]))
    words = [rng.randbytes(9) for _ in range(9)]
    content = b"".join(rng.choices(words, k=40_000))
    packed = in_streams(rng, content, seed) + bz2.compress(b"")
    stream, bounds = io.BytesIO(packed), cuts(rng, len(packed), 9)
    found = [block for each in bounds for block in bz2_blocks.blocks(stream, *each)]
    assert len(found) > 3
    assert b"".join(block.content for block in found) == content
    kept = [recompressed.Recompressed.read(stream, *each) for each in bounds]
    assert [block for each in kept for block in each.blocks()] == found


def test_marks_are_found_at_every_bit():
    rng = random.Random(0)
    for bit in range(64):
        magic = rng.choice([bz2_blocks._BLOCK, bz2_blocks._END])
        bits = f"{rng.getrandbits(128):0128b}"
        planted = int(f"{bits[:bit]}{magic:048b}{bits[bit + 48 :]}", 2).to_bytes(16)
        assert bz2_blocks._find_marks(planted) == [(bit, magic)]


def test_damaged_bz2_never_passes_for_sound():
    rng = random.Random(0)
    content = rng.randbytes(600)
    packed = in_streams(rng, content, 2)
    for _ in range(300):
        flipped = bytearray(packed)
        flipped[rng.randrange(len(packed))] ^= 1 << rng.randrange(8)
        found = [block.content for block in bz2_blocks.blocks(io.BytesIO(flipped), 0)]
        assert None in found or b"".join(found) == content
        assert all(block in content for block in found if block)


def test_damage_around_any_mark_is_reported_wherever_the_ranges_meet():
    parts = [random.Random(number).randbytes(20) for number in range(3)]
    streams = [bz2.compress(part) for part in parts]
    packed, ends = b"".join(streams), list(accumulate(map(len, streams)))
    near = [at for end in [0, *ends] for at in range(end - 12, end + 12) if 0 < at < len(packed)]
    for at in near:
        damaged = io.BytesIO(packed[:at] + bytes([packed[at] ^ 0x10]) + packed[at + 1 :])
        for border in near[::3]:
            ranges = (0, border), (border, len(packed))
            found = [
                block.content for each in ranges for block in bz2_blocks.blocks(damaged, *each)
            ]
            assert None in found or found == parts, (at, border)


def test_only_padding_may_follow_the_last_bz2_stream():
    def read(rest):
        return [block.content for block in bz2_blocks.blocks(io.BytesIO(packed + rest), 0)]

    packed = bz2.compress(b"text")
    assert read(bytes(100)) == [b"text"]
    assert read(packed[:7]) == read(b"other") == [b"text", None]


TAGS = [b"<page>", b"</page>", b"<revision a='1'>", b"</revision\n>", b"</mediawiki>"]
OTHERS = [b"<pages>", b"<", b"&lt;page>", b"x" * 1019, b"<text>", b"\n", b"-->"]
HIDING = [b"<!-- <page> -->", b"<![CDATA[</revision>]]>"]


@pytest.mark.parametrize("seed", range(50))
def test_sections_do_not_depend_on_where_reads_end(seed):
    rng = random.Random(seed)
    parts = rng.choices(TAGS + OTHERS + HIDING, k=60)
    content = b"".join(parts)
    starts = [len(b"".join(parts[:index])) for index, part in enumerate(parts) if part in TAGS]
    expected = [(a, content[a:b]) for a, b in pairwise([*starts, len(content)])]
    chunks = [Chunk(content[a:b], a, True) for a, b in cuts(rng, len(content), 4 * seed)]
    found = list(sections(chunks, is_whole_file=True))
    assert [(section.position, section.content) for section in found] == expected
    assert all(section.content.startswith(f"<{section.name}".encode()) for section in found)


def steps_of(file, split_size):
    histories, faults = histories_of([file], split_size)
    return [step for steps in histories for step in steps], faults


@pytest.mark.parametrize("name", ["a.xml", "a.xml.bz2"])
def test_steps_are_the_same_at_any_split_size(tmp_path, name):
    rng, content = random.Random(0), busy_dump(words=3)
    file = file_at(tmp_path / name, in_streams(rng, content, 40) if "bz2" in name else content)
    whole, faults = steps_of(file, 1 << 30)
    texts = [(revision.revision_id, revision.text) for _, revision in whole]
    assert (texts, faults) == (list(texts_in(io.BytesIO(content))), [])
    for _ in range(6):
        assert steps_of(file, int(400 * 60 ** rng.random())) == (whole, [])


def small_pages():
    """Page 3 comes twice, and page 5 has no revisions."""
    numbers = enumerate([*range(1, 40), 3])
    histories = ((n, [revision(3 * at + r + 1, f"a {r}") for r in range(3)]) for at, n in numbers)
    return dump(*(page(n, *revisions * (n != 5)) for n, revisions in histories))


@pytest.mark.parametrize("split_size", [1, 700, 5000])
def test_a_stream_is_unpacked_once_and_cut_between_pages(tmp_path, monkeypatch, split_size):
    expected = histories_of([file_at(tmp_path / "a.xml", small_pages())])
    file = file_at(tmp_path / "a.xml.gz", gzip.compress(small_pages()))
    monkeypatch.setattr(dump_ranges, "_READ_BYTES", 1500)
    monkeypatch.setattr(dump_ranges, "streamed", None)  # which only the readers would use
    assert len(ranges_of(file, split_size)) > 2
    assert histories_of([file], split_size) == expected


def test_the_rest_of_a_bulky_or_damaged_stream_is_read_from_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(dump_ranges, "_READ_BYTES", 1500)
    monkeypatch.setattr(dump_ranges, "_START_BYTES", 1500)
    damaged = file_at(tmp_path / "b.xml.gz", gzip.compress(small_pages(), 0)[:-4000])
    histories, faults = histories_of([damaged])
    assert (len(histories) > 20, len(faults)) == (True, 1)
    assert histories_of([damaged], 2000) == (histories, faults)

    monkeypatch.setattr(stream_ranges, "_MOST_FILE_BYTES", 1000)
    file = file_at(tmp_path / "a.xml.gz", gzip.compress(small_pages()))
    *early, last = ranges_of(file, 2000)
    assert (len(early) > 1, last.recompressed) == (True, None)
    assert histories_of([file], 2000) == histories_of([file])


def test_a_block_within_a_huge_page_is_with_recompressed_blocks(tmp_path, monkeypatch):
    content = dump(page(1, *(revision(number, f"text {number}") for number in range(200))))
    streams = [bz2.compress(content[at : at + 300]) for at in range(0, len(content), 300)]
    file = file_at(tmp_path / "a.xml.bz2", b"".join(streams))
    unpacked, unpack = [], bz2_blocks._unpacked
    monkeypatch.setattr(bz2_blocks, "_unpacked", lambda data: unpacked.append(data) or unpack(data))
    assert len(steps_of(file, 3 * file.size)[0]) == 200
    assert len(streams) <= len(unpacked) < 1.25 * len(streams)


@pytest.mark.parametrize("version", range(3, 12))
def test_each_schema_is_read_and_unknown_elements_are_not(tmp_path, version):
    by = "<contributor><new/><ip>x</ip></contributor><new><id>9</id></new>"
    content = dump("<new/>", page(1, revision(1, "a", more=by), "<upload/>", more="<new/>"))
    root = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.{version}/">'
    file = file_at(tmp_path / "a.xml", content.replace(b"<mediawiki>", root.encode()))
    [(_, found)], faults = steps_of(file, 1 << 30)
    assert (found.revision_id, found.contributor, found.text, faults) == ("1", "x", "a", [])


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (b"&lt;&#233;&#x41;&#13;\r\n\xf0\x9f\x98\x80 ", "<éA\r\n😀 "),
        (b"a<!-- <text>b</text> --><![CDATA[<&]]>c", "a<&c"),
        *((bad, None) for bad in (b"&no;", b"&#1;", b"\xc3", b"\xed\xa0\x80", b"a<b/>")),
    ],
)
def test_a_text_is_read_by_the_rules_of_xml(tmp_path, written, text):
    content = dump(page(1, revision(1, "@"))).replace(b"@", written)
    steps, faults = steps_of(file_at(tmp_path / "a.xml", content), 1 << 30)
    assert ([found.text for _, found in steps], len(faults)) == (([text], 0) if text else ([], 1))


def test_without_a_namespace_element_the_title_decides(tmp_path):
    titles = ["Talk:A", "Talk: A", "Other:A", "Talk"]
    pages = (
        page(n, revision(n, "a")).replace("<ns>0</ns>", "").replace(f"Page {n}", title)
        for n, title in enumerate(titles, 1)
    )
    content = dump(*pages, site='<namespaces><namespace key="1">Talk</namespace></namespaces>')
    steps, _ = steps_of(file_at(tmp_path / "a.xml", content), 1 << 30)
    assert [found[1:3] for _, found in steps] == list(zip(titles, [1, 0, 0, 0], strict=True))


USUAL = ["a", "word " * 20, "\n", "\t", "\r", "\r\n", "é", "漢", "😀", "\ufffd", "]", ">", "\x7f"]
USUAL += ["&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&#039;", "&#13;"]
ODD = [b"&#233;", b"&#x41;", b"&#1;", b"&#;", b"&no;", b"&", b"]]>", b"\x01", b"<b/>", b"<!-- -->"]
ODD += [b"<![CDATA[<]]>", b"\xc3", b"\xc0\x80", b"\xe0\x80\x80", b"\xed\xa0\x80", b"\xef\xbf\xbe"]
ODD += [b"\xf4\x90\x80\x80", b"\xf0\x80\x80\x80", b"\x80", b"<![CDATA[<text>a</text>]]>"]


def test_extracted_texts_equal_the_xml_parsers():
    def read(chunks):
        for section in sections(chunks, is_whole_file=True):
            found = section.name
            try:
                if section.name == "revision":
                    (element,) = export.revision_elements([section.content])
                    found = revision_of(page, element, section.texts)
            except Malformed as error:
                found = str(error)
            yield section.position, found

    rng, export, unparsed = random.Random(0), Export.from_start(dump()), 0
    page = Page("1", "T", 0, False, export.site)
    for _ in range(3000):
        parts = [each.encode() for each in rng.choices(USUAL, k=rng.randrange(30))]
        parts.insert(rng.randint(0, len(parts)), rng.choice([b"", rng.choice(ODD)]))
        more = rng.choice(
            [
                *[""] * 8,
                "<!-- <text>a</text> -->",
                "<content><text>a</text></content>",
                "<texts>a</texts>",
            ]
        )
        xml = revision(1, "@", more=more).encode().replace(b"@", b"".join(parts))
        chunks = [Chunk(xml[a:b], a, True) for a, b in cuts(rng, len(xml), rng.choice([0, 3, 30]))]
        without_texts = list(extract_texts(chunks, unescapes=True))
        assert list(read(without_texts)) == list(read(chunks))
        unparsed += any(chunk.extracted.texts for chunk in without_texts)
    assert unparsed > 1000


def test_positions_hold_where_texts_are_dropped_or_too_long_to_extract(monkeypatch):
    monkeypatch.setattr("beam_ssj.revisions.text_extraction.MAX_TEXT_BYTES", 40)
    rng, xml = random.Random(0), busy_dump(words=12)
    chunks = [Chunk(xml[a:b], a, True) for a, b in cuts(rng, len(xml), len(xml) // 90)]
    expected = [section[:2] for section in sections(chunks, is_whole_file=True)]
    for unescapes in False, True:
        shorter = list(extract_texts(chunks, unescapes))
        assert any(chunk.extracted.ends for chunk in shorter)
        assert [section[:2] for section in sections(shorter, is_whole_file=True)] == expected


def test_a_declared_encoding_is_followed(tmp_path):
    content = b'<?xml version="1.0" encoding="ISO-8859-1"?>' + dump(page(1, revision(1, "é")))
    [(_, found)], _ = steps_of(file_at(tmp_path / "a.xml", content), 1 << 30)
    assert found.text == "Ã©"


def test_numbers_too_large_for_a_column_are_kept_out(tmp_path):
    stub = revision(2, "").replace("<text>", f'<text deleted="deleted" bytes="{10**30}">')
    content = dump(page(1, revision(1, "a"), ns=10**30), page(2, stub))
    [(_, found)], faults = steps_of(file_at(tmp_path / "a.xml", content), 1 << 30)
    assert (found.length, "too large" in faults[0].cause) == (None, True)


def archived(content, codec, names=("a.xml",)):
    stream = io.BytesIO()
    with py7zr.SevenZipFile(stream, "w", filters=[codec]) as archive:
        for name in names:
            archive.writestr(content, name)
    return stream.getvalue()


def unpacked(path, archive):
    try:
        with open_file(file_at(path, archive)) as stream:
            return stream.read()
    except DamagedFile as damage:
        return str(damage)


@pytest.mark.parametrize("codec", ["LZMA", "LZMA2", "BZIP2", "DEFLATE", "ZSTD", "COPY"])
def test_7z_gives_its_file_or_reports_damage(tmp_path, monkeypatch, codec):
    monkeypatch.setattr("beam_ssj.io.storage.seven_zip._READ_BYTES", 500)
    rng, path = random.Random(codec), tmp_path / "a.7z"
    content = json.dumps(rng.choices(range(99), k=3000)).encode()
    settings = {"id": getattr(py7zr, f"FILTER_{codec}")} | (
        {"preset": 0} if "LZMA" in codec else {}
    )
    archive = archived(content, settings)
    assert unpacked(path, archive) == content
    for _ in range(15):
        flipped = bytearray(archive)
        flipped[rng.randrange(len(archive))] ^= 1 << rng.randrange(8)
        found = unpacked(path, flipped)
        assert found == content or "damaged .7z" in found
        assert "damaged .7z" in unpacked(path, archive[: rng.randrange(len(archive))])
    assert "holds 2" in unpacked(path, archived(content, settings, ["a", "b"]))
