"""Two runs that write one output at once: the first to finish wins, and the other fails.

A bucket has no locks. So a run notes the output's files as it starts. Before its commit it leaves
a mark, and then looks again: any file or other run's mark that is new shows a rival.
"""

import os
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from glob import escape, glob

from apache_beam.io.filesystems import FileSystems

from beam_ssj.errors import InputError, StorageError
from beam_ssj.io.storage.files import create_file, is_remote
from beam_ssj.io.write.destination import SUCCESS, Destination

Versions = frozenset[tuple[object, ...]]

_ASKING, _WON = "asking", "won"
_ATTEMPTS, _LONGEST_PAUSE = 5, 0.3


def versions(destination: Destination) -> Versions:
    """Of the output's files, and of other runs' marks."""
    if destination.is_stream:
        return frozenset()
    path, own = escape(destination.path), destination.staging_prefix + destination.run
    patterns = [f"{path}/{SUCCESS}", f"{path}/part-*"] if destination.is_folder else [path]
    patterns.append(f"{escape(destination.staging_prefix)}*/{_ASKING}")
    found = (version for pattern in patterns for version in _versions(pattern))
    return frozenset(version for version in found if version[0] != f"{own}/{_ASKING}")


def _versions(pattern: str) -> Iterator[tuple[object, ...]]:
    if is_remote(pattern):
        for file in FileSystems.match([pattern])[0].metadata_list:
            yield file.path, file.size_in_bytes, file.last_updated_in_seconds
        return
    for path in glob(pattern):
        with suppress(FileNotFoundError):
            status = os.stat(path)
            yield path, status.st_size, status.st_mtime_ns


def win(destination: Destination, at_start: Versions, staged: Iterable[str]) -> None:
    """Gain the right to commit, or fail. A retry keeps the right."""
    if destination.is_stream or FileSystems.exists(destination.staged(_WON)):
        return
    for _ in range(_ATTEMPTS):
        with suppress(OSError):  # a winner is clearing all staging away
            _mark(destination, _ASKING)
        if versions(destination) <= at_start and destination.staged_files().issuperset(staged):
            return _mark(destination, _WON)
        # Two that ask at the same moment both step back.
        with suppress(OSError):
            FileSystems.delete([destination.staged(_ASKING)])
        time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))
    raise _give_up(destination)


@contextmanager
def naming_a_rival(destination: Destination, at_start: Versions) -> Iterator[None]:
    """Around the use of staged files, which a winner clears away with those of killed runs."""
    try:
        yield
    except (OSError, InputError):
        if not versions(destination) <= at_start:
            raise _give_up(destination) from None
        raise


def _give_up(destination: Destination) -> StorageError:
    destination.discard_staging(of_earlier_runs=False)  # the winner may have cleared up already
    return StorageError(
        f"{destination.location.name}: another run wrote this output meanwhile, and its result "
        "stays; give each run an output of its own"
    )


def _mark(destination: Destination, name: str) -> None:
    with create_file(destination.staged(name)):
        pass
