"""Hides what Python lacks on Windows from the package, in every process that has this on its path.

Other libraries still see it all, since they choose their calls by the platform's name.
"""

import builtins
import importlib
import types

MODULES = {"fcntl", "grp", "pwd", "resource", "termios"}
NAMES = {
    "os": "sysconf register_at_fork fork pread preadv pwrite pwritev killpg getpgid setsid getuid "
    "geteuid fchmod chown lockf fdatasync statvfs posix_fadvise sched_getaffinity mkfifo "
    "O_DIRECTORY O_NOFOLLOW O_CLOEXEC O_NONBLOCK",
    "signal": "SIGKILL SIGHUP SIGPIPE SIGALRM alarm setitimer pthread_kill pthread_sigmask",
    "mmap": "MADV_RANDOM MADV_HUGEPAGE MAP_SHARED MAP_PRIVATE PROT_READ",
}
_import = builtins.__import__


class Without(types.ModuleType):
    def __getattr__(self, name):
        if name in NAMES[self.__name__].split():
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(self.__name__), name)


def import_as_on_windows(name, scope=None, *rest, **named):
    if "beam_ssj" in str((scope or {}).get("__file__")).split("/")[-5:]:
        if name in MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}")
        if name in NAMES:
            return Without(name)
    return _import(name, scope, *rest, **named)


builtins.__import__ = import_as_on_windows
