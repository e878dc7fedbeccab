"""Copies of this process, which have all that it has loaded and can be reached by it alone."""

import gc
import io
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn


def can_fork() -> bool:
    """Says whether this is Linux, and a copy may open our unnamed files through /proc.

    Windows has no fork, and the system libraries of macOS do not survive one.
    """
    return (
        hasattr(os, "fork") and hasattr(os, "memfd_create") and os.access("/proc/self/fd", os.R_OK)
    )


class Fork:
    """A copy that runs `serve` with its end of a socket pair. It ends when its parent does.

    `multiprocessing.Process` refuses to start from a process of the user's own pool.
    """

    def __init__(self, serve: Callable[[Connection], None], earlier: list["Fork"]) -> None:
        self.connection, own_end = Pipe()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # or the copy would print it too
        parent = os.getpid()
        # Python warns of any other thread. Ours are idle, and the copy runs no user's step unasked.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._id = os.fork()
        if not self._id:
            _live(parent, lambda: serve(own_end), [each.connection for each in (*earlier, self)])
        own_end.close()

    def send(self, *message: Any) -> None:
        with suppress(ConnectionError):  # the next `receive` says that it has ended
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            raise RuntimeError(f"a worker process ended with status {self.wait()}") from None

    def kill(self) -> None:
        self.connection.close()
        if self._id:
            with suppress(ProcessLookupError):
                os.kill(self._id, signal.SIGKILL)

    def wait(self) -> int | None:
        process, self._id = self._id, 0
        with suppress(ChildProcessError):  # the user's program may collect its children itself
            return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]) if process else None
        return None


def _live(parent: int, serve: Callable[[], None], inherited: list[Connection]) -> NoReturn:
    try:
        gc.freeze()  # A collection would write to each inherited object, and so copy its page.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if isinstance(sys.stdout, io.TextIOWrapper):  # The copies' lines must not run together.
            sys.stdout.reconfigure(line_buffering=True, write_through=False)
        for connection in inherited:
            connection.close()
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
        with suppress(EOFError, ConnectionError):
            serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # The parent's exit handlers and `finally` blocks are not for its copy.


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
