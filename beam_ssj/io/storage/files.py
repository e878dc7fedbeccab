"""Naming, finding and opening files."""

import bz2
import glob
import io
import lzma
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import IO, Any, NamedTuple, Self, TypeAlias

import pyarrow as pa
import zstandard
from apache_beam.io.filesystem import BeamIOError, CompressionTypes, FileMetadata
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.value_provider import ValueProvider
from isal import igzip, isal_zlib

from beam_ssj.errors import InputError, require_extra
from beam_ssj.io.storage import (
    hdfs,
    http,  # noqa: F401  (Beam finds filesystems among loaded classes)
    hub,  # noqa: F401
    s3,
    seven_zip,
)
from beam_ssj.io.storage.endings import compression_of as compression_of
from beam_ssj.io.storage.endings import extension_of as extension_of
from beam_ssj.io.storage.joined_streams import open_bz2, open_xz
from beam_ssj.io.storage.remote import GcsStream, WatchedStream
from beam_ssj.io.storage.write_behind import WriteBehind
from beam_ssj.io.storage.zstd_stream import open_zstd

PathLike: TypeAlias = str | os.PathLike[str] | ValueProvider

# Beam's own decompression takes a truncated file for a whole one, so the codecs' readers are used.
_READERS: dict[str, Callable[[Any], Any]] = {
    ".gz": igzip.open,
    ".bz2": open_bz2,
    ".xz": open_xz,
    ".lzma": open_xz,
    ".zst": open_zstd,
    ".lz4": lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "lz4")),
    ".br": lambda raw: io.BufferedReader(pa.CompressedInputStream(raw, "brotli")),
    ".7z": seven_zip.open_only_member,
}
_WRITERS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda raw: igzip.IGzipFile("", "wb", fileobj=raw, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
    ".lzma": partial(lzma.open, mode="wb", format=lzma.FORMAT_ALONE),
    ".zst": lambda raw: pa.CompressedOutputStream(raw, "zstd"),
    ".lz4": lambda raw: pa.CompressedOutputStream(raw, "lz4"),
    ".br": lambda raw: pa.CompressedOutputStream(raw, "brotli"),
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    lzma.LZMAError,
    zlib.error,
    isal_zlib.error,
    zstandard.ZstdError,
    OSError,
)
_WILDCARD = re.compile(r"[*?[]")
# What Hadoop, Spark, Dask, Python and macOS leave in folders, besides names that start with ".".
_MARKER = re.compile(
    r"_(SUCCESS|FAILURE|temporary|logs|delta_log|(common_|spark_)?metadata|(started|committed)_\w+)"
    r"|__pycache__|__MACOSX"
)
_EXTRA_OF_SCHEME = {"gs": "gcp", "s3": "aws", "hf": "hf"}


class DamagedFile(Exception):
    """The rest of a file cannot be read. The reader knows where, and reports that."""


class Location(NamedTuple):
    """A path as the user gave it, with the folder that it is relative to: a worker's differs."""

    given: str | ValueProvider
    base: str

    @classmethod
    def of(cls, path: Any) -> Self:
        if isinstance(path, ValueProvider):
            return cls(path, os.getcwd())
        _require_filesystem(os.fspath(path))
        return cls(os.fspath(path), os.getcwd())

    def __reduce__(self) -> Any:
        return _pickled(self, str(self.given))

    @property
    def name(self) -> str:
        if not isinstance(self.given, ValueProvider):
            return str(self.given)
        if (name := self.given.get()) is None:
            parameter = getattr(self.given, "option_name", "path")
            raise InputError(f"the template was launched without its parameter {parameter}")
        return str(name)

    @property
    def path(self) -> str:
        if is_remote(self.name):
            return self.name
        return os.path.join(self.base, os.path.expanduser(self.name))


class File(NamedTuple):
    name: str  # for messages and ids
    path: str
    size: int

    def __reduce__(self) -> Any:
        return _pickled(self, self.path)


def _pickled(place: Location | File, path: str) -> Any:
    """Pickles a path on S3 with its server's address, but without any keys."""
    if path.startswith(s3.PREFIX):
        return _unpickle_on_s3, (type(place), tuple(place), s3.settings())
    return type(place), tuple(place)


