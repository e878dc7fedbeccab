"""The error that a user can mend, and how to recognise it after it has crossed a runner."""

import errno
import importlib
import re
from collections.abc import Iterator


class InputError(ValueError):
    """A wrong call or unusable input. The message is one line that says what and where."""


class StorageError(OSError):
    """A file cannot be written. The message is one line that says which and why."""


DISK_IS_FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

# Runners hand back a worker's exception as text, inside a traceback of their own.
_IN_TRACEBACK = re.compile(r"beam_ssj\.errors\.InputError: (.*?)(?: \[while running .*)?$", re.M)


def input_error_message(error: BaseException) -> str | None:
    """Gives the message of the InputError behind `error`, or None if there is none."""
    for cause in _causes(error):
        if isinstance(cause, InputError):
            return str(cause).partition(" [while running ")[0]
        if found := _IN_TRACEBACK.search(str(cause)):
            return found[1]
    return None


def was_interrupted(error: BaseException) -> bool:
    """Recognises a Ctrl-C, which Beam wraps in an error of its own if it arrives inside a step."""
    return any(
        isinstance(cause, KeyboardInterrupt) or str(cause).startswith("KeyboardInterrupt")
        for cause in _causes(error)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def repeated_id(identifier: object) -> InputError:
    return InputError(f"two documents have the id {identifier!r:.200}")


def require_positive(name: str, value: int | None) -> None:
    if value is not None and (not isinstance(value, int) or value < 1):
        raise InputError(f"{name} must be a whole number from 1, not {value!r}")


def require_choice(name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


_EXCEPTION_LINE = re.compile(r"\b[\w.]+(?:Error|Exception): .*")


def root_cause(error: BaseException) -> str:
    """Describes any other failure in one line: the innermost exception in a runner's report."""
    described = f"{type(error).__name__}: {error}"
    named = _EXCEPTION_LINE.findall(described) or described.splitlines()
    cause = str(named[-1]).partition(" [while running ")[0][:500]
    # Beam wraps an error that it cannot copy in a RuntimeError.
    return re.sub(r"^.*\bStorageError: |^(RuntimeError: )+(?=[\w.]+Error: )", "", cause)


_MODULE_OF_EXTRA = {"gcp": "apache_beam.io.gcp.gcsio", "aws": "boto3", "hf": "huggingface_hub"}


def require_extra(extra: str, needed_by: str) -> None:
    try:
        importlib.import_module(_MODULE_OF_EXTRA[extra])
    except ImportError:
        advice = f"pip install 'beam_ssj[{extra}]'"
        raise InputError(f"{needed_by} needs the extra {extra}: {advice}") from None
