"""Cleaning up after this process, even if it is killed. A watchdog runs this file as a program."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

_REMOVAL_ATTEMPTS = 50


@contextlib.contextmanager
def watched_folder(parent: str | None = None) -> Iterator[tuple[str, Callable[[int], None]]]:
    """Makes a private temporary folder, which goes when the block or this process ends.

    Also yields a function that takes the id of a process group, which is then killed first.
    """
    folder = os.path.abspath(tempfile.mkdtemp(prefix="beam_ssj-", dir=parent))
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that a signal to our process group spares it
        text=True,
    ) as watchdog:
        try:
            yield folder, lambda group: print(group, file=watchdog.stdin, flush=True)
        finally:
            watchdog.communicate("\n")  # a forked child may hold the pipe open


def _watch(folder: str) -> None:
    """Reads ids until an empty line or the end of the input, which comes when the parent dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    groups = list(iter(lambda: sys.stdin.readline().strip(), ""))
    for group in map(int, groups):
        with contextlib.suppress(OSError):  # it has ended already
            if hasattr(os, "killpg"):
                os.killpg(group, signal.SIGKILL)
            else:
                os.kill(group, signal.SIGTERM)
    for _ in range(_REMOVAL_ATTEMPTS):  # a dying process may still add a file, or hold one open
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    _watch(sys.argv[1])
