"""Data sets on disk, and on a stand-in for the Hub that this test serves."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading
import urllib.parse

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

A, B = "the harbour bridge closes for repairs", "night trains return in may"


def test_a_saved_data_set_is_read_without_its_caches(folder, run):
    datasets.Dataset.from_dict({"text": [A, B, A]}).save_to_disk("saved", num_shards=2)
    datasets.load_from_disk("saved").map(lambda row: {"text": row["text"] + " again"})
    assert list(folder.glob("saved/cache-*.arrow"))
    run("dedup", "--input", "saved", "--output", "kept.parquet")
    assert pq.read_table("kept.parquet").to_pydict() == {"text": [A, B]}


def _parquet(*texts):
    pq.write_table(pa.table({"text": texts}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


FILES = {
    "README.md": b"# News",
    ".gitattributes": b"*.parquet filter=lfs",
    "data/train-0.parquet": _parquet(A, B),
    "data/train-1.parquet": _parquet(A),
}


class Hub(http.server.BaseHTTPRequestHandler):
    """Answers the three requests that reading makes: a repository, its tree, and a file's range."""

    def do_GET(self):
        path, _, query = urllib.parse.unquote(self.path).partition("?")
        if found := re.fullmatch(r"/datasets/us/news/resolve/\w+/(.*)", path):
            start, end = map(int, re.findall(r"\d+", self.headers["range"]))
            self._send(206, FILES[found[1]][start : end + 1])
        elif found := re.fullmatch(r"/api/datasets/us/news/tree/\w+/?(.*)", path):
            entries = [
                {"type": "file" if name in FILES else "directory", "path": name, "oid": "0"}
                | {"size": len(FILES.get(name, ""))}
                for name in ("data", *FILES)
                if name.rpartition("/")[0] == found[1]
                or ("recursive=true" in query.lower() and not found[1])
            ]
            self._send(200 if entries else 404, json.dumps(entries).encode(), "EntryNotFound")
        elif re.fullmatch(r"/api/datasets/us/news(/revision/\w+)?", path):
            self._send(200, b'{"id": "us/news", "sha": "0"}')
        else:
            self._send(404, b"{}", "RepoNotFound")

    def _send(self, status, body, error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 404:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


CALLS = """
from beam_ssj.main import main
hub = "hf://datasets/us/news"
for number, rest in enumerate(["", "@v1/data/train-*.parquet", "/data/train-0.parquet"]):
    assert main(["dedup", "--input", hub + rest, "--output", f"{number}.parquet"]) == 0
assert main(["dedup", "--input", f"{hub}-old", "--output", "none.parquet"]) == 2
assert main(["join", "--input", hub, "--output", f"{hub}/pairs.tsv"]) == 2
"""


def test_a_data_set_is_read_from_the_hub(folder):
    """The client fixes its addresses when it is imported, so it needs a process of its own."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        usual = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        ours = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(folder / "home"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        command = [sys.executable, "-c", CALLS]
        done = subprocess.run(
            command, env=usual | ours, capture_output=True, text=True, check=False
        )
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert "news-old: no such file" in done.stderr
    assert "can only be read" in done.stderr
    for number in range(3):
        assert pq.read_table(f"{number}.parquet").to_pydict() == {"text": [A, B]}
