"""Beam's GCS reader, over a stand-in for the stored object."""

import random
from unittest import mock

import pytest

from beam_ssj.io.storage import files

CONTENT = random.Random(1).randbytes(1 << 20) * 20
FILE = files.File("a", "gs://bucket/a", len(CONTENT))


@pytest.fixture
def fetched(cloud_extra, monkeypatch):
    from apache_beam.io.gcp.gcsio import BeamBlobReader

    sizes = []

    def download(start, end=None, **_):
        content = CONTENT[start : None if end is None else end + 1]
        sizes.append(len(content))
        return content

    blob = mock.Mock(size=len(CONTENT), download_as_bytes=download)
    monkeypatch.setattr(files, "_open_stream", lambda *_: BeamBlobReader(blob))
    return sizes


def test_a_piece_costs_one_request_of_its_own_size(fetched):
    with files.open_raw(FILE) as stream:
        for start in 5 << 20, 1 << 20:
            stream.seek(start)
            assert stream.read(300_000) == CONTENT[start : start + 300_000]
    assert fetched == pytest.approx([300_000] * 2, abs=1)


def test_reading_on_takes_ever_larger_pieces(fetched):
    with files.open_raw(FILE) as stream:
        assert b"".join(iter(lambda: stream.read(8192), b"")) == CONTENT
    assert sum(fetched) == len(CONTENT)
    assert len(fetched) < 15
