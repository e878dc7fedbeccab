"""The storage of an index: the interface that any filesystem must offer, and the one for disks."""

import ctypes
import errno
import mmap
import os
import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.native.arrays import Array


class Folder(Protocol):
    """Names are relative, with "/". Reading a file that is not there raises FileNotFoundError."""

    @property
    def name(self) -> str:
        """Gives the path as messages show it."""

    def entries(self, below: str = "") -> list[str]:
        """Lists the files and folders directly in a folder."""

    def sizes(self, below: str) -> dict[str, int]:
        """Gives the size of every file below a folder, at any depth."""

    def read(self, name: str) -> bytes: ...

    def mapped(self, name: str, sparsely: bool = False) -> Array | None:
        """Maps the file into memory, if the storage can. The map outlives the file's deletion."""

    def read_ranges(self, name: str, ranges: Sequence[tuple[int, int]], into: Array) -> None:
        """Copies these ranges of a file that cannot be mapped to the same offsets in `into`."""

    def write(self, name: str, content: memoryview) -> None: ...

    def publish(self, name: str, content: bytes) -> None:
        """Creates a folder with this one file in one step, unless the file exists already."""

    def remove(self, names: Iterable[str]) -> None: ...


@dataclass(frozen=True)
class LocalFolder:
    name: str
    path: Path

    def entries(self, below: str = "") -> list[str]:
        try:
            return os.listdir(self.path / below)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise InputError(f"{self.name}: cannot be an index: {error.strerror}") from None

    def sizes(self, below: str) -> dict[str, int]:
        found = {}
        for folder, _, names in os.walk(self.path / below):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):  # Another update is clearing up.
                    found[path.relative_to(self.path).as_posix()] = path.stat().st_size
        return found

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def mapped(self, name: str, sparsely: bool = False) -> Array:
        # Arrow's map keeps no descriptor open, and an index can have more files than those allow.
        with pa.memory_map(str(self.path / name)) as file:
            start = file.read_buffer(1)  # Arrow would have the system load all that is asked for.
            content = np.frombuffer(pa.foreign_buffer(start.address, file.size(), start), np.uint8)
        # Without this advice, the system reads up to megabytes around each record.
        if sparsely and hasattr(mmap, "MADV_RANDOM"):
            span = ctypes.c_void_p(content.ctypes.data), ctypes.c_size_t(len(content))
            ctypes.CDLL(None).madvise(*span, mmap.MADV_RANDOM)
        content.flags.writeable = False
        return content

    def read_ranges(self, name: str, ranges: Sequence[tuple[int, int]], into: Array) -> None:
        content = self.mapped(name)
        for start, stop in ranges:
            into[start:stop] = content[start:stop]

    def write(self, name: str, content: memoryview) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could keep the manifest and lose this.

    def publish(self, name: str, content: bytes) -> None:
        """Renaming a folder is atomic, and unlike renaming a file it replaces nothing."""
        target = self.path / name
        staged = target.parent.with_name(f".{secrets.token_hex(6)}")
        try:
            self.write(str(staged / target.name), memoryview(content))
            staged.rename(target.parent)
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def remove(self, names: Iterable[str]) -> None:
        for path in (self.path / name for name in names):
            try:
                path.unlink(missing_ok=True)
            except PermissionError:
                if os.name != "nt":  # Windows keeps a mapped file, for the next compaction.
                    raise
            with suppress(OSError):  # It is not empty yet.
                path.parent.rmdir()


def local_folder(path: str | os.PathLike[str]) -> LocalFolder:
    name = os.fspath(path)
    return LocalFolder(name.rstrip("/") or name, Path(name).expanduser().absolute())
