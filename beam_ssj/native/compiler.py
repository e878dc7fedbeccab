"""The decorators that compile inner loops with Numba."""

import logging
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
