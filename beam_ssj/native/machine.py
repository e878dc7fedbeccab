"""How much memory there is, and how much of it a local run may take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from beam_ssj.errors import InputError

LEAST_BUDGET = 256 << 20
_PROGRAM_BYTES = 450 << 20  # Python, Beam, the kernels and the buffers of a reader take this.


def budget_in_bytes(size: int | str | None) -> int:
    """Reads a number of bytes or a size such as "1.5G". None means half of the memory."""
    if size is None:
        return usable_memory() // 2
    written = re.fullmatch(r"(\d*\.?\d+) ?([kmgt]?)(?:i?b)?", str(size).strip().lower())
    count = written and int(float(written[1]) * 1024 ** " kmgt".index(written[2] or " "))
    if not count or count < LEAST_BUDGET:
        raise InputError(f"memory must be a size from 256M, such as 512M or 1.5G, not {size!r}")
    return count


def bytes_for_data(size: int | str | None) -> int:
    """Gives what is left of a budget beside the program itself, and at least half of it."""
    budget = budget_in_bytes(size)
    return max(budget - _PROGRAM_BYTES, budget // 2)


def usable_memory(root: Path = Path("/")) -> int:
    """Returns the machine's memory, or its container's limit if that is less."""
    return min([psutil.virtual_memory().total, *_group_limits(root)])


def _group_limits(root: Path) -> Iterator[int]:
    """Yields the memory limits of this process's cgroup, v1 or v2, and of those above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in Path(group), *Path(group).parents:
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int(Path(f"{root}/sys/fs/cgroup/{controller}/{folder}", name).read_text())
