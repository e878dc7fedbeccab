"""Checks that fail when a module loads, where a rename in Beam would otherwise go unnoticed."""

from types import CodeType
from typing import Any


def require_attributes(owner: Any, *names: str) -> None:
    for name in names:
        if not hasattr(owner, name):
            raise _changed(owner, name)


def require_uses(function: Any, *names: str) -> None:
    """Checks that the function's code still mentions these attributes or globals.

    Overriding a method or setting an attribute has no effect once its reader is gone.
    """
    used = _names_in(function.__code__)
    for name in names:
        if name not in used:
            raise _changed(function, name)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _changed(owner: Any, name: str) -> ImportError:
    named = owner if hasattr(owner, "__qualname__") else type(owner)
    return ImportError(
        f"beam_ssj needs `{name}` in {named.__module__}.{named.__qualname__}, and the installed "
        "version has none: install a version that beam_ssj's requirements allow"
    )
