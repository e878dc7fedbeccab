import gzip
import io
import random
import zipfile

import pytest
import zstandard
from crawls import record, response, wat, zipped

from beam_ssj.errors import InputError
from beam_ssj.io.formats import warc, warc_members
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_of
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.storage.files import File

RECORDS = [record("conversion", f"text {number}\r\n\r\nmore".encode()) for number in range(3)]


def file_at(path, content=None):
    if content is not None:
        path.write_bytes(content)
    return File(path.name, str(path), path.stat().st_size)


def read(path, content=None):
    found = list(warc.read_archive(file_at(path, content)))
    bad = [each for each in found if isinstance(each, SkippedRecord)]
    return [each for each in found if not isinstance(each, SkippedRecord)], bad


def documents(file, **options):
    reader = format_of(file, ReadOptions(**options))
    (chunk,) = reader.read(Split(file, 0, True))
    return reader, chunk


@pytest.mark.parametrize(
    ("name", "records"),
    [
        ("cc2016-onemember.wet.gz", 26),
        ("cc2017-nolinks.wat", 3),
        ("clueweb09-ja.warc.gz", 30),
        ("iah2008.arc.gz", 300),
        ("ipwb-dates.warc", 5),
        ("wget-angle-uri.warc.gz", 6),
    ],
)
def test_real_files_are_cut_without_losing_a_byte(data, name, records):
    stored = (data / "web" / name).read_bytes()
    whole = gzip.decompress(stored) if name.endswith(".gz") else stored
    good, bad = read(data / "web" / name)
    assert (len(good), bad) == (records, [])
    assert b"".join(each.raw for each in good) == whole
    assert all(whole.startswith(each.raw, each.offset) for each in good)


@pytest.mark.parametrize(
    ("name", "records", "cause"),
    [("cc2016-truncated.wet.gz", 16, "truncated"), ("cc2016-lf.wat.gz", 15, "carriage returns")],
)
def test_real_damage_is_named(data, name, records, cause):
    good, (bad,) = read(data / "web" / name)
    assert len(good) == records
    assert cause in bad.cause


@pytest.mark.parametrize("name", ["x.warc", "x.warc.gz"])
def test_a_cut_anywhere_in_a_record_is_found_and_earlier_ones_are_kept(tmp_path, name):
    pack, closing = (zipped, 0) if name.endswith(".gz") else (lambda *all_: b"".join(all_), 4)
    whole = pack(*RECORDS)
    for size in range(len(pack(*RECORDS[:2])) + 1, len(whole) - closing, 3):
        good, (bad,) = read(tmp_path / name, whole[:size])
        assert len(good) in (1, 2)
        assert [each.raw for each in good] == RECORDS[: len(good)]
        assert bad.position == sum(len(each.raw) for each in good)
    assert len(good) == 2


def test_a_record_that_fails_its_checksum_is_not_passed_on_but_the_next_is(tmp_path):
    content = bytearray(zipped(*RECORDS))
    content[len(zipped(*RECORDS[:2])) - 6] ^= 1
    good, bad = read(tmp_path / "x.warc.gz", content)
    assert ([each.raw for each in good], len(bad)) == (RECORDS[::2], 1)


@pytest.mark.parametrize("length", [b"3", b"40", b"99999", b"9" * 11, b"9" * 5000, b"x"])
def test_reading_goes_on_after_a_wrong_length(tmp_path, length):
    wrong = RECORDS[1].replace(b"Length: 14", b"Length: " + length)
    good, (bad,) = read(tmp_path / "x.warc", RECORDS[0] + wrong + RECORDS[2])
    assert [each.raw for each in good] == RECORDS[::2]
    assert bad.position == len(RECORDS[0])
    assert "carriage" not in bad.cause


