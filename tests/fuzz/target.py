"""What a fuzz target is, and where they are listed."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    check: Callable[[Path, bytes], None]  # gets a scratch folder, and raises on any fault
    seeds: list[bytes]


def all_targets():
    """Collects the `TARGETS` of every module here that is named *_targets.py."""
    names = sorted(path.stem for path in Path(__file__).parent.glob("*_targets.py"))
    modules = (importlib.import_module(f"fuzz.{name}") for name in names)
    return {name: target for module in modules for name, target in module.TARGETS.items()}
