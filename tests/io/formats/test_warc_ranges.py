import gzip
import random
from pathlib import Path

import pytest
import zstandard
from crawls import record, response

from beam_ssj.io.formats import warc_members, warc_ranges
from beam_ssj.io.formats.warc import ArchiveReader, read_archive
from beam_ssj.io.storage.files import File

PACKERS = {".gz": lambda content: gzip.compress(content, 1), ".zst": zstandard.compress, "": bytes}


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(warc_ranges, "RANGE_BYTES", 300_000)


def pages(count, seed=0):
    rng, link = random.Random(seed), '<a href="//x.org">{}</a><a href="http://[">!</a><!--{}-->'
    bodies = (link.format(number % 7, rng.randbytes(20_000).hex()) for number in range(count))
    return [response(f"http://a{seed}.com/{n % 5}", body.encode()) for n, body in enumerate(bodies)]


def ranges_that_equal_the_whole(path, content):
    path.write_bytes(content)
    file, found, before = File(path.name, str(path), len(content)), [], 0
    parts = list(filter(None, map(warc_ranges.aligned, warc_ranges.rough_ranges(file))))
    for reader in map(ArchiveReader, parts):
        found += [each._replace(offset=each.offset + before) for each in reader]
        before += reader.size
    assert found == list(read_archive(file))
    return parts


@pytest.mark.parametrize("codec", PACKERS)
def test_no_range_begins_in_an_archive_that_was_crawled(tmp_path, codec):
    pack = PACKERS[codec]
    crawled = response("http://b.com/", b"".join(map(pack, pages(50, seed=1))), "application/warc")
    content = b"".join(map(pack, [*pages(30), crawled, *pages(45)]))
    assert pack(pages(50, seed=1)[25])[10:200] in content  # it is stored as it came
    assert len(ranges_that_equal_the_whole(tmp_path / f"a.warc{codec}", content)) > 2


def test_a_plain_file_is_split_up_to_its_first_damage(tmp_path):
    records = pages(45)
    records[2] = response("http://a.com/" + "x" * 40_000, b"")
    records[20] = records[20][:-3000]
    (tmp_path / "a.warc").write_bytes(content := b"".join(records))
    file = File("a.warc", str(tmp_path / "a.warc"), len(content))
    starts = [part.start for part in warc_ranges.rough_ranges(file)]
    assert starts == [sum(map(len, records[:count])) for count in (0, 8, 16)]


def test_frames_with_a_dictionary_are_split(tmp_path):
    dictionary = zstandard.train_dictionary(2000, [each[:400] for each in pages(100)])
    stored, pack = dictionary.as_bytes(), zstandard.ZstdCompressor(dict_data=dictionary).compress
    start = b"\x5d\x2a\x4d\x18" + len(stored).to_bytes(4, "little") + stored
    content = start + b"".join(map(pack, pages(45)))
    assert len(ranges_that_equal_the_whole(tmp_path / "a.warc.zst", content)) == 3


def test_a_file_of_one_member_and_a_segmented_record_stay_whole(tmp_path):
    path, noise = tmp_path / "a.warc.gz", random.Random(0).randbytes
    assert len(ranges_that_equal_the_whole(path, gzip.compress(b"".join(pages(45)), 1))) == 1

    def segment(number):
        fields = f"WARC-Segment-Number: {number}\r\nWARC-Segment-Origin-ID: 1\r\nWARC-Record-ID: 1"
        fields += "\r\nWARC-Segment-Total-Length: 900000" * (number == 45)
        kind = "response" if number == 1 else "continuation"
        return gzip.compress(record(f"{kind}\r\n{fields}", noise(20_000)), 1)

    assert len(ranges_that_equal_the_whole(path, b"".join(map(segment, range(1, 46))))) == 1


@pytest.mark.parametrize("job", ["anchors", "revisions"])
def test_splitting_changes_no_row_offset_or_count(run, refused, monkeypatch, job):
    monkeypatch.setattr(warc_members, "READ_BYTES", 1 << 30)  # or some damaged bytes would count
    members = list(map(PACKERS[".gz"], pages(65)))
    for damaged in 25, 50:
        members[damaged] = members[damaged][:-3000]
    Path("a.warc.gz").write_bytes(b"".join(members))

    def outcome():
        command = job, "--input", "a.warc.gz", "--output", "out.tsv"
        counters = run(*command, "--skip_bad_records").counters
        counters.pop("shuffled_rows", None)
        errors = [
            line.split("\t")[:3] for line in Path("out.tsv.errors.tsv").read_text().split("\n")
        ]
        return counters, Path("out.tsv").read_text(), errors

    split, message = outcome(), refused(job, "--input", "a.warc.gz", "--output", "-")
    monkeypatch.setattr(warc_ranges, "RANGE_BYTES", 1 << 30)
    assert split == outcome()
    assert split[0]["bad_records"] == {"anchors": 65, "revisions": 2}[job]
    assert any(f"byte {position}:" in message for *_, position in split[2][1:-1])
