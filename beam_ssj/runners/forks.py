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
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from beam_ssj.native.locks import holding_process_locks

_KILLED = ", perhaps for lack of memory; a smaller --memory keeps more on disk"


def can_fork() -> bool:
    """Says whether this is Linux, and a copy may open our unnamed files through /proc.

    Windows has no fork, and the system libraries of macOS do not survive one.
    """
    return (
        hasattr(os, "fork")
        and hasattr(os, "memfd_create")
        and os.access("/proc/self/fd", os.R_OK)
        and os.readlink("/proc/self") == str(os.getpid())  # A sandbox may show its host's /proc.
    )


class Fork:
    """A copy that runs `serve` with its end of a socket pair. It ends when its parent does.

    `multiprocessing.Process` refuses to start from a process of the user's own pool.
    The copy is made when no other thread holds a lock of ours, or one of `locks`.
    """

    def __init__(
        self, serve: Callable[[Connection], None], earlier: list["Fork"], locks: Iterable[Any] = ()
    ) -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # or the copy would print it too
        parent = os.getpid()
        # A Ctrl-C that came before the copy ignores it would send it on through the parent's code.
        with ExitStack() as until_ready:
            with (
                holding_process_locks(*locks),
                # Python warns of other threads, because of the locks that they may hold.
                warnings.catch_warnings(action="ignore", category=DeprecationWarning),
            ):
                blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
                until_ready.callback(signal.pthread_sigmask, signal.SIG_SETMASK, blocked)
                self.connection, own_end = Pipe()
                self._id = os.fork()
                (own_end if self._id else self.connection).close()
            if not self._id:
                _live(parent, lambda: serve(own_end), [each.connection for each in earlier])

    def send(self, *message: Any) -> None:
        with suppress(ConnectionError):  # the next `receive` says that it has ended
            self.connection.send(message)

    def receive(self) -> Any:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.wait()
            advice = _KILLED if status == -signal.SIGKILL else ""
            raise RuntimeError(f"a worker process ended with status {status}{advice}") from None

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
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
        parents_streams = sys.stdout, sys.stderr  # Dropping one would close its file.
        sys.stdout, sys.stderr = map(_reopened, parents_streams)
        for connection in inherited:
            connection.close()
        threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
        with suppress(EOFError, ConnectionError):
            serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # The parent's exit handlers and `finally` blocks are not for its copy.


def _reopened(stream: Any) -> Any:
    """Gives a stream that writes whole lines, so that those of the copies do not run together.

    The parent's own is locked for ever if a thread, such as that of the progress line, was writing.
    """
    if isinstance(stream, io.TextIOWrapper):
        with suppress(OSError, ValueError):  # it has no file
            return open(stream.fileno(), "w", 1, stream.encoding, stream.errors, closefd=False)
    return stream


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