def _unpickle_on_s3(kind: type, fields: tuple[Any, ...], settings: dict[str, Any]) -> Any:
    s3.adopt(settings)
    return kind(*fields)


def _require_filesystem(path: str) -> None:
    if extra := _EXTRA_OF_SCHEME.get(FileSystems.get_scheme(path)):
        require_extra(extra, path)


def require_storage(path: str) -> None:
    """Refuses a remote path that this process has no way to reach."""
    _require_filesystem(path)
    if path.startswith(s3.PREFIX):
        s3.require_connection(path)
    elif path.startswith(hdfs.PREFIX):
        hdfs.require_settings(path)


def storage_failure(error: BaseException) -> str:
    """Gives the innermost cause, in one line. Beam nests each in a dictionary of paths."""
    while isinstance(error, BeamIOError) and error.exception_details:
        error = next(iter(error.exception_details.values()))
    return " ".join(str(getattr(error, "message", error)).split())


def is_remote(path: str) -> bool:
    return "://" in path and FileSystems.get_scheme(path) is not None


def is_plain_and_local(file: File) -> bool:
    return not (is_remote(file.path) or compression_of(file.path))


def locations_of(paths: PathLike | Sequence[PathLike]) -> list[Location]:
    many = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    return [Location.of(path) for path in many]


def find_files(
    locations: Sequence[Location],
    choose: Callable[[Location, list[File]], list[File]] = lambda _, files: files,
    left_out: Callable[[list[File]], None] = lambda _: None,
) -> list[File]:
    """Finds the files of each file name, folder or glob in turn, each once.

    Within a folder, names that start with "." and markers such as _SUCCESS are not data.
    `choose` may leave out more of a location's files, and `left_out` then gets those.
    """
    found: dict[str, File] = {}
    others: set[File] = set()
    for location in locations:
        files = _find_remote(location.name) if is_remote(location.name) else _find_local(location)
        if not files and location.name == "-":
            raise InputError("-: standard input cannot be read twice; save it to a file first")
        if not files:
            raise InputError(f"{location.name}: no such file, and no file matches")
        chosen = choose(location, sorted(files))
        others |= set(files).difference(chosen)
        for file, path in zip(chosen, real_paths(chosen), strict=True):
            found.setdefault(path, file)
    left_out(sorted(file for file in others if real_path(file.path) not in found))
    return list(found.values())


def real_path(path: str) -> str:
    """Gives the one spelling of a path, with "/" between its parts on every system."""
    return path if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def real_paths(files: Iterable[File]) -> Iterator[str]:
    """Gives `real_path` of many files, looking each folder up only once."""
    real_folder = cache(real_path)
    for file in files:
        folder, _, name = file.path.replace(os.sep, "/").rpartition("/")
        is_usual = folder and not is_remote(file.path) and not os.path.islink(file.path)
        yield f"{real_folder(folder)}/{name}" if is_usual else real_path(file.path)


def _is_hidden(relative_path: str) -> bool:
    return any(part[:1] == "." or _MARKER.fullmatch(part) for part in relative_path.split("/"))


def _is_marker(matched_path: str) -> bool:
    return any(map(_MARKER.fullmatch, matched_path.replace(os.sep, "/").split("/")))


def _find_local(location: Location) -> list[File]:
    # Beam's local matching would walk the whole tree below the pattern's first wildcard.
    typed = os.path.expanduser(location.name)
    exists = bool(typed) and os.path.exists(location.path)
    files: list[File] = []
    for name in [typed] if exists else glob.glob(typed, root_dir=location.base, recursive=True):
        path = os.path.join(location.base, name)
        if not exists and _is_marker(name[len(os.path.dirname(_WILDCARD.split(typed)[0])) :]):
            continue
        if os.path.isdir(path):
            files += _files_below(name, path)
        elif os.path.basename(name) != "_SUCCESS":
            files.append(_local_file(name, path))
    return files


def _files_below(name: str, path: str) -> Iterator[File]:
    prefix = os.path.join(name, "")
    try:
        entries = [entry for entry in os.scandir(path) if not _is_hidden(entry.name)]
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir():
            yield from _files_below(prefix + entry.name, entry.path)
        else:
            yield _local_file(prefix + entry.name, entry.path)


