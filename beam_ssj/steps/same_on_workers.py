"""Ending a job whose workers have other reference data than its launcher.

Such workers would cut the same text differently from each other, and no error would show it.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from beam_ssj.errors import InputError


@dataclass(frozen=True)
class SameOnWorkers:
    """Keep one in anything that is sent to workers. Unpickling it there compares the versions.

    `version` must be a module's function, so that a worker runs its own copy.
    """

    name: str
    version: Callable[[], str]
    remedy: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _checked, (self.name, self.version, self.remedy, self.version())


def _checked(name: str, version: Callable[[], str], remedy: str, expected: str) -> SameOnWorkers:
    if (found := version()) != expected:
        raise InputError(f"a worker has {name} {found}, and the launcher {expected}: {remedy}")
    return SameOnWorkers(name, version, remedy)


def _unicode_version() -> str:
    return unicodedata.unidata_version


SAME_UNICODE = SameOnWorkers("Unicode", _unicode_version, "give both the same version of Python")
