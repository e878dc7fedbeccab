"""Listing HDFS. Beam's listing has one level and gives folders as empty files."""

import re
from collections.abc import Iterator
from glob import escape
from typing import Any

from apache_beam.io.filesystem import BeamIOError, FileMetadata
from apache_beam.io.filesystems import FileSystems

from beam_ssj.errors import InputError
from beam_ssj.runners.internals.file_systems import hdfs_client_and_path

PREFIX = "hdfs://"


def require_settings(path: str) -> None:
    try:
        FileSystems.get_filesystem(path)
    except (ValueError, BeamIOError):
        raise InputError(
            f"{path}: needs --hdfs_host, --hdfs_port and --hdfs_user, and the extra hadoop: "
            "pip install 'beam_ssj[hadoop]'"
        ) from None


def match(pattern: str) -> list[FileMetadata]:
    """Lists the files that match, at any depth, as on a bucket."""
    filesystem = FileSystems.get_filesystem(pattern)
    wildcard = re.search(r"[*?[]", pattern)
    cut = pattern.rfind("/", 0, wildcard.start()) if wildcard else len(pattern)
    top, steps = pattern[:cut], pattern[cut + 1 :].split("/")
    try:
        client, path = hdfs_client_and_path(filesystem, f"{top}/")
        if (status := client.status(path, strict=False)) is None:
            return []
        if status["type"] != "DIRECTORY":
            return [] if wildcard else [_metadata(top, status)]
        found = _files_below(filesystem, top, steps) if wildcard else iter(())
        return list(filesystem.match_files(found, pattern))
    except Exception as error:  # The client raises its own classes and those of requests.
        raise BeamIOError("Match operation failed", {pattern: error}) from error


def _files_below(filesystem: Any, folder: str, steps: list[str]) -> Iterator[FileMetadata]:
    """Enters only the folders in which the remaining `steps` of the pattern can match."""
    start, any_depth, _ = steps[0].partition("**")
    fits = re.compile(filesystem.translate_pattern(start + "*" * bool(any_depth))).match
    rest = ["**"] if any_depth else steps[1:]
    client, path = hdfs_client_and_path(filesystem, f"{folder}/")
    try:
        entries = client.list(path, status=True)
    except Exception:
        if client.status(path, strict=False) is not None:
            raise
        return  # Another job has just removed the folder.
    for name, status in entries:
        if status["type"] != "DIRECTORY":
            yield _metadata(f"{folder}/{name}", status)
        elif rest and fits(name):
            yield from _files_below(filesystem, f"{folder}/{name}", rest)


def _metadata(url: str, status: dict[str, Any]) -> FileMetadata:
    return FileMetadata(url, status["length"], status["modificationTime"] / 1000)


def make_room(path: str) -> None:
    """HDFS neither creates nor renames a file over another. A folder that holds files stays."""
    if FileSystems.exists(path) and not match(f"{escape(path)}/**"):
        FileSystems.delete([path])


def entries_named(prefix: str) -> list[str]:
    """Lists the files and folders whose paths begin so, without what is in those folders."""
    folder = prefix.rpartition("/")[0] + "/"
    filesystem = FileSystems.get_filesystem(prefix)
    if not filesystem.exists(folder):
        return []
    client, path = hdfs_client_and_path(filesystem, folder)
    names = client.list(path)
    return [folder + name for name in names if (folder + name).startswith(prefix)]