def _local_file(name: str, path: str) -> File:
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return File(name, path, status.st_size)
    raise InputError(f"{name}: not a regular file; save a pipe's content to a file first")


def match_remote(pattern: str) -> list[FileMetadata]:
    if pattern.startswith(hdfs.PREFIX):
        return hdfs.match(pattern)
    return list(FileSystems.match([pattern])[0].metadata_list)


def list_remote(pattern: str) -> list[File]:
    try:
        matched = match_remote(pattern)
    except (BeamIOError, ValueError) as error:
        raise InputError(f"{pattern}: cannot be listed: {storage_failure(error)}") from None
    listed = (File(each.path, each.path, each.size_in_bytes) for each in matched)
    return [file for file in listed if not file.path.endswith("/")]


def _find_remote(pattern: str) -> list[File]:
    require_storage(pattern)
    folder = pattern.rstrip("/") + "/"
    if wildcard := _WILDCARD.search(pattern):
        return _match_remote(pattern, pattern.rfind("/", 0, wildcard.start()))
    is_bucket = "/" not in pattern.partition("://")[2] and not pattern.startswith(hdfs.PREFIX)
    if not (pattern == folder or is_bucket) and (files := list_remote(pattern)):
        return files
    return [file for file in list_remote(folder + "**") if not _is_hidden(file.path[len(folder) :])]


def _match_remote(pattern: str, fixed_length: int) -> list[File]:
    """As on a disk, "/**/" may stand for no folder, and a wildcard skips names with a first "."."""
    patterns = {pattern, pattern.replace("/**/", "/")}
    wants_dots = "/." in pattern[fixed_length:]
    return [
        file
        for each in patterns
        for file in list_remote(each)
        if not _is_marker(file.path[fixed_length:])
        and (wants_dots or "/." not in file.path[fixed_length:])
    ]


def _open_stream(path: str, mode: str) -> Any:
    if not is_remote(path):
        return open(path, mode) if mode == "rb" else WriteBehind(path)
    if path.startswith(s3.PREFIX):
        return s3.open_stream(path, mode)
    if path.startswith(hdfs.PREFIX) and mode == "wb":
        hdfs.make_room(path)
    open_in_mode = FileSystems.open if mode == "rb" else FileSystems.create
    return open_in_mode(path, compression_type=CompressionTypes.UNCOMPRESSED)


@contextmanager
def open_raw(file: File) -> Iterator[IO[bytes]]:
    """Opens the stored bytes for seeking. A failure of the storage keeps its own exception."""
    try:
        stream = _open_stream(file.path, "rb")
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{file.name}: {error.strerror or error}") from None
    with stream:
        if not is_remote(file.path):
            yield stream
            return
        watched = (GcsStream if file.path.startswith("gs://") else WatchedStream)(stream)
        try:
            yield watched  # type: ignore[misc]
        except Exception:
            if watched.failure is None:
                raise
        if watched.failure:
            raise watched.failure


@contextmanager
def open_file(file: File) -> Iterator[IO[bytes]]:
    """Opens a file, and decompresses it by its extension. Damage raises DamagedFile."""
    with open_raw(file) as raw, decompressed(file, raw) as stream:
        yield stream


@contextmanager
def decompressed(file: File, raw: IO[bytes]) -> Iterator[IO[bytes]]:
    """Decompresses the file's open stream from where it stands."""
    if not (compression := compression_of(file.path)):
        yield raw
        return
    try:
        if file.size == 0:
            raise EOFError("the file is empty")
        with _READERS[compression](raw) as stream:
            yield stream
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the disk failed, not the file
            raise
        raise DamagedFile(f"truncated or damaged {compression} data ({error})") from None


def require_writable(path: str) -> None:
    if compression_of(path) not in ("", *_WRITERS):
        raise InputError(f"{compression_of(path)} is read but not written; use .xz or .zst")


@contextmanager
def create_file(path: str) -> Iterator[IO[bytes]]:
    """Creates a file, which is compressed by its extension."""
    require_writable(path)
    with _open_stream(path, "wb") as raw:
        if compression := compression_of(path):
            with _WRITERS[compression](raw) as stream:
                yield stream
        else:
            yield raw
        if path.startswith(s3.PREFIX):
            s3.allow_empty(raw)
