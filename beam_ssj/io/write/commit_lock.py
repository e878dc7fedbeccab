"""The commit lock: of two runs that write one output at once, the first to finish wins.

A bucket has no locks. So a run notes the output's files as it starts. Before its commit it leaves
a request, and then looks again: a file or a request that is new shows another run.
"""

import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import escape, glob

from apache_beam.io.filesystems import FileSystems

from beam_ssj.errors import InputError, StorageError
from beam_ssj.io.storage.files import create_file, is_remote, match_remote
from beam_ssj.io.storage.moving import delete_files
from beam_ssj.io.write.destination import Destination, Versions
from beam_ssj.io.write.folder_commit import SUCCESS, existing

_REQUEST, _GRANTED = "request", "granted"
_ATTEMPTS, _LONGEST_PAUSE = 5, 0.3


def file_versions(destination: Destination) -> Versions:
    """Lists the paths, sizes and times of the output's files and of other runs' requests."""
    if destination.is_stream:
        return frozenset()
    path, own = escape(destination.path), f"{destination.staging_folder}/{_REQUEST}"
    patterns = [f"{path}/{SUCCESS}", f"{path}/part-*"] if destination.is_folder else [path]
    patterns.append(f"{escape(destination.staging_prefix)}*/{_REQUEST}")
    found = (version for pattern in patterns for version in _versions(pattern))
    return frozenset(version for version in found if version[0] != own)


@dataclass(frozen=True)
class CommitLock:
    destination: Destination
    at_start: Versions

    @property
    def is_granted(self) -> bool:
        return bool(FileSystems.exists(self.destination.staged(_GRANTED)))

    def acquire(self, staged: Sequence[str]) -> None:
        """Gains the right to commit these files, or fails. A retry keeps the right."""
        if self.destination.is_stream or self.is_granted:
            return
        for _ in range(_ATTEMPTS):
            with suppress(OSError):  # The winner is clearing all staging away.
                self._mark(_REQUEST)
            if not self._sees_another_run() and existing(staged) == set(staged):
                return self._mark(_GRANTED)
            # Two that ask at the same moment both step back.
            with suppress(OSError):
                delete_files([self.destination.staged(_REQUEST)])
            time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))
        raise self._give_up(staged)

    @contextmanager
    def explaining_lost_files(self, staged: Sequence[str]) -> Iterator[None]:
        """Surrounds the use of staged files, which a winner clears away with all leftovers."""
        try:
            yield
        except (OSError, InputError):
            if self._sees_another_run():
                raise self._give_up(staged) from None
            raise

    def _sees_another_run(self) -> bool:
        return not file_versions(self.destination) <= self.at_start

    def _give_up(self, staged: Sequence[str]) -> StorageError:
        self.destination.discard(staged)
        return StorageError(
            f"{self.destination.location.name}: another run wrote this output meanwhile, and its "
            "result stays; give each run an output of its own"
        )

    def _mark(self, name: str) -> None:
        with create_file(self.destination.staged(name)):
            pass


def _versions(pattern: str) -> Iterator[tuple[object, ...]]:
    if is_remote(pattern):
        for file in match_remote(pattern):
            yield file.path, file.size_in_bytes, file.last_updated_in_seconds
        return
    for path in glob(pattern):
        with suppress(FileNotFoundError):
            status = os.stat(path)
            yield path.replace(os.sep, "/"), status.st_size, status.st_mtime_ns
