"""Changing many files of a local folder in one step.

The changes are made in a twin of hard links, and the system then exchanges the two folders. Linux
and macOS can do that on most disks, but Python has no call for it.
"""

import ctypes
import os
import shutil
from collections.abc import Callable
from pathlib import Path

_AT_FDCWD, _EXCHANGE = -100, 2


def change_at_once(folder: str, twin: str, change: Callable[[str], None]) -> bool:
    """Calls `change` on a twin of the folder, which then takes its place.

    Returns False, with the folder untouched, where that cannot be done: on Windows, for a mount
    point or someone else's folder, and for the working folder, where the user's shell stands.
    """
    if not hasattr(os, "chown") or Path.cwd().is_relative_to(folder):
        return False
    try:
        shutil.rmtree(twin, ignore_errors=True)
        _link_tree(folder, twin)
        change(twin)
        return _exchange(os.fsencode(twin), os.fsencode(folder))
    except OSError:
        return False
    finally:
        shutil.rmtree(twin, ignore_errors=True)


def _link_tree(folder: str, twin: str) -> None:
    status = os.stat(folder)
    os.mkdir(twin, 0o700)
    os.chown(twin, status.st_uid, status.st_gid)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            _link_tree(entry.path, f"{twin}/{entry.name}")
        else:
            os.link(entry.path, f"{twin}/{entry.name}", follow_symlinks=False)
    shutil.copystat(folder, twin)


def _exchange(one: bytes, other: bytes) -> bool:
    system = ctypes.CDLL(None)
    if hasattr(system, "renameat2"):
        return not system.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _EXCHANGE)
    return hasattr(system, "renamex_np") and not system.renamex_np(one, other, _EXCHANGE)
