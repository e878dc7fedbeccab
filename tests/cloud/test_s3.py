"""Input and output on S3, against moto's server on loopback."""

import base64
import bz2
import gzip
import io
import logging
import pickle
import secrets
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2

from beam_ssj import ReadDocuments, WriteTable
from beam_ssj.errors import StorageError
from beam_ssj.io.storage import s3
from beam_ssj.io.storage.files import Location, create_file, find_files
from beam_ssj.io.write import staging

pytestmark = pytest.mark.usefixtures("texts")

KEYED = "--format", "keyed", "--threshold", "0.7"
CONFLICT = "<Error><Code>ConditionalRequestConflict</Code></Error>"
READ_PICKLED = """
import pickle, sys
from beam_ssj.io.storage.files import open_file
with open(sys.argv[1], "rb") as pickled, open_file(pickle.load(pickled)) as stream:
    sys.stdout.buffer.write(stream.read())
"""


@pytest.fixture(scope="module")
def server(cloud_extra):
    """`url`, and the Range header of each request in `ranges`. The rest is for If-None-Match."""
    from moto.server import create_backend_app
    from werkzeug.serving import make_server
    from werkzeug.wrappers import Response

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto, atomically = create_backend_app("s3"), threading.Lock()

    def application(request, respond):
        server.ranges.append(request.get("HTTP_RANGE"))
        if "HTTP_IF_NONE_MATCH" not in request:
            return moto(request, respond)
        if server.conflicts and request["PATH_INFO"].endswith("manifest.json"):
            server.conflicts -= 1
            return Response(CONFLICT, 409)(request, respond)
        if server.conditions == "ignored":
            del request["HTTP_IF_NONE_MATCH"]
        elif server.conditions != "honoured":
            return Response(status=server.conditions)(request, respond)
        with atomically:  # Moto looks and writes in two steps.
            return moto(request, respond)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    server.url, server.ranges = f"http://127.0.0.1:{server.port}", []
    server.conditions, server.conflicts = "honoured", 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


class Bucket:
    def __init__(self, url):
        import boto3

        self.flags = [f"--s3_endpoint_url={url}"]
        self._objects = (
            boto3.Session()
            .resource("s3", endpoint_url=url)
            .create_bucket(Bucket=secrets.token_hex(6))
        )

    def __truediv__(self, key):
        return f"s3://{self._objects.name}/{key}"

    def put(self, key, content):
        self._objects.put_object(Key=key, Body=content)

    def contents(self):
        return {each.key: each.get()["Body"].read() for each in self._objects.objects.all()}


