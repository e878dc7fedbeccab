"""How much memory there is, and how much of it a local run may take."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from beam_ssj.errors import InputError

LEAST_BUDGET = 256 << 20


def budget_in_bytes(size: int | str | None) -> int:
    """From bytes, or a size such as "1.5G". By default, half of the memory."""
    if size is None:
        return usable_memory() // 2
    written = re.fullmatch(r"(\d*\.?\d+) ?([kmgt]?)(?:i?b)?", str(size).strip().lower())
    count = written and int(float(written[1]) * 1024 ** " kmgt".index(written[2] or " "))
    if not count or count < LEAST_BUDGET:
        raise InputError(f"memory must be a size from 256M, such as 512M or 1.5G, not {size!r}")
    return count


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or its container's if that is less."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limits(root)])


def _group_limits(root: Path) -> Iterator[int]:
    """Of this process's control group and those above it, in either version of the interface."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in Path(group), *Path(group).parents:
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int(Path(f"{root}/sys/fs/cgroup/{controller}/{folder}", name).read_text())
