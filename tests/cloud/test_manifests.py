"""Common Crawl's listings, from a folder and from servers on loopback."""

import gzip
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from cloud.test_s3 import bucket, server  # noqa: F401
from crawls import wat, zipped

from beam_ssj.errors import InputError
from beam_ssj.io.storage import download
from beam_ssj.io.storage.files import Location, find_files, open_file

CRAWL = {
    f"crawl-data/C/segments/{segment}/wat/{name}.warc.wat.gz": zipped(
        wat("http://a.com/", ("//x.org", f"from {segment}"))
    )
    for segment, name in [("1.1", "a"), ("1.1", "b"), ("1.10", "c")]
}
CRAWL["wat.paths.gz"] = gzip.compress("\r\n".join(CRAWL).encode())
CONTENT = random.Random(1).randbytes(50_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, content = self.server, self.server.files.get(self.path[1:])
        site.ranges.append(self.headers["Range"])
        mishap = site.mishaps.pop(0) if site.mishaps else None
        if content is None or isinstance(mishap, int):
            self.send_error(mishap or 404)
            return
        start = int(site.ranges[-1][6:-1]) if site.ranges[-1] and mishap != "whole" else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        self.send_header("ETag", '"new"' if mishap == "changed" else '"old"')
        self.end_headers()
        self.wfile.write(content[start : start + 100 if mishap == "drop" else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    """Serves `files`. Each request takes the next of `mishaps`."""
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0.0001)
    monkeypatch.setattr(download, "MOST_GAP_SECONDS", 0)
    download._pace_of.cache_clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files = CRAWL | {"x.gz": gzip.compress(CONTENT)}
        site.mishaps, site.ranges, site.url = [], [], f"http://127.0.0.1:{site.server_port}"
        site.handle_error = lambda *_: None  # a client that only wants the size hangs up
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def fetch(site, *mishaps):
    (file,) = find_files([Location.of(f"{site.url}/x.gz")])
    site.mishaps, site.ranges = list(mishaps), []
    with open_file(file) as stream:
        return stream.read()


def test_a_download_resumes_where_it_was_dropped(site):
    assert fetch(site, 503, "drop", 429, "drop", "whole") == CONTENT
    assert site.ranges == [None, None, "bytes=100-", "bytes=100-", "bytes=200-"]
    assert fetch(site, *["drop"] * 2 * download.ATTEMPTS) == CONTENT


def test_waits_grow_and_a_failing_server_is_not_a_damaged_file(site, monkeypatch):
    waits = []
    monkeypatch.setattr(download.time, "sleep", waits.append)
    with pytest.raises(OSError, match=r"x\.gz: gave up.*503"):
        fetch(site, "drop", *[503] * download.ATTEMPTS)
    assert len(waits) == download.ATTEMPTS - 1
    assert waits == sorted(set(waits))


def test_a_changed_missing_or_forbidden_file_is_an_error(site):
    with pytest.raises(OSError, match="changed while"):
        fetch(site, "drop", "changed")
    with pytest.raises(InputError, match="HTTP 401"):
        fetch(site, 401)
    with pytest.raises(InputError, match="no such file"):
        find_files([Location.of(f"{site.url}/absent.gz")])


def test_a_403_is_tried_again_but_not_for_long_if_the_server_never_admitted_us(site):
    site.mishaps = [403] * (download.ATTEMPTS - 1)
    with pytest.raises(InputError, match="HTTP 403"):
        fetch(site)
    assert site.mishaps
    assert fetch(site, *[403] * (download.ATTEMPTS - 1)) == CONTENT


def test_requests_are_spaced_and_more_widely_after_a_refusal(site, monkeypatch):
    waits = []
    monkeypatch.setattr(download, "MOST_GAP_SECONDS", 1)
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 9))
    site.mishaps = [None, None, 403, 503]
    find_files([Location.of(f"{site.url}/{name}") for name in CRAWL])
    gaps = [wait / download.LEAST_GAP_SECONDS for wait in waits if wait > 0.01]
    assert gaps == pytest.approx([1, 1, 2, 4, 3.92])


def test_a_listing_on_a_flaky_web_server(site, run):
    site.mishaps = [503, "drop", 403] * 8
    listing = "--manifest", f"{site.url}/wat.paths.gz", "--base", f"{site.url}/"
    assert run("anchors", *listing, "--output", "-").rows == [["from 1.1", "2"], ["from 1.10", "1"]]


def test_one_segment_of_a_listing_in_a_folder(folder, run):
    for name, content in CRAWL.items():
        (folder / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "copy" / name).write_bytes(content)
    listing = "--manifest", "copy/wat.paths.gz", "--base", "copy", "--segment", "1.1"
    assert run("anchors", *listing, "--output", "-").rows == [["from 1.1", "2"]]


def test_a_listing_on_s3(bucket, run):  # noqa: F811
    for name, content in CRAWL.items():
        bucket.put(name, content)
    listing = "--manifest", bucket / "wat.paths.gz", "--base", bucket / ""
    outcome = run("anchors", *listing, *bucket.flags, "--output", "-")
    assert outcome.rows == [["from 1.1", "2"], ["from 1.10", "1"]]
