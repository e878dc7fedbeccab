"""Beam's HadoopFileSystem and the real client, against a stand-in for WebHDFS on loopback."""

import os
import threading
from http.server import ThreadingHTTPServer

import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from web_hdfs import WebHdfs

from beam_ssj import Index
from beam_ssj.io.storage.files import Location, find_files


@pytest.fixture
def server(tmp_path, cloud_extra):
    with ThreadingHTTPServer(("127.0.0.1", 0), WebHdfs) as server:
        server.root = tmp_path / "hdfs"
        server.root.mkdir()
        server.flags = "--hdfs_host=127.0.0.1", f"--hdfs_port={server.server_port}", "--hdfs_user=u"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@pytest.mark.parametrize("top", ["hdfs://", "hdfs://node/"])
def test_folders_and_globs_find_what_they_find_on_a_disk(server, top):
    names = "d/a.txt d/b.csv d/e/c.txt d/e/f/d.txt d/.stage/x.txt d/_SUCCESS dd/a.txt"
    make(server.root, dict.fromkeys(names.split(), "x") | {"d/e/empty.txt": ""})
    (server.root / "d/nothing.txt").mkdir()
    full_urls = ["--hdfs_full_urls"] * top.endswith("node/")
    FileSystems.set_options(PipelineOptions([*server.flags, *full_urls]))
    for pattern in "d/a.txt", "d", "d/", "d/*.txt", "d/**", "d/**/*.txt", "d*/[ab].*", "*/e/c.*":
        remote = find_files([Location.of(top + pattern)])
        local = find_files([Location(pattern, str(server.root))])
        assert [(file.name, file.size) for file in remote] == [
            (top + file.name, file.size) for file in local
        ]


def test_files_and_mirrors_replace_earlier_ones(server, run):
    make(server.root, {"in/a/1.txt": "x\ny\n", "in/b/c/1.txt": "y\n"})
    for source, kept in ("in", "x\ny\n"), ("in/b", "y\n"):
        call = "dedup", "--input", f"hdfs://{source}", *server.flags
        run(*call, "--output", "hdfs://kept.txt")
        run(*call, "--output", "hdfs://out/", "--mirror")
        assert (server.root / "kept.txt").read_text() == kept
    written = [each for each in server.root.glob("out/**/*") if each.is_file()]
    assert sorted(each.name for each in written) == ["1.txt", "_SUCCESS"]
    assert (server.root / "out/c/1.txt").read_text() == "y\n"
    assert sorted(os.listdir(server.root)) == ["in", "kept.txt", "out"]
    assert not list(server.root.rglob(".*"))


def test_an_index_is_made_changed_and_searched(server, folder, run):
    make(folder, {"a.csv": "id,text\n1,a b\n", "b.csv": "id,text\n2,c d\n"})
    index = "hdfs://index", *server.flags
    run("index", "--input", "a.csv", "--output", *index)
    run("index", "--input", "b.csv", "--update", "--compact", "--output", *index)
    assert run("--input", "a.csv", "--output", "-", "--index", *index).rows[0][:2] == ["1", "1"]
    assert Index(server.root / "index").query("c d") == [("2", 1.0)]


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [("in.txt", "theirs.tsv", "is a folder"), ("table/*.parquet", "o.tsv", "Delta Lake")],
)
def test_a_refused_run_changes_nothing(server, refused, source, output, message):
    names = "in.txt", "theirs.tsv/part-0", "table/a.parquet", "table/_delta_log/0.json"
    make(server.root, dict.fromkeys(names, "x"))
    before = set(server.root.rglob("*"))
    paths = "--input", f"hdfs://{source}", "--output", f"hdfs://{output}"
    assert message in refused(*paths, *server.flags)
    assert set(server.root.rglob("*")) == before


def test_missing_settings_are_named(refused):
    assert "--hdfs_host" in refused("--input", "hdfs://in", "--output", "o.tsv")
