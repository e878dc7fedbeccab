import gzip
import random

import pytest
from crawls import record, response, wat, zipped

from beam_ssj.errors import InputError
from beam_ssj.io.formats import warc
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


def test_a_record_that_fails_its_checksum_is_not_passed_on(tmp_path):
    content = bytearray(zipped(*RECORDS))
    content[len(zipped(*RECORDS[:2])) - 6] ^= 1
    good, bad = read(tmp_path / "x.warc.gz", content)
    assert ([each.raw for each in good], len(bad)) == (RECORDS[:1], 1)


@pytest.mark.parametrize("length", [b"3", b"40", b"99999", b"x"])
def test_reading_goes_on_after_a_wrong_length(tmp_path, length):
    wrong = RECORDS[1].replace(b"Length: 14", b"Length: " + length)
    good, (bad,) = read(tmp_path / "x.warc", RECORDS[0] + wrong + RECORDS[2])
    assert [each.raw for each in good] == RECORDS[::2]
    assert bad.position == len(RECORDS[0])


@pytest.mark.parametrize("seed", range(20))
def test_random_records_are_cut_apart_and_damage_stays_local(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(warc, "_READ_BYTES", rng.randint(1, 99))
    monkeypatch.setattr(warc, "_HEADER_BYTES", 256)
    parts = [b"\r\n", b"\n", b"WARC/", b"Content-Length: 3", b"\xff", b"x" * 200]
    bodies = [b"".join(rng.choices(parts, k=rng.randrange(9))) for _ in range(9)]
    records = [record("resource", body) for body in bodies]
    good, bad = read(tmp_path / "x.warc", b"".join(records))
    assert ([each.record.raw_stream.read() for each in good], bad) == (bodies, [])
    for _ in range(10):
        damaged = bytearray(records[4])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        good, bad = read(tmp_path / "x.warc", b"".join([*records[:4], damaged, *records[5:]]))
        assert [each.raw for each in good[:3] + good[-4:]] == records[:3] + records[5:]
        assert len(good) == 9 or bad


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
