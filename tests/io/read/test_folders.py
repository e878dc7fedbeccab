"""Which files of a folder are read, which are left out, and which stop the job."""

import pytest

from beam_ssj import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.storage.files import locations_of

RECORDS = b'{"id":"a","text":"b"}\n{"id":"c","text":"d"}\n'


def make(folder, names, content="x"):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def found(paths, format=None):
    return [file.name for file in find_documents(locations_of(paths), ReadOptions(format))]


@pytest.mark.parametrize(
    ("data", "others", "format"),
    [
        ("a.jsonl b.jsonl c.jsonl.gz notes.txt x.json", "README.md run.py LICENSE", None),
        ("a.parquet", "dataset_info.json logo.png", None),
        ("a.json authors.json b.json", "state.json AUTHORS", None),
        ("a.txt c changes.txt", "README.txt info.json", None),
        ("a.md b.md c.md x.json", "", None),
        ("a.csv b.csv c.jsonl", "", None),
        ("part-0 part-1.txt", "README.md md5sums.txt", "jsonl"),
        ("README.md __init__.py a.py b.json", "", "files"),
        ("README.md", "", None),
    ],
)
def test_a_folder_s_data(folder, data, others, format):
    make(folder, f"{data} {others}")
    left_out = []
    files = find_documents(locations_of("*"), ReadOptions(format), left_out.extend)
    assert [file.name for file in files] == data.split()
    assert {file.name for file in left_out} == set(others.split())


@pytest.mark.parametrize("content", ['\ufeff [{"text": "a"}]', RECORDS.decode()])
def test_records_are_read_under_a_name_that_often_describes_data(folder, content):
    make(folder, "in/a.jsonl")
    (folder / "in/metadata.json").write_text(content, "utf-8")
    make(folder, "in/stats.json", '{\n "a": {"b": 1},\n "c": [\n  {},\n  {}\n ]\n}\n')
    assert found("in") == ["in/a.jsonl", "in/metadata.json"]


@pytest.mark.parametrize("name", ["book.docx", "part-00000", "_more.jsonl", "_old/a.jsonl"])
def test_a_file_that_may_be_data_stops_the_job(folder, name):
    make(folder / "in", f"a.jsonl b.jsonl {name}")
    with pytest.raises(InputError, match=f"in/{name}: "):
        found("in")
    assert found("in/[ab].jsonl") == ["in/a.jsonl", "in/b.jsonl"]


def test_markers_are_no_data(folder):
    make(folder / "in", "_k=1/a.jsonl _SUCCESS _temporary/0/b.jsonl _committed_17 .git/c.jsonl")
    assert found("in") == found("in/*") == found("in/**/*.jsonl") == ["in/_k=1/a.jsonl"]


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-1f2e.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("data/ducklake-0197f3a2-5b1c-7d3e-8f40-a1b2c3d4e5f6.parquet", "DuckLake"),
    ],
)
def test_a_lake_table_is_refused_however_it_is_reached(folder, log, kind):
    shards = ["lake/t/data/k=1/a.parquet", "lake/t/data/k=1/b.parquet"]
    make(folder, " ".join([*shards, "lake/plain/a.parquet"]))
    assert found("lake/t") == shards
    make(folder / "lake/t", f"{log} metadata/snap-1.avro")
    for paths in "lake", "lake/t/", "lake/t/data", "lake/**/*.parquet":
        with pytest.raises(InputError, match=kind):
            found(paths)
    if kind != "DuckLake":
        with pytest.raises(InputError, match=kind):
            found(shards)
    assert found(["lake/plain"]) + found(shards[0]) == ["lake/plain/a.parquet", shards[0]]


def test_a_json_file_among_shards_is_mirrored(folder, run):
    for number in range(3):
        make(folder, f"in/{number}.jsonl", f'{{"text": "line {number}"}}\n')
    make(folder, "in/big.json", '[{"text": "one"}, {"text": "two"}]')
    run("dedup", "--input", "in", "--output", "out/", "--mirror")
    assert '"two"' in (folder / "out/big.json").read_text()


def test_files_follow_the_order_of_the_inputs_and_a_named_one_is_read(folder):
    for name in "a.jsonl", "b.jsonl", "README":
        (folder / name).write_text("x")
    left_out = []
    found = find_documents(locations_of(["b.jsonl", "*", "README"]), ReadOptions(), left_out.extend)
    assert ([file.name for file in found], left_out) == (["b.jsonl", "a.jsonl", "README"], [])


def test_the_summary_names_what_was_left_out(folder, run):
    (folder / "in").mkdir()
    (folder / "in" / "README.md").write_text("b\n")
    (folder / "in" / "a.jsonl").write_bytes(RECORDS)
    outcome = run("dedup", "--input", "in", "--output", "kept.jsonl")
    assert "left out 1 file(s) that lie among the data: in/README.md" in outcome.stderr
    assert (folder / "kept.jsonl").read_bytes() == RECORDS
