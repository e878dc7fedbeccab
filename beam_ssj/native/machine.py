"""How much memory and processor time there is, and how much a local run may take."""

import functools
import math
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
    limits = _group_limits(root, ["memory.max"], ["memory.limit_in_bytes"])
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


@functools.cache
def processor_quota(root: Path = Path("/")) -> int | None:
    """Gives the cores' worth of time that a container allows, which may be fewer than it shows."""
    limits = _group_limits(root, ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((math.ceil(quota / period) for quota, period in limits if quota > 0), default=None)


def _group_limits(root: Path, names: list[str], v1_names: list[str]) -> Iterator[list[int]]:
    """Yields the numbers in these files of this process's cgroup, and of each one above it."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        for above in Path(group), *Path(group).parents:
            folder = Path(f"{root}/sys/fs/cgroup/{controller}/{above}")
            with suppress(OSError, ValueError):  # no such file, or "max"
                texts = [
                    (folder / name).read_text() for name in (v1_names if controller else names)
                ]
                yield [int(word) for text in texts for word in text.split()]