@pytest.mark.parametrize("seed", range(20))
def test_random_records_are_cut_apart_and_damage_stays_local(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for name in "READ_BYTES", "_HELD_BYTES":
        monkeypatch.setattr(warc_members, name, rng.randint(1, 99))
    monkeypatch.setattr(warc, "_HEADER_BYTES", 256)
    parts = [b"\r\n", b"\n", b"WARC/", b"Content-Length: 3", b"\xff", b"x" * 200]
    bodies = [b"".join(rng.choices(parts, k=rng.randrange(9))) for _ in range(9)]
    records = [record("resource", body) for body in bodies]
    good, bad = read(tmp_path / "x.warc", b"".join(records))
    assert ([each.block for each in good], bad) == (bodies, [])
    for _ in range(10):
        damaged = bytearray(records[4])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        good, bad = read(tmp_path / "x.warc", b"".join([*records[:4], damaged, *records[5:]]))
        assert [each.raw for each in good[:3] + good[-4:]] == records[:3] + records[5:]
        assert len(good) == 9 or bad


def test_a_record_cut_anywhere_never_lends_its_url_to_the_next(tmp_path):
    cut, after = (response(f"http://{name}.org/", name.encode()) for name in ("cut", "after"))
    for size in range(1, len(cut) - 4):
        good, bad = read(tmp_path / "x.warc", RECORDS[0] + cut[:size] + after + RECORDS[1])
        assert good[-2].raw == after, size
        assert all(each.url != "http://cut.org/" for each in good), size
        assert len(bad) == 1


@pytest.mark.parametrize(
    ("name", "pack"),
    [("x.warc.gz", zipped), ("x.warc.zst", zstandard.ZstdCompressor(write_checksum=True).compress)],
)
def test_damage_anywhere_in_a_member_costs_only_its_record(tmp_path, name, pack):
    before, member, after = map(pack, RECORDS)
    for at in range(10, len(member), 5):
        for damaged in member[:at], member[:at] + b"\xa5\x5a" + member[at + 2 :]:
            good, bad = read(tmp_path / name, before + damaged + after)
            assert ([each.raw for each in good], len(bad)) == (RECORDS[::2], 1), at


@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_zstandard_frames_are_read_with_the_files_dictionary(tmp_path, pack):
    dictionary = zstandard.train_dictionary(512, [record("x", b"%d" % n) for n in range(99)])
    stored = pack(dictionary.as_bytes())
    frames = map(zstandard.ZstdCompressor(dict_data=dictionary).compress, RECORDS)
    content = b"\x5d\x2a\x4d\x18" + len(stored).to_bytes(4, "little") + stored + b"".join(frames)
    good, bad = read(tmp_path / "x.warc.zst", content)
    assert ([each.raw for each in good], bad) == (RECORDS, [])
    for size in 20, -3:
        assert "truncated" in read(tmp_path / "x.warc.zst", content[:size])[1][0].cause


def test_a_wacz_file_is_the_archives_in_it(tmp_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wacz:
        wacz.writestr("indexes/index.cdx.gz", zipped(b"no record"))
        wacz.writestr("archive/b.warc", RECORDS[2], zipfile.ZIP_DEFLATED)
        wacz.writestr("archive/a.warc.gz", zipped(*RECORDS[:2]))
    good, bad = read(tmp_path / "x.wacz", content.getvalue())
    assert ([each.raw for each in good], bad) == (RECORDS, [])
    good, (bad,) = read(tmp_path / "x.wacz", content.getvalue()[:-30])
    assert not good
    assert "WACZ" in bad.cause


def test_segments_are_put_together_or_named(tmp_path):
    def segment(kind, content, fields):
        return record(kind, content).replace(b"\r\n", b"\r\n" + fields + b"\r\n", 1)

    first = segment("resource", b"one ", b"WARC-Record-ID: <a>\r\nWARC-Segment-Number: 1")
    fields = (
        b"WARC-Segment-Origin-ID: <a>\r\nWARC-Segment-Number: 2\r\nWARC-Segment-Total-Length: 7"
    )
    last = segment("continuation", b"two", fields)
    (whole, _), _ = read(tmp_path / "x.warc", first + last + RECORDS[0])
    assert (whole.block, whole.raw, whole.problem) == (b"one two", first + last, "")
    for rest in b"", RECORDS[0]:
        assert "segmented" in read(tmp_path / "x.warc", first + rest)[0][0].problem


def test_resources_are_documents_and_mislabelled_files_are_not(tmp_path):
    records = [
        record("resource", b"<p>stored", content_type="text/html"),
        record("resource", b"a log", "metadata://crawler/log"),
        response("http://a.org/", b"%PDF-1.4 obj"),
        response("http://a.org/", b"PK\x03\x04", "text/plain"),
    ]
    _, chunk = documents(file_at(tmp_path / "x.warc", b"".join(records)))
    assert (chunk.texts.to_pylist(), chunk.records.blanks) == (["stored"], 3)


def test_an_oversized_record_is_marked_and_not_held(tmp_path, monkeypatch):
    monkeypatch.setattr(warc, "MAX_DOCUMENT_BYTES", 100)
    (large, after), bad = read(tmp_path / "x.warc", record("resource", bytes(1 << 21)) + RECORDS[0])
    assert "larger" in large.problem
    assert len(large.raw) < 1 << 19
    assert (after.raw, bad) == (RECORDS[0], [])


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"<html>", "not a WARC"), (zipped(*RECORDS), ".gz")]
)
def test_other_files_are_told_what_they_are(tmp_path, content, cause):
    good, (bad,) = read(tmp_path / "x.wat", content)
    assert not good
    assert cause in bad.cause


def test_two_captures_of_a_url_are_two_documents(tmp_path):
    page = response("http://a.org/", b"<p>one<style>p {}</style><p>two")
    image = response("http://a.org/i", b"GIF", "image/gif")
    _, chunk = documents(file_at(tmp_path / "x.warc", page + page + image), keep_raw=True)
    assert chunk.ids.to_pylist() == ["http://a.org/ 0", f"http://a.org/ {len(page)}"]
    assert chunk.texts.to_pylist() == ["one two"] * 2
    assert (chunk.records.raw.to_pylist(), chunk.records.blanks) == ([page] * 2, 1)


def test_an_arc_files_preamble_and_records_make_an_arc_file(data, tmp_path):
    reader, chunk = documents(file_at(data / "web" / "iah2008.arc.gz"), keep_raw=True)
    content = reader.preamble() + b"".join(chunk.records.raw.to_pylist()[:9])
    _, again = documents(file_at(tmp_path / "x.arc", content))
    assert again.texts.to_pylist() == chunk.texts.to_pylist()[:9]
    assert len(again.texts) == 9


def test_a_header_can_be_the_id(data):
    _, chunk = documents(file_at(data / "web" / "clueweb09-ja.warc.gz"), id_field="WARC-TREC-ID")
    assert chunk.ids[0].as_py() == "clueweb09-ja0016-50-00000"
    assert "ブリーフケース" in chunk.texts[0].as_py()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [("x.warc", RECORDS[0], "--format wet"), ("x.wet", wat("http://a.org/"), "a WAT file")],
)
def test_the_wrong_kind_of_archive_is_refused(tmp_path, name, content, advice):
    with pytest.raises(InputError, match=advice):
        documents(file_at(tmp_path / name, content))
