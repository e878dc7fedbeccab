"""The decorators that compile inner loops with Numba."""

import logging
import mmap
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from beam_ssj.native.kernel_cache import enable_cache

# Kernels allocate nothing, so they run without reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls. It is cached until a source that it uses changes."""
    compiled = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:  # which leaves a plain function, for a debugger or a fuzzer
        enable_cache(compiled)
    return compiled


def step(function: Callable[..., Any]) -> Any:
    """Compiles a function that only kernels call. It is inlined into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compiles a long function that only kernels call, from several places. It is not inlined."""
    # Unless `forceinline` is given, a function takes it over from its caller.
    return numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def phase(function: Callable[..., Any]) -> Any:
    """Marks a long function that is called from one place, and is compiled only as part of that.

    A step is compiled by itself, with all that it calls, and then again within each of its callers.
    """
    return numba.njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function)


class _AnnounceCompiling(event.Listener):
    announced = mmap.mmap(-1, 1)  # Forked workers share this byte, so only one of them speaks.

    def on_start(self, started: event.Event) -> None:
        if not self.announced[0] and started.data["dispatcher"].__module__.startswith("beam_ssj."):
            self.announced[0] = True
            logging.getLogger(__name__).info(
                "compiling the kernels; later runs skip this, given a writable cache"
            )

    def on_end(self, _ended: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompiling())
