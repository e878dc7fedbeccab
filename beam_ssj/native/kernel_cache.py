"""Compiled kernels on disk. This is our only use of the internals of Numba's cache.

`cache=True` does not serve, for two reasons. It notices a change only in a kernel's own file,
though steps and constants of other files are compiled in. And it writes an index and then the code,
so a kill or a second process between the two writes leaves the index pointing at the wrong code.
"""

import contextlib
import functools
import hashlib
import mmap
import os
import pickle
import re
import secrets
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, dispatcher, serialize

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (beam_ssj[\w.]*) import (\([^)]*|.*)", re.M)
_LONGEST_WAIT, _PAUSE = 30, 0.02  # seconds
# Which process began to compile each kernel, and when. Forked workers share this memory.
_CLAIMS = np.frombuffer(mmap.mmap(-1, 1 << 16), [("process", np.int64), ("since", np.float64)])

for _reader, _name in (
    (dispatcher.Dispatcher.enable_caching, "_cache"),
    (caching.FunctionCache._load_overload, "_cache_file"),
    (caching.FunctionCache._save_overload, "_cache_file"),
):
    if _name not in _reader.__code__.co_names:
        raise ImportError(f"beam_ssj cannot cache its kernels with Numba {numba.__version__}")


def enable_cache(compiled: Any) -> None:
    function = compiled.py_func
    try:
        cache = caching.FunctionCache(function)
    except RuntimeError:  # no folder for the cache is writable
        return
    cache._cache_file = _CacheFiles(Path(cache.cache_path), function)
    compiled._cache = cache


class _CacheFiles:
    """Keeps each compiled version of a function in one file, which appears whole or not at all.

    The file begins with a digest of all that the code was made from. Numba's key holds the types
    of the arguments and the kind of processor.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        source = Path(function.__code__.co_filename)
        self._stamp = _digest_of_sources(source) + f"{numba.__version__}\n".encode()
        self._folder, self._name = folder, f"{source.stem}.{function.__name__}"

    def load(self, key: Any) -> Any:
        """Returns None if the caller is to compile. While another worker does that, it waits."""
        claim = self._claim(key)
        while _is_at_work(claim):
            time.sleep(_PAUSE)
        if (code := self._read(key)) is None:
            claim["since"], claim["process"] = time.monotonic(), os.getpid()
        return code

    def _claim(self, key: Any) -> Any:
        return _CLAIMS[zlib.crc32(os.fsencode(self._path(key))) % len(_CLAIMS)]

    def _read(self, key: Any) -> Any:
        # The file may be absent or cut short, or name an argument's class that has since moved.
        with contextlib.suppress(Exception):
            content = self._path(key).read_bytes()
            if content.startswith(self._stamp):
                stored_key, code = pickle.loads(content[len(self._stamp) :])
                return code if stored_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        unfinished = self._folder / f"{secrets.token_hex(8)}.tmp"
        with contextlib.suppress(OSError):  # on a full disk, the next run compiles again
            try:
                unfinished.write_bytes(self._stamp + serialize.dumps((key, code)))
                os.replace(unfinished, self._path(key))
            finally:
                unfinished.unlink(missing_ok=True)
        self._claim(key)["process"] = 0

    def _path(self, key: Any) -> Path:
        """Names the file without the source's digest, so that new code replaces the old."""
        signature, processor, (_bytecode, closure) = key
        python, checks_bounds = sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        version = repr((signature, processor, closure, python, checks_bounds)).encode()
        return self._folder / f"{self._name}.{hashlib.sha256(version).hexdigest()[:16]}.nbc"


def _is_at_work(claim: Any) -> bool:
    """Whether another process still compiles. It may have been killed, or been interrupted."""
    is_recent = time.monotonic() - claim["since"] < _LONGEST_WAIT
    is_other = claim["process"] not in (0, os.getpid())
    return is_recent and is_other and os.path.exists(f"/proc/{claim['process']}")


@functools.cache
def _digest_of_sources(source: Path) -> bytes:
    """Hashes a file and every file of ours that it imports, directly or not."""
    used = {source}
    while more := set().union(*map(_imported_by, used)) - used:
        used |= more
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(used))).digest()


@functools.cache
def _imported_by(source: Path) -> set[Path]:
    """Finds our files that a file imports. A name taken from a package may be a module."""
    paths = set()
    for module, names in _IMPORT.findall(source.read_bytes()):
        imported = _ROOT / module.decode().replace(".", "/")
        paths |= {imported.with_suffix(".py"), imported / "__init__.py"}
        paths |= {imported / f"{name}.py" for name in re.findall(r"\w+", names.decode())}
    return set(filter(Path.is_file, paths))
