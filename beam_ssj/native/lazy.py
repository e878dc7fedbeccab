"""Kernels, and with them Numba, load when the first one is called."""

import importlib
from typing import Any

from beam_ssj.native.locks import process_lock


class LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # pickle and inspect probe for these
            raise AttributeError(attribute)
        with process_lock():  # This only holds up a fork, which would get half a module.
            found = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, found)  # the import costs more than a small kernel's call
        return found
