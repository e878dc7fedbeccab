"""Where an output goes: what may be written there, staging beside it, and the commit."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import escape
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
from apache_beam.io.filesystems import FileSystems

from beam_ssj.errors import DISK_IS_FULL, InputError, StorageError
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, TableFormat
from beam_ssj.io.storage import hdfs
from beam_ssj.io.storage.files import (
    Location,
    compression_of,
    create_file,
    extension_of,
    is_remote,
    list_remote,
    real_path,
    require_storage,
    storage_failure,
)
from beam_ssj.io.storage.moving import delete_files, delete_folders, move_files
from beam_ssj.io.write.folder_commit import (
    SUCCESS,
    Replacement,
    existing,
    finish_interrupted,
    listed_parts,
    replace_parts,
)

STANDARD_OUTPUT = "-"
_STAGING = ".beam_ssj-"
_PART = re.compile(r"part-\d{5,}-ssj(?:[0-9a-f]{12})?(\.\w+)*")

Versions = frozenset[tuple[object, ...]]


class Launch(NamedTuple):
    """One execution of a pipeline. A template has many."""

    name: str = ""
    host: str = ""  # the machine that checked the outputs
    versions: Versions = frozenset()  # the files that the output had then, for the commit lock


@dataclass(frozen=True)
class Destination:
    """One sorted file, a folder of parts (a name that ends in "/"), or standard output."""

    location: Location
    chosen_format: TableFormat | None
    run: str  # Tells this pipeline's staging from what a killed one left.
    launch: Launch = Launch()  # noqa: RUF009  (It is known only once the pipeline runs.)

    @property
    def is_folder(self) -> bool:
        return self.location.name.endswith(("/", os.sep))

    @property
    def is_stream(self) -> bool:
        return self.location.name == STANDARD_OUTPUT

    @property
    def compression(self) -> str:
        return "" if self.is_folder else compression_of(self.location.name)

    @property
    def has_offsets(self) -> bool:
        """Tells whether bytes can be written anywhere in the staged file, and in any order."""
        return not (self.compression or is_remote(self.location.name))

    @property
    def path(self) -> str:
        return real_path(self.location.path).rstrip("/")

    @property
    def format(self) -> TableFormat:
        is_lines = self.chosen_format and self.chosen_format.extension == ".txt"
        if is_lines and extension_of(self.location.name) in (".parquet", ".jsonl", ".ndjson"):
            raise InputError(
                f"{self.location.name}: this output is plain lines; end its name in .txt"
            )
        if self.chosen_format or self.is_folder or self.is_stream:
            return self.chosen_format or TABLE_FORMATS["tsv"]
        name = extension_of(self.location.name).lstrip(".").replace("ndjson", "jsonl")
        if name not in TABLE_FORMATS:
            raise InputError(
                f"{self.location.name}: end the output's name in .tsv, .csv, .jsonl or .parquet, "
                "or in / for a folder"
            )
        return TABLE_FORMATS[name]

    @property
    def staging_prefix(self) -> str:
        """Gives what the names of all runs' hidden folders for this output begin with."""
        if self.is_stream:
            return os.path.join(tempfile.gettempdir(), _STAGING + self.run)
        return f"{self.path}/{_STAGING}" if self.is_folder else self._prefix_beside

    @property
    def _prefix_beside(self) -> str:
        folder, _, name = self.path.rpartition("/")
        return f"{folder}/.{name[:100]}{_STAGING}"

    @property
    def staging_folder(self) -> str:
        return self.staging_prefix + self.run + self.launch.name

    def staged(self, name: str) -> str:
        """Gives a path in this run's hidden folder, which only its owner can read."""
        folder = self.staging_folder
        if not is_remote(folder):  # Beam makes missing folders too, but races with itself
            os.makedirs(folder, 0o700, exist_ok=True)
        return f"{folder}/{name}"

    @contextmanager
    def naming_a_full_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in DISK_IS_FULL:
                raise
            folder = os.path.dirname(self.staging_prefix) or "/"
            raise StorageError(f"the folder {folder} is full ({error.strerror})") from None

    def check(self, inputs: set[str], outputs: Sequence[str] = ()) -> None:
        """Refuses what cannot be written, or would destroy an input or someone else's files.

        `outputs` are the paths that this run writes, which may lie among a folder's parts.
        """
        name, path = self.location.name, self.path
        _ = self.format
        if self.is_stream:
            return
        if is_remote(self.location.name):
            self._check_remote()
        else:
            self._check_local()
        if path in inputs or (
            self.is_folder and any(each.startswith(f"{path}/") for each in inputs)
        ):
            raise InputError(f"{name}: the output would overwrite an input")
        inside = [each for each in outputs if each.startswith(f"{path}/")]
        listed = listed_parts(path) if self.is_folder else set()
        for entry in self._entries(listed) if self.is_folder else ():
            is_output = any(_are_nested(f"{path}/{entry}", each) for each in inside)
            if not (entry == SUCCESS or _PART.fullmatch(entry) or entry in listed or is_output):
                raise InputError(f"{name}: holds {entry!r}, which is not an earlier output of ours")

    def _check_remote(self) -> None:
        """Only writing shows that a bucket exists and may be written to."""
        name, probe = self.location.name, self.staged("probe")
        require_storage(name)
        is_hdfs_file = name.startswith(hdfs.PREFIX) and not self.is_folder
        if is_hdfs_file and FileSystems.exists(name) and not list_remote(escape(name)):
            raise InputError(f"{name}: is a folder; end its name in / to write parts into it")
        try:
            with create_file(probe):
                pass
            delete_folders(self.staging_folder)
        except Exception as error:  # each filesystem raises classes of its own
            raise InputError(f"{name}: cannot be written: {storage_failure(error)}") from None

    def _check_local(self) -> None:
        name, path = self.location.name, self.path or "/"
        if os.path.isdir(path) and not self.is_folder:
            raise InputError(f"{name}: is a folder; end its name in / to write parts into it")
        if os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path)):
            raise InputError(f"{name}: not a regular file; - writes to standard output")
        folder = path if self.is_folder else os.path.dirname(path)
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        if not os.path.isdir(folder) or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{name}: cannot be written, as {folder} is not a writable folder")

    def _entries(self, listed: set[str]) -> list[str]:
        """Lists what the folder holds. On a disk, it enters only the folders of `listed` files."""
        path = self.path
        if is_remote(path):
            names = [file.path[len(path) + 1 :] for file in list_remote(f"{escape(path)}/**")]
        else:
            ours = {above.as_posix() for name in listed for above in PurePath(name).parents}
            names = list(_names_below(path or "/", "", ours)) if os.path.isdir(path or "/") else []
        return sorted(name for name in names if not name.startswith("."))

    def write(self, name: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> str:
        """Stages a file in the output's format, and gives its path."""
        path = self.staged(name + self.compression)
        with self.naming_a_full_disk(), create_file(path) as stream:
            self.format.write(stream, schema, tables)
        return path

    def commit(self, staged: Sequence[str], names: Mapping[str, str] = {}) -> None:
        """Moves finished files into place. A retry may repeat this while any is left."""
        if self.is_stream:
            with open(staged[0], "rb") as finished:
                shutil.copyfileobj(finished, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        elif not staged:
            if FileSystems.exists(self.path):
                delete_files([self.path])
        elif self.is_folder:
            self._commit_parts(staged, names)
        else:
            _take_over_access(self.path, staged)
            move_files({staged[0]: self.path})

    def _commit_parts(self, staged: Sequence[str], names: Mapping[str, str]) -> None:
        folder, listed = self.path, listed_parts(self.path)
        earlier = [
            each for each in self._entries(listed) if each in listed or _PART.fullmatch(each)
        ]
        if earlier:
            _take_over_access(f"{folder}/{earlier[0]}", existing(staged))
        numbered = (f"part-{number:05}-ssj{self.format.extension}" for number in range(len(staged)))
        sources = {
            names.get(path) or name: path.removeprefix(f"{folder}/")
            for name, path in zip(numbered, staged, strict=True)
        }
        named = sorted(names[path] for path in staged if path in names)
        staging = self.staged("").removeprefix(f"{folder}/").rstrip("/")
        twin = self._prefix_beside + self.run + self.launch.name
        replace_parts(folder, twin, Replacement(staging, sources, earlier, named))

    def discard(self, staged: Sequence[str]) -> None:
        """Deletes what this launch has staged, and nothing of another launch of one template."""
        delete_files(sorted(existing(staged)))
        delete_folders(self.staging_folder)
        with suppress(OSError):  # It is remote, or in use.
            os.rmdir(self.staging_prefix + self.run)

    def discard_staging(self, of_earlier_runs: bool) -> None:
        """First finishes a commit that this run has begun, which needs the staged files."""
        run = "" if of_earlier_runs else self.run
        if is_remote(self.location.name):
            require_storage(self.location.name)
        if self.is_folder and run:
            finish_interrupted(self.path, _STAGING + run)
        delete_folders(self.staging_prefix + run)
        if self.is_folder and not is_remote(self.path):
            delete_folders(self._prefix_beside + run)


def _names_below(folder: str, prefix: str, entered: set[str]) -> Iterator[str]:
    for name in os.listdir(f"{folder}/{prefix}"):
        if prefix + name in entered and os.path.isdir(f"{folder}/{prefix}{name}"):
            yield from _names_below(folder, f"{prefix}{name}/", entered)
        else:
            yield prefix + name


def _take_over_access(replaced: str, staged: Iterable[str]) -> None:
    """Whoever could read the earlier output, and nobody else, can read the new one."""
    if is_remote(replaced) or not os.path.exists(replaced):
        return
    earlier = os.stat(replaced)
    for path in staged:
        if hasattr(os, "chown"):
            with suppress(PermissionError):  # The group is not ours, or the disk has no owners.
                os.chown(path, -1, earlier.st_gid)
        with suppress(PermissionError):
            shutil.copymode(replaced, path)


def _are_nested(one: str, other: str) -> bool:
    """A disk lists the folder above an output, and a bucket the files below one."""
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")
