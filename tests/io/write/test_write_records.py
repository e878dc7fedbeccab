"""Mirrored folders, changed texts and added fields, format by format."""

import gzip
import io
import json
import os

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from warcio.archiveiterator import ArchiveIterator

from beam_ssj import InputError, ReadDocuments, WriteRecords
from beam_ssj.fields.marked_text import spaced_marks
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.cuts import cut
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.io.storage.files import File
from beam_ssj.io.write import write_records
from beam_ssj.io.write.write_back import Changes, Selection, layout_of
from beam_ssj.rows import ready_text

MIRROR = (
    "dedup",
    "--method",
    "identical",
    "--number_rows",
    "--mirror",
    "--output",
    "out/",
    "--input",
)


def parquet(table, **settings):
    pq.write_table(pa.table(table), stream := io.BytesIO(), **settings)
    return stream.getvalue()


def wet(*texts):
    header = b"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://a.example/\r\n"
    return [b"%sContent-Length: %d\r\n\r\n%s\r\n\r\n" % (header, len(t), t) for t in texts]


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def found(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and each.name != "_SUCCESS")
    return {
        str(each.relative_to(folder)): (gzip.decompress if each.suffix == ".gz" else bytes)(
            each.read_bytes()
        )
        for each in files
    }


def test_each_file_comes_back_in_its_own_place_and_format(run, folder):
    large = b"".join(b'{"text": "line %d"}\n' % (n % 150) for n in range(300))
    files = {
        "a/1.jsonl.gz": (
            b'{"text":"x"}\n{"text":"x"}\n{"text":"y"}',
            b'{"text":"x"}\n{"text":"y"}',
        ),
        "a/deep/1.jsonl.gz": (b'{"text":"y"}\n', b""),
        "b/1.csv": (b"n;text\r\n1;x\r\n", b"n;text\r\n"),
        "b/2.json": (
            b'[{"text":"x"},{"text":"v"},{"text":"w"}]',
            b'[\n{"text":"v"},\n{"text":"w"}\n]\n',
        ),
        "b/empty.jsonl": (b"", b""),
        "b/large.jsonl": (large, large[: len(large) // 2]),
        "b/p.wet.gz": (b"".join(wet(b"x", b"p", b"q")), b"".join(wet(b"p", b"q"))),
    }
    make(folder / "in", {name: before for name, (before, _) in files.items()})
    make(
        folder / "in",
        {"a/README.md": b"x", "b/t.parquet": parquet({"text": ["x"]}, compression="gzip")},
    )
    run(*MIRROR, "in/a", *sorted((folder / "in/b").iterdir()), "--split_size", "1K")
    written = found(folder / "out")
    assert pq.read_table(io.BytesIO(written.pop("b/t.parquet"))).to_pydict() == {"text": []}
    assert written == {name: after for name, (_, after) in files.items()}
    with open(folder / "out/b/p.wet.gz", "rb") as members:
        assert len(list(ArchiveIterator(members))) == 2


def test_a_mirror_replaces_only_our_own_earlier_output(run, refused, folder):
    make(folder, {"in/a/1.txt": b"x\n", "in/b/1.txt": b"y\n"})
    run(*MIRROR, "in/*/1.txt")
    assert set(found(folder / "out")) == {"a/1.txt", "b/1.txt"}
    make(folder, {"out/a/mine.txt": b""})
    assert "holds 'a/mine.txt'" in refused(*MIRROR, "in")
    os.remove("out/a/mine.txt")
    run(*MIRROR, "in/b", "--format", "files")
    assert sorted(os.listdir("out")) == ["1.txt", "_SUCCESS"]
    assert found(folder / "out") == {"1.txt": b"y\n"}


def changed(folder, name, content, changes, columns, **settings):
    file = File(name, str(folder / name), (folder / name).write_bytes(content))
    source_split = SourceSplit(
        [Split(file, 0, True)], ReadDocuments(name, **settings).reading.options
    )
    records = pa.concat_tables(each.table for each in source_split.read()).select(
        ["record_position", "digest"]
    )
    for column in columns.items():
        records = records.append_column(*column)
    layout, out = layout_of(file, source_split.options), io.BytesIO()
    layout.write(out, changes.blocks([Selection(source_split, records)], layout), changes.added)
    return out.getvalue()


def with_texts(folder, name, content, *texts, **settings):
    column = {"text": pa.array(texts, pa.large_string())}
    return changed(folder, name, content, Changes(), column, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "around", "old", "new"),
    [
        (
            "a.jsonl",
            {},
            r'{"m":{"text":"\\"}, "n":NaN,"x":["text",{"}":1}],"text" : %s ,"z":1.10}',
            '"é"',
            r'"é, \"b\""',
        ),
        ("a.jsonl", {}, '{"text":"twice","te\\u0078t":%s}\r\n', r'"\u00e9"', r'"\u00e9, \"b\""'),
        ("a.jsonl", {"text_field": "m.t"}, '{"t":1,"M":{"a":[],"t":%s}}\n', '"é"', r'"é, \"b\""'),
        ("a.csv", {}, 'x,text,y\n"a,""\n",%s,"c"\n', "old", '"é, ""b"""'),
        ("a.tsv", {}, 'x\ttext\n"a" b\t%s\r\n', "old", 'é, "b"'),
        ("a.txt", {"format": "keyed"}, "k:%s\r\n", "old: one", 'é, "b"'),
    ],
)
def test_only_the_text_changes(folder, name, settings, around, old, new):
    written = with_texts(folder, name, (around % old).encode(), 'é, "b"', **settings)
    assert written.decode() == around % new


def test_texts_in_parquet_and_in_an_archive(folder):
    rows = [{"m": {"t": "a", "n": 1}}, {"m": None}, {"m": {"t": "c", "n": 3}}]
    content = parquet(pa.Table.from_pylist(rows), compression="brotli")
    out = io.BytesIO(with_texts(folder, "a.parquet", content, "a", "", "new", text_field="m.t"))
    assert pq.read_table(out).to_pylist() == [*rows[:2], {"m": {"t": "new", "n": 3}}]
    assert pq.read_metadata(out).row_group(0).column(0).compression == "BROTLI"
    written = with_texts(folder, "a.wet", b"".join(wet(b"a\r\n\r\nb", b"c")), "é", "c")
    assert written == b"".join(wet("é".encode(), b"c"))
    with pytest.raises(InputError, match="cannot quote"):
        with_texts(folder, "a.txt", b"a\n", "two\nlines")


def test_a_cut_through_several_items_leaves_a_list_of_as_many(folder):
    items = ["keep gone", "all", "gone é", None]
    text = pa.array(["", ready_text(item or "" for item in items)], pa.large_string())[1:]
    assert spaced_marks(text)[0].as_py().split("\n\n\n") == ["", *items[:3], ""]
    cuts = pa.table({"record_position": [0], "start": [8], "end": [25]})
    (new,), left = cut(text, np.array([0]), cuts).to_pylist(), ["keep ", "", " é", ""]
    written = with_texts(folder, "a.jsonl", json.dumps({"text": items, "n": 1}).encode(), new)
    assert written == json.dumps({"text": left, "n": 1}).encode()
    written = with_texts(folder, "a.parquet", parquet({"text": [items]}), new)
    assert pq.read_table(io.BytesIO(written)).to_pylist() == [{"text": left}]
    with pytest.raises(InputError, match="cannot be changed"):
        with_texts(folder, "a.jsonl", b'{"text": [1, 2]}', new)


def test_annotations_go_into_every_record(run, folder):
    files = {
        "a.jsonl": b'{"id":1,"text":"x"} \n{"id":2,"text":"y"}',
        "b.csv": b'id,text\r\n"a,b",z\r\nc,z',
    }
    make(folder / "in", files | {"c.parquet": parquet({"id": [7], "text": ["x"]})})
    run(*MIRROR[:3], *MIRROR[4:], *sorted((folder / "in").iterdir()), "--annotate")
    assert (folder / "out/a.jsonl").read_text() == (
        '{"id":1,"text":"x","duplicate_of":null,"similarity":null,"cluster_size":2} \n'
        '{"id":2,"text":"y","duplicate_of":null,"similarity":null,"cluster_size":1}'
    )
    assert (folder / "out/b.csv").read_bytes() == (
        b'id,text,duplicate_of,similarity,cluster_size\r\n"a,b",z,,,2\r\nc,z,"a,b",1,2'
    )
    assert pq.read_table("out/c.parquet").to_pylist() == [
        {"id": 7, "text": "x", "duplicate_of": "1", "similarity": 1, "cluster_size": 2}
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text":"x"}\n{"text":"y","similarity":1}', "has a field 'similarity'"),
        ("a.csv", b"text,Cluster_size\nx,1", "has a field 'Cluster_size'"),
        ("a.parquet", parquet({"text": ["x"], "duplicate_of": [1]}), "has a field 'duplicate_of'"),
        ("a.txt", b"x", "has no fields"),
    ],
    ids=lambda value: str(value)[:9],
)
def test_annotations_that_have_no_room_are_refused(refused, folder, name, content, message):
    make(folder, {name: content})
    assert message in refused(*MIRROR[:3], "--input", name, "--output", f"o{name}", "--annotate")


