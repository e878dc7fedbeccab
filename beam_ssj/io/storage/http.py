"""http:// and https:// as a read-only Beam filesystem. Importing this module registers it.

Every job does, so the client, which is slow to import, is loaded only for a download.
"""

import io
from collections.abc import Sequence
from typing import NoReturn

from apache_beam.io.filesystem import BeamIOError, FileMetadata, FileSystem, MatchResult

from beam_ssj.errors import InputError


class HttpFileSystem(FileSystem):
    @classmethod
    def scheme(cls) -> str:
        return "http"

    def match(self, patterns: Sequence[str], limits: object = None) -> list[MatchResult]:
        """A server cannot be listed, so only a whole name matches."""
        return [MatchResult(url, [] if "*" in url else _described(url)) for url in patterns]

    def open(self, path: str, *_settings: object, **_named: object) -> io.BufferedReader:
        from beam_ssj.io.storage.download import BUFFER_BYTES, Download

        return io.BufferedReader(Download(path), BUFFER_BYTES)

    def has_dirs(self) -> bool:
        return False

    def _refuse(self, path: object, *_others: object, **_named: object) -> NoReturn:
        raise InputError(f"{path}: a web server can only be read from")

    join = split = mkdirs = _list = create = copy = rename = delete = _refuse
    exists = size = last_updated = checksum = metadata = _refuse


class HttpsFileSystem(HttpFileSystem):
    @classmethod
    def scheme(cls) -> str:
        return "https"


def _described(url: str) -> list[FileMetadata]:
    from beam_ssj.io.storage.download import Download

    try:
        with Download(url) as download:
            # Beam takes no unknown size, and 0 would mean an empty file.
            return [FileMetadata(url, abs(download.size))]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise BeamIOError("cannot be fetched", {url: error.strerror}) from None
