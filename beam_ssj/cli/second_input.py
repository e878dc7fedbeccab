"""The flags of a second collection, such as `--right`, which is read like `--input` by default."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from beam_ssj.cli.options import Arguments
from beam_ssj.cli.values import delimiter
from beam_ssj.io.formats.names import FORMATS
from beam_ssj.io.read.folders import main_format
from beam_ssj.io.storage.files import find_files, locations_of

_SETTINGS = ("format", "delimiter", "encoding", "id_field", "text_field")


def add_options(
    add: Callable[..., Any], flag: str, action: str = "store", id_default: str = "as --id_field"
) -> None:
    def option(name: str, default: str, **more: Any) -> None:
        add(f"--{flag}_{name}", action=action, help=f"default: {default}", **more)

    option("format", "by its extension, or as --format", choices=FORMATS)
    option("delimiter", "as --delimiter", type=delimiter)
    option("encoding", "as --encoding")
    option("id_field", id_default, metavar="NAME")
    option("text_field", "as --text_field", metavar="NAMES")


def given(arguments: Arguments, flag: str) -> dict[str, Any]:
    values = {name: getattr(arguments, f"{flag}_{name}", None) for name in _SETTINGS}
    return {name: value for name, value in values.items() if value}


def not_inherited(arguments: Arguments, paths: Sequence[str], flag: str) -> dict[str, Any]:
    """Resets the settings of `--input` that do not suit a second collection of another format."""
    left, right = (main_format(locations_of(each[0])) for each in (arguments.input, paths))
    if left == right or (
        right == "lines" and (arguments.format or "format" in given(arguments, flag))
    ):
        return {}
    no_fields = {"id_field": None, "text_field": "text"} if right == "lines" else {}
    return {"format": None, "delimiter": None, **no_fields}


def reworded(message: str, flag: str, inputs: Sequence[str], paths: Sequence[str] | None) -> str:
    """Makes a message about a file of the second collection advise that collection's flags."""
    adapted = re.sub(f"--({'|'.join(_SETTINGS)})", rf"--{flag}_\1", message)
    if adapted == message or not paths:
        return message
    first, second = (
        {file.name for file in find_files(locations_of(each))} for each in (inputs, paths)
    )
    is_second = any(message.startswith((f"{name}:", f"{name},")) for name in second - first)
    return adapted if is_second else message
