"""hf:// as a read-only Beam filesystem, through Hugging Face's own. Importing this registers it."""

from collections.abc import Sequence
from typing import Any

from apache_beam.io.filesystem import BeamIOError, FileMetadata, MatchResult

from beam_ssj.io.storage.http import HttpFileSystem

PREFIX = "hf://"


class HubFileSystem(HttpFileSystem):
    @classmethod
    def scheme(cls) -> str:
        return "hf"

    def match(self, patterns: Sequence[str], limits: object = None) -> list[MatchResult]:
        return [MatchResult(pattern, _matching(pattern)) for pattern in patterns]

    def open(self, path: str, *_settings: object, **_named: object) -> Any:
        return _hub().open(path, "rb")


def _hub() -> Any:
    """Gives the client, which finds the user's token itself. It is slow to import."""
    from huggingface_hub import HfFileSystem

    return HfFileSystem()


def _matching(pattern: str) -> list[FileMetadata]:
    try:
        found = _hub().glob(pattern, detail=True)
    except FileNotFoundError:
        return []
    except Exception as error:  # The client's errors have no base in common.
        raise BeamIOError("cannot be listed", {pattern: error}) from None
    files = ((name, each) for name, each in found.items() if each["type"] == "file")
    return [FileMetadata(PREFIX + name, each["size"]) for name, each in files]