@pytest.fixture
def bucket(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    s3._shared_client.cache_clear()
    return Bucket(server.url)


@pytest.fixture
def local_pairs(run):
    outcome = run("--input", "a.txt", "b 2.txt", *KEYED, "--output", "-")
    assert outcome.rows
    return outcome.stdout


def test_names_folders_and_globs_find_what_they_find_on_a_disk(bucket, folder):
    keys = "d/a.txt d/b.csv d/e/c.txt d/e/f/d.txt d/.hidden.txt d/.stage/x.txt d/_SUCCESS dd/a.txt"
    for key in keys.split():
        bucket.put(key, b"x")
        (folder / "top" / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / "top" / key).write_bytes(b"x")
    FileSystems.set_options(PipelineOptions(bucket.flags))
    for pattern in "d/a.txt", "d", "d/", "", "d/*.txt", "d/**/*.txt", "d*/[ab].*", "d/.h*":
        remote = find_files([Location.of(bucket / pattern if pattern else (bucket / "")[:-1])])
        local = find_files([Location.of(f"top/{pattern}")])
        assert [file.name.removeprefix(bucket / "") for file in remote] == [
            file.name.removeprefix("top/") for file in local
        ]


@pytest.mark.parametrize("codec", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_go_in_and_out(codec, bucket, folder, run):
    for name in "a.txt", "b 2.txt":
        with create_file(str(folder / f"{name}{codec}")) as stream:
            stream.write((folder / name).read_bytes())
        bucket.put(f"in/{name}{codec}", (folder / f"{name}{codec}").read_bytes())
    output = f"pairs.tsv{codec}"
    run("--input", bucket / "in", *KEYED, "--output", bucket / output, *bucket.flags)
    assert run("--input", "*.txt", *KEYED, "--output", output).counters["pairs"]
    assert bucket.contents()[output] == (folder / output).read_bytes()
    assert len(bucket.contents()) == 3


def test_a_large_file_is_read_in_ranges(bucket, folder, run, server, local_pairs):
    bucket.put("all.txt", (folder / "a.txt").read_bytes() + (folder / "b 2.txt").read_bytes())
    server.ranges.clear()
    flags = "--split_size", "16K", "--output", "-", *bucket.flags
    assert run("--input", bucket / "all.txt", *KEYED, *flags).stdout == local_pairs
    assert {"bytes=16383-", "bytes=32767-"} <= set(server.ranges)


def test_parquet_goes_in_by_row_groups_and_comes_out(bucket, folder, run):
    table = pa.table({"text": (folder / "a.txt").read_text().splitlines()})
    pq.write_table(table, "a.parquet", row_group_size=100)
    bucket.put("a.parquet", (folder / "a.parquet").read_bytes())
    flags = "--split_size", "4K", *bucket.flags
    run("--input", bucket / "a.parquet", "--output", bucket / "pairs.parquet", *flags)
    assert run("--input", "a.parquet", "--output", "pairs.parquet").counters["pairs"]
    assert pq.read_table(io.BytesIO(bucket.contents()["pairs.parquet"])) == pq.read_table(
        "pairs.parquet"
    )


@pytest.mark.filterwarnings("ignore:Possible nested set")  # Beam's regex for an escaped [
def test_a_folder_of_parts_replaces_an_earlier_one(bucket, run, local_pairs):
    output = "--output", bucket / "out[1]/", *bucket.flags
    run("--input", "a.txt", *output)
    run("--input", "*.txt", *KEYED, *output)
    parts = bucket.contents()
    assert parts.pop("out[1]/_SUCCESS") == b""
    assert all(key.startswith("out[1]/part-") for key in parts)
    rows = [row for part in parts.values() for row in part.decode().splitlines()[1:]]
    assert sorted(rows) == sorted(local_pairs.splitlines()[1:])


def test_a_mirror_replaces_an_earlier_one(bucket, run):
    bucket.put("in/a/1.txt", b"x\ny\n")
    bucket.put("in/b/1.txt", b"y\n")
    call = "passages", "--unit", "line", "--mirror", "--output", bucket / "out/", *bucket.flags

    def written():
        return {key[4:]: value for key, value in bucket.contents().items() if key[:4] == "out/"}

    run(*call, "--input", bucket / "in/")
    assert written() | {"_SUCCESS": b""} == {"a/1.txt": b"x\ny\n", "b/1.txt": b"", "_SUCCESS": b""}
    run(*call, "--input", bucket / "in/b/")
    assert written() | {"_SUCCESS": b""} == {"1.txt": b"y\n", "_SUCCESS": b""}


def test_an_empty_result_is_an_empty_file(bucket, folder, run):
    (folder / "unlike.txt").write_text("a\nb\n")
    run("--input", "unlike.txt", "--output", bucket / "pairs.jsonl", *bucket.flags)
    assert bucket.contents() == {"pairs.jsonl": b""}


def test_worker_processes_reach_the_server(bucket, folder, python, local_pairs):
    for name in "a.txt", "b 2.txt":
        bucket.put(name, (folder / name).read_bytes())
    paths = "--input", bucket / "*.txt", "--output", bucket / "o.tsv", "--metrics", bucket / "m"
    python("-m", "beam_ssj.main", *paths, *KEYED, "--workers", 2, *bucket.flags)
    assert bucket.contents()["o.tsv"].decode() == local_pairs
    assert b'"documents": 600' in bucket.contents()["m"]


def test_dedup_reads_again_from_the_bucket_and_stages_no_key(bucket, folder, run, monkeypatch):
    staged, write_run = [], staging.write_run

    def recorded(path, *arguments):
        made = write_run(path, *arguments)
        staged.append(Path(path).read_bytes())
        return made

    monkeypatch.setattr(staging, "write_run", recorded)
    bucket.put("in.txt", b"a\nb\na\n")
    keys = "--s3_access_key_id=test", "--s3_secret_access_key=hush"
    run("dedup", "--input", bucket / "in.txt", "--output", "o.txt.gz", *bucket.flags, *keys)
    assert gzip.decompress((folder / "o.txt.gz").read_bytes()) == b"a\nb\n"
    assert [b"hush" in content for content in staged] == [False]


def test_a_file_in_a_bucket_is_joined_from_pieces(bucket, folder, run):
    (folder / "in.txt").write_text("".join(f"line{number} a b c\n" for number in range(30)))
    paths = "--input", "in.txt", "--output", bucket / "o.txt", "--split_size", 100
    run("passages", *paths, "--min_words", 3, "--tokenizer", "words", *bucket.flags)
    run("passages", *paths[:2], "--output", "o.txt", "--min_words", 3, "--tokenizer", "words")
    assert bucket.contents() == {"o.txt": (folder / "o.txt").read_bytes()}
    assert (folder / "o.txt").read_text().count("a b c") == 1


def test_a_process_without_pipeline_options_reaches_the_server(bucket, folder, python):
    bucket.put("a.txt", b"some text")
    FileSystems.set_options(PipelineOptions(bucket.flags))
    (folder / "file").write_bytes(pickle.dumps(*find_files([Location.of(bucket / "a.txt")])))
    assert python("-c", READ_PICKLED, "file").stdout == "some text"


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("absent*", "pairs.tsv", "no file matches"),
        ("cut.txt.gz", "pairs.tsv", "truncated or damaged"),
        ("in/a.tsv", "in/a.tsv", "would overwrite an input"),
        ("in/a.tsv", "theirs/", "not an earlier output of ours"),
    ],
)
def test_a_refused_run_leaves_the_bucket_as_it_was(source, output, message, bucket, refused):
    bucket.put("in/a.tsv", b"text\na\na\n")
    bucket.put("cut.txt.gz", pa.compress(b"a b c\n" * 99, "gzip", asbytes=True)[:-9])
    bucket.put("theirs/notes.txt", b"keep")
    bucket.put("pairs.tsv", b"earlier")
    before = bucket.contents()
    paths = "--input", bucket / source, "--output", bucket / output
    assert message in refused(*paths, *bucket.flags)
    assert bucket.contents() == before