def test_one_parquet_output_gains_the_columns_of_the_folders(run, folder):
    make(folder, {f"in/year={n}/a.parquet": parquet({"text": [f"t{n}"]}) for n in (1, 2)})
    run(*MIRROR[:3], "--input", "in", "--output", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"text": ["t1", "t2"], "year": [1, 2]}


@pytest.mark.parametrize("output", [["out.parquet"], ["out/", "--mirror"]])
def test_a_file_that_is_sorted_anew_meanwhile_is_named(run, folder, monkeypatch, output):
    before, after = (
        parquet({"text": list(texts)}, compression="none") for texts in ("abcb", "acbb")
    )
    assert len(before) == len(after)
    path, select = folder / "in.parquet", write_records._selection_of
    path.write_bytes(before)

    def replaced(*arguments):
        stamp = path.stat().st_mtime_ns
        path.write_bytes(after)
        os.utime(path, ns=(stamp, stamp))
        return select(*arguments)

    monkeypatch.setattr(write_records, "_selection_of", replaced)
    with pytest.raises(AssertionError, match=r"in\.parquet: changed while the job was reading it"):
        run(*MIRROR[:3], "--input", "in.parquet", "--output", *output)
    assert set(found(folder)) == {"in.parquet"}


def test_a_users_own_texts_go_back(pipeline, folder):
    make(folder, {"in.jsonl": b'{"id":1,"text":"a","n":2}\n{"id":2,"text":"b"}\n'})
    read = ReadDocuments("in.jsonl")
    rows = (
        pipeline
        | read
        | beam.Filter(lambda row: row.id == "1")
        | beam.Map(lambda row: (row.id, "A"))
    )
    rows | WriteRecords("out.jsonl", read, new_texts=True)
    pipeline.run()
    assert (folder / "out.jsonl").read_text() == '{"id":1,"text":"A","n":2}\n'
