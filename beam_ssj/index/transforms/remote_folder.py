"""The folder of an index on a bucket, or on any other of Beam's filesystems."""

import functools
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import escape
from typing import Any

import numpy as np
from apache_beam.io.filesystem import BeamIOError
from apache_beam.io.filesystems import FileSystems

from beam_ssj.io.storage import s3
from beam_ssj.io.storage.files import File, Location, create_file, list_remote, open_raw
from beam_ssj.native.arrays import Array
from beam_ssj.runners.internals.file_systems import file_system_options

_REQUESTS_AT_ONCE = 8


@dataclass(frozen=True)
class RemoteFolder:
    location: Location  # It takes the address of an S3 server along to a worker.

    @property
    def name(self) -> str:
        return self.location.name.rstrip("/")

    def entries(self, below: str = "") -> list[str]:
        names = (name[len(below) :].lstrip("/") for name in self.sizes(below))
        return sorted({name.partition("/")[0] for name in names})

    def sizes(self, below: str) -> dict[str, int]:
        files = list_remote(escape(f"{self.name}/{below}".rstrip("/")) + "/**")
        return {file.path[len(self.name) + 1 :]: file.size for file in files}

    @contextmanager
    def _reading(self, name: str) -> Iterator[str]:
        path = f"{self.name}/{name}"
        try:
            yield path
        except Exception:  # each filesystem raises classes of its own
            if FileSystems.exists(path):
                raise
            raise FileNotFoundError(path) from None

    def read(self, name: str) -> bytes:
        with self._reading(name) as path, open_raw(File(path, path, 0)) as stream:
            return stream.read()

    def mapped(self, name: str, sparsely: bool = False) -> None:
        return None

    def read_ranges(self, name: str, ranges: Sequence[tuple[int, int]], into: Array) -> None:
        def copy(span: tuple[int, int]) -> None:
            content = np.frombuffer(_read_range(path, *span), np.uint8)
            into[span[0] : span[0] + len(content)] = content

        with self._reading(name) as path, ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            list(pool.map(copy, ranges))

    def write(self, name: str, content: memoryview) -> None:
        with create_file(f"{self.name}/{name}") as stream:
            stream.write(content)

    def publish(self, name: str, content: bytes) -> None:
        path = f"{self.name}/{name}"
        if path.startswith(s3.PREFIX):
            s3.put_if_absent(path, content, scratch=f"{self.name}/.commit-")
        elif path.startswith("gs://"):
            from google.api_core.exceptions import PreconditionFailed

            with suppress(PreconditionFailed):
                _blob(path).upload_from_string(content, if_generation_match=0)
        else:
            self._publish_by_renaming(path, content)

    def _publish_by_renaming(self, path: str, content: bytes) -> None:
        """This is atomic where a rename replaces nothing, as on HDFS."""
        staged = f".{secrets.token_hex(6)}"
        self.write(staged, memoryview(content))
        try:
            if not FileSystems.exists(path):
                with suppress(OSError):  # another update has made it
                    FileSystems.mkdirs(path.rpartition("/")[0])
                FileSystems.rename([f"{self.name}/{staged}"], [path])
                return
        except BeamIOError:
            if not FileSystems.exists(path):
                raise
        self.remove([staged])

    def remove(self, names: Iterable[str]) -> None:
        if paths := [f"{self.name}/{name}" for name in names]:
            FileSystems.delete(paths)


def _blob(path: str) -> Any:
    bucket, _, key = path.removeprefix("gs://").partition("/")
    return _google_client(os.getpid()).bucket(bucket).blob(key)


@functools.cache
def _google_client(_process_id: int) -> Any:
    """A forked process gets its own client, or the two would talk over the same connections."""
    from apache_beam.io.gcp.gcsio import GcsIO

    return GcsIO(pipeline_options=file_system_options()).client


def _read_range(path: str, start: int, stop: int) -> bytes:
    if path.startswith(s3.PREFIX):
        return s3.read_range(path, start, stop)
    if path.startswith("gs://"):  # Beam's stream would fetch 16 MiB for each range
        return bytes(_blob(path).download_as_bytes(start=start, end=stop - 1, checksum=None))
    with open_raw(File(path, path, 0)) as stream:
        stream.seek(start)
        return stream.read(stop - start)
