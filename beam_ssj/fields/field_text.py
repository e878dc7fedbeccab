"""Turns a field of a record into text, whether it holds a string, a list or a chat.

JSON, the chats in Parquet and users' own rows all come through here, so they agree.
"""

import hashlib
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from beam_ssj.fields.access import field_steps, has_field, value_of
from beam_ssj.fields.marked_text import attachment, system_message
from beam_ssj.rows import ready_text

ABSENT: Any = object()
LISTS = (list, tuple, np.ndarray)  # pandas gives a list as an array
ROLE_FIELDS = ("role", "from")  # the second is ShareGPT's
BODY_FIELDS = ("content", "text", "value", "parts", "thinking")  # of a message or a typed part
_SYSTEM_ROLES = ("system", "developer")  # the second is OpenAI's newer name for the first
_DIGEST_BYTES = 8


def reach(value: Any, name: str) -> Any:
    """Finds the value of a dotted name, or ABSENT. Through a list, that is the joined texts."""
    if isinstance(value, LISTS):
        found = [(item, each) for item in value if (each := reach(item, name)) is not ABSENT]
        if len(value) and not found:
            return ABSENT
        is_body = name.partition(".")[0].casefold() in BODY_FIELDS
        texts = ((item, _flattened(each, name)) for item, each in found)
        return _joined(_spoken_by(item, text) if is_body else text for item, text in texts)
    if not isinstance(value, Mapping):
        return None if value is None else ABSENT
    if name in value:
        return value[name]
    keys = [key for key in value if isinstance(key, str)]
    for index, rest in field_steps(keys, name):
        inner = value[keys[index]] if rest is None else reach(value[keys[index]], rest)
        if inner is not ABSENT:
            return inner
    return ABSENT


def nested_value(row: Any, name: str) -> Any:
    """Finds the value of a name that may have dots in any kind of row, or ABSENT."""
    if has_field(row, name):
        return value_of(row, name)
    first, _, rest = name.partition(".")
    return reach(value_of(row, first), rest) if has_field(row, first) else ABSENT


def field_text(value: Any, name: str) -> str:
    """Gives a value as text, with the marks of `marked_text`. Raises ValueError if it is none."""
    if isinstance(value, LISTS) and not any(isinstance(item, Mapping) for item in value):
        return ready_text([_flattened(item, name) for item in value])
    return _flattened(value, name)


def scalar_text(value: Any, name: str) -> str:
    if isinstance(value, str):
        return value
    if value is ABSENT:
        raise ValueError(f"no field {name!r}")
    if value is not None and not isinstance(value, Number | np.bool_):
        raise ValueError(f"the field {name!r} holds {value!r:.40}, not text")
    return "" if value is None else str(value).lower()


def all_texts(value: Any, left_out: str | None = None) -> Iterator[str]:
    """Gives every value, however deep, but that of one dotted name."""
    if isinstance(value, LISTS):
        yield from (_spoken_by(item, " ".join(all_texts(item))) for item in value)
    elif not isinstance(value, Mapping):
        yield scalar_text(value, "")
    else:
        for key, inner in value.items():
            if key != left_out:
                is_above = left_out is not None and left_out.startswith(f"{key}.")
                yield from all_texts(inner, str(left_out)[len(key) + 1 :] if is_above else None)


def _flattened(value: Any, name: str) -> str:
    if not isinstance(value, LISTS):
        return scalar_text(value, name)
    return _joined(
        _message_or_part(item, name) if isinstance(item, Mapping) else _flattened(item, name)
        for item in value
    )


def _message_or_part(item: Mapping[str, Any], name: str) -> str:
    """In Parquet every part has the fields of all kinds of parts, and most of them are null."""
    for field in BODY_FIELDS:
        if isinstance(body := item.get(field), (str, *LISTS)) and len(body):
            return _spoken_by(item, _flattened(body, name))
    if not any(field in item for field in ("type", *ROLE_FIELDS, *BODY_FIELDS)):
        raise ValueError(f"the field {name!r} holds {item!r:.40}, not text")
    others = {key: item[key] for key in item if key not in ("type", *ROLE_FIELDS)}
    if not (leaves := list(_leaves(others))):
        return ""
    digest = hashlib.blake2b(repr(leaves).encode(), digest_size=_DIGEST_BYTES).digest()
    return _spoken_by(item, attachment(digest))


def _leaves(value: Any) -> Iterator[str]:
    """Gives what an attachment holds, in a fixed order. The id of a tool call is random."""
    if isinstance(value, Mapping):
        yield from (leaf for key in sorted(value) if key != "id" for leaf in _leaves(value[key]))
    elif isinstance(value, LISTS):
        yield from (leaf for item in value for leaf in _leaves(item))
    elif value is not None and (text := str(value)):
        yield text


def _spoken_by(item: Any, text: str) -> str:
    """Marks the text if `item` is a system message."""
    if isinstance(item, Mapping):
        for field in ROLE_FIELDS:
            if isinstance(role := item.get(field), str) and role.casefold() in _SYSTEM_ROLES:
                return system_message(text)
    return text


def _joined(texts: Iterator[str]) -> str:
    return " ".join(filter(None, texts))
