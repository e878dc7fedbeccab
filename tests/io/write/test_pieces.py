"""One file that is written in pieces must be the file that one writer would make."""

import gzip
import json
import random
import shutil
from typing import NamedTuple

import apache_beam as beam
import pyarrow.parquet as pq
import pytest

from beam_ssj import ReadDocuments, WriteRecords, WriteTable
from beam_ssj.io.storage.files import Location
from beam_ssj.io.write import pieces, sorting, staging, write_table
from beam_ssj.io.write.destination import Destination, Launch
from beam_ssj.io.write.pieces import join_pieces, joined_path, slots_for, write_piece

RECORDS = [json.dumps({"id": number, "text": f"text {number}"}) for number in range(40)]
ROWS = [f'{number},"line\n{number}"' for number in range(40)]


@pytest.fixture
def written(monkeypatch):
    """Lists the pieces of the last file that was joined."""
    found = []

    def recorded(destination, some):
        found[:] = sorted(some)
        join_pieces(destination, some)

    monkeypatch.setattr(staging, "join_pieces", recorded)
    return found


def stage(name, contents, sizes, hosts):
    here = pieces.socket.gethostname()
    for content, slot, is_here in zip(contents, slots_for(sizes), hosts, strict=True):
        launch = Launch("launch", here if is_here else "elsewhere")
        destination = Destination(Location.of(name), None, "run", launch)
        yield (
            destination,
            write_piece(destination, slot, lambda stream, it=content: stream.write(it)),
        )


@pytest.mark.parametrize("seed", range(20))
def test_pieces_of_any_kind_join_in_order_and_again_on_a_retry(folder, seed):
    rng = random.Random(seed)
    contents = [rng.randbytes(rng.randint(1, 30)) for _ in range(rng.randint(1, 6))]
    sizes = [len(each) if rng.random() < 0.8 else None for each in contents]
    name, hosts = rng.choice(["o", "o", "o.gz"]), [rng.random() < 0.7 for _ in contents]
    (destination, *_), some = zip(*stage(name, contents, sizes, hosts), strict=True)
    for _ in range(2):
        join_pieces(destination, rng.sample(some, len(some)))
        with (open if name == "o" else gzip.open)(joined_path(destination, some), "rb") as file:
            assert file.read() == b"".join(contents)


def test_a_missing_piece_or_a_wrong_size_is_noticed(folder):
    (destination, *_), some = zip(*stage("o", [b"ab", b"c"], [1, 1], [True] * 2), strict=True)
    with pytest.raises(RuntimeError, match="not as large as was planned"):
        join_pieces(destination, some)
    with pytest.raises(RuntimeError, match="planned twice"):
        join_pieces(destination, some[:1])


def test_staging_that_is_deleted_meanwhile_leaves_no_hole(folder):
    staged = stage("o", [b"a", b"b"], [1, 1], [True] * 2)
    destination, first = next(staged)
    shutil.rmtree(destination.staging_folder)
    with pytest.raises(Exception, match="No such file"):
        join_pieces(destination, [first, next(staged)[1]])


@pytest.mark.parametrize(
    ("files", "expected", "are_in_place"),
    [
        ({"a.jsonl": "\n".join(RECORDS)}, None, True),
        ({"a.jsonl": "\ufeff" + "\r\n\r\n".join(RECORDS)}, "\ufeff" + "\r\n".join(RECORDS), True),
        ({"a.csv": "\n".join(["id,text", *ROWS, ""])}, None, True),
        (
            {"a.jsonl": "\n".join(RECORDS[:20]), "b.jsonl": "\n".join(RECORDS[20:])},
            "\n".join(RECORDS),
            False,
        ),
        (
            {"a.json": f"[{RECORDS[0]}]", "b.json": "\n".join(RECORDS[1:])},
            "[\n" + RECORDS[0] + ",\n" + "\n,\n".join(RECORDS[1:]) + "\n]\n",
            False,
        ),
    ],
)
def test_records_are_written_back_by_many_tasks(
    pipeline, folder, written, files, expected, are_in_place
):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode())
    read, output = ReadDocuments(list(files), split_size=100), f"out-{next(iter(files))}"
    with pipeline:
        pipeline | read | WriteRecords(output, read)
    assert (folder / output).read_bytes().decode() == (expected or "".join(files.values()))
    assert len(written) > 3
    assert all(piece.placed_bytes for piece in written) == are_in_place


class Row(NamedTuple):
    text: str
    number: int


@pytest.mark.parametrize("name", ["o.tsv", "o.tsv.gz"])
def test_a_table_is_merged_by_many_tasks(pipeline, folder, written, monkeypatch, name):
    monkeypatch.setattr(sorting, "CHUNK_BYTES", 2000)
    monkeypatch.setattr(sorting, "RANGE_BYTES", 1)
    # Some texts differ only beyond the length of a short key.
    rows = [Row("abc"[n % 3] * (n % 7 * 50) + str(n % 5), n) for n in range(300)]
    with pipeline:
        pipeline | beam.Create(rows) | WriteTable(name)
    with (open if name == "o.tsv" else gzip.open)(name, "rt") as file:
        assert file.read() == "".join(f"{a}\t{b}\n" for a, b in [Row._fields, *sorted(rows)])
    assert len(written) > 3


def test_parquet_is_sorted_by_many_tasks_into_the_same_bytes(folder, monkeypatch):
    rows, slots, write_range = (
        [Row(str(n * 7 % 300), n) for n in range(300)],
        [],
        staging._write_range,
    )

    def recorded(target, slot, tables):
        slots.append(slot)
        return write_range(target, slot, tables)

    monkeypatch.setattr(staging, "_write_range", recorded)
    for name in "one.parquet", "many.parquet":
        with beam.Pipeline("FnApiRunner") as pipeline:
            pipeline | beam.Create(rows) | WriteTable(name)
        monkeypatch.setattr(sorting, "CHUNK_BYTES", 500)
        monkeypatch.setattr(sorting, "RANGE_BYTES", 1)
    assert slots[0].total == 1 < slots[-1].total
    assert (folder / "many.parquet").read_bytes() == (folder / "one.parquet").read_bytes()
    assert pq.read_table("many.parquet").to_pylist() == [row._asdict() for row in sorted(rows)]


@pytest.mark.parametrize("split_size", [100, 10**6])
def test_a_commit_can_be_repeated(pipeline, folder, monkeypatch, split_size):
    (folder / "in.jsonl").write_text(content := "\n".join(RECORDS))
    commit = write_table._commit
    monkeypatch.setattr(write_table, "_commit", lambda *given: [*commit(*given), *commit(*given)])
    read = ReadDocuments("in.jsonl", split_size=split_size)
    with pipeline:
        pipeline | read | WriteRecords("out.jsonl", read)
    assert (folder / "out.jsonl").read_text() == content
    assert sorted(path.name for path in folder.iterdir()) == ["in.jsonl", "out.jsonl"]
