"""How kernels are compiled, and kept until a source that they use changes."""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event

# Kernels allocate nothing, so they run without reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (beam_ssj[\w.]*) import (\([^)]*|.*)", re.M)


@functools.cache
def _imported_by(source: Path) -> set[Path]:
    """Our own files. A name that is imported from a package may be a module."""
    paths = set()
    for module, names in _IMPORT.findall(source.read_bytes()):
        place = _ROOT / module.decode().replace(".", "/")
        paths |= {place.with_suffix(".py"), place / "__init__.py"}
        paths |= {place / f"{name}.py" for name in re.findall(r"\w+", names.decode())}
    return set(filter(Path.is_file, paths))


@functools.cache
def _digest_of_sources(source: Path) -> bytes:
    """Of a file and of all that it imports, since steps and constants are compiled in."""
    used = {source}
    while more := set().union(*map(_imported_by, used)) - used:
        used |= more
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(used))).digest()


class _KernelCache(caching.FunctionCache):
    """Numba's own notices a change only in a kernel's own file, and has no public hook for more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest_of_sources(Path(function.__code__.co_filename)), numba.config.BOUNDSCHECK
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, stamp
        )

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Without first importing all of Numba's library, which no kernel calls."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(**_OPTIONS)(function)
    # It would search all installed packages for extensions of Numba, and no kernel uses one.
    compiled._compilation_chain_init_hook = lambda: None
    with contextlib.suppress(RuntimeError):  # no folder for the cache is writable
        compiled._cache = _KernelCache(function)
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """A named part of a kernel, inlined into it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class _AnnounceCompiling(event.Listener):
    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and started.data["dispatcher"].__module__.startswith("beam_ssj."):
            self.announced = True
            logging.getLogger(__name__).info(
                "compiling the kernels; later runs skip this, given a writable cache"
            )

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompiling())