def test_a_missing_bucket_is_one_line(bucket, refused):
    message = refused("--input", "a.txt", "--output", "s3://absent/o.tsv", *bucket.flags)
    assert "s3://absent/o.tsv: cannot be written" in message


def test_missing_credentials_are_one_line_and_no_wait(bucket, refused, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    paths = "--input", bucket / "a.txt", "--output", bucket / "o.tsv"
    assert "credentials" in refused(*paths, *bucket.flags)


def test_an_unreachable_server_is_one_line_and_no_wait(bucket, refused):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"--s3_endpoint_url=http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "connect" in refused("--input", "a.txt", "--output", bucket / "o.tsv", endpoint)


@pytest.mark.parametrize("held", [0, 1 << 20], ids=["in ranges", "whole"])
def test_an_index_is_made_changed_and_searched(bucket, run, monkeypatch, held):
    monkeypatch.setattr("beam_ssj.index.snapshot.HELD_BYTES", held)
    monkeypatch.setattr("beam_ssj.index.tables._GAP", 200)
    index, join = (
        [bucket / "index/", *bucket.flags],
        ["--input", "b 2.txt", *KEYED, "--output", "-"],
    )
    run("index", "--input", "b 2.txt", *KEYED, "--ngram", 1, "--output", *index)
    Path("gone").write_text("".join(f"{number}\n" for number in range(1000, 1300)))
    changes = "--input", "a.txt", *KEYED, "--update", "--delete", "gone", "--compact"
    run("index", *changes, "--output", *index)
    assert run(*join, "--index", *index).rows == run(*join, "--right", "a.txt").rows != []
    stored = bucket.contents()
    assert not any(key.startswith("index/segments/00000001") for key in stored)
    key = next(key for key in stored if "/postings" in key)
    bucket.put(key, stored[key][::-1])
    with pytest.raises(AssertionError, match=f"{key}: has been altered"):
        run(*join, "--index", *index)


@pytest.mark.parametrize("conditions", ["honoured", "ignored", "501 Not Implemented"])
def test_only_the_first_writer_of_a_manifest_has_any_effect(
    bucket, server, monkeypatch, conditions
):
    monkeypatch.setattr(server, "conditions", conditions)
    FileSystems.set_options(PipelineOptions(bucket.flags))

    def write(content):
        s3.put_if_absent(bucket / "manifest.json", content, bucket / ".scratch-")
        return s3.read_range(bucket / "manifest.json", 0, 1)

    with ThreadPoolExecutor() as pool:
        (winner,) = set(pool.map(write, [b"a", b"b", b"c"]))
    assert write(b"d") == winner
    assert bucket.contents() == {"manifest.json": winner}


def test_a_write_that_meets_a_conflict_is_tried_again(bucket, server, monkeypatch):
    monkeypatch.setattr(s3, "_LONGEST_PAUSE", 0)
    monkeypatch.setattr(server, "conflicts", 3)
    FileSystems.set_options(PipelineOptions(bucket.flags))
    s3.put_if_absent(bucket / "manifest.json", b"first", bucket / ".scratch-")
    assert (server.conflicts, bucket.contents()) == (0, {"manifest.json": b"first"})


def test_the_lock_of_a_killed_writer_counts_only_for_a_while(bucket, server, monkeypatch):
    monkeypatch.setattr(s3, "_LONGEST_PAUSE", 0)
    monkeypatch.setattr(server, "conditions", "ignored")
    FileSystems.set_options(PipelineOptions(bucket.flags))
    bucket.put(".scratch-lock-killed", b"")
    write = partial(s3.put_if_absent, bucket / "manifest.json", b"first", bucket / ".scratch-")
    with pytest.raises(StorageError, match="another writer holds this lock"):
        write()
    monkeypatch.setattr(s3, "_LOCK_LIFETIME", timedelta(seconds=-1))
    write()
    assert bucket.contents()["manifest.json"] == b"first"


def test_keys_are_in_no_graph_and_no_element(bucket):
    keys = "access_key_id=hush1", "secret_access_key=hush2", "session_token=hush3"
    options = PipelineOptions([*bucket.flags, *(f"--s3_{key}" for key in keys)])
    pipeline = beam.Pipeline("FnApiRunner", options)
    bucket.put("a.txt", b"some text")
    pipeline | ReadDocuments(bucket / "a.txt") | WriteTable(bucket / "o.tsv")
    shuffled = pickle.dumps(find_files([Location.of(bucket / "a.txt")]))
    pickled = [shuffled]
    for step in pipeline.to_runner_api().components.transforms.values():
        if step.spec.urn == common_urns.primitives.PAR_DO.urn:
            payload = beam_runner_api_pb2.ParDoPayload.FromString(step.spec.payload)
            pickled.append(bz2.decompress(base64.b64decode(payload.do_fn.payload)))
    assert sum(b"127.0.0.1" in each for each in pickled) > 1
    assert not any(b"hush" in each for each in pickled)
