"""How kernels are compiled.

Numba notices only a change in a kernel's own file: after editing one that it imports, delete
the cache.
"""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, event

# Kernels allocate nothing, so they run without reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _QuickCache(caching.FunctionCache):
    """Loads a kernel without first importing all of Numba's library, which no kernel calls."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder for the cache is writable
        compiled._cache = _QuickCache(function)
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
