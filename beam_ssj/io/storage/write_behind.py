"""A local file that goes to the disk as it is written, and not into ever more page cache.

Fresh pages can cost more than the writing does, and a corpus's worth would push its input out.
"""

import io
import os
import threading
from typing import Any

_STEP_BYTES = 16 << 20
_SMALL_BYTES = 64 << 20  # a smaller file stays in the cache, for whoever reads it next


def _creating(path: str, flags: int) -> int:
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        os.makedirs(folder, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o666)


class WriteBehind(io.BufferedWriter):
    """Replaces a file or, given an offset, writes there and leaves the rest to other writers."""

    def __init__(self, path: str, offset: int | None = None) -> None:
        super().__init__(io.FileIO(path, "wb" if offset is None else "r+b", opener=_creating))
        start = self.seek(offset) if offset else 0
        self._due = _SMALL_BYTES - start if hasattr(os, "posix_fadvise") else float("inf")
        self._is_idle = threading.Lock()

    def write(self, content: Any, /) -> int:
        self._due -= (written := super().write(content))
        # On a thread, so that a slow disk holds up nobody.
        if self._due <= 0 and self._is_idle.acquire(blocking=False):
            self._due = _STEP_BYTES
            descriptor = os.dup(self.fileno())
            threading.Thread(target=self._release, args=[descriptor], daemon=True).start()
        return written

    def _release(self, descriptor: int) -> None:
        """Starts to write what is dirty, and frees what has been written."""
        try:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)
            self._is_idle.release()
