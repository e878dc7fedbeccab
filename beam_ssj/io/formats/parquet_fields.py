"""Reads the named fields of Arrow rows as text."""

import uuid
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import field_steps
from beam_ssj.fields.field_text import BODY_FIELDS, ROLE_FIELDS, field_text, reach
from beam_ssj.io.formats.base import text_scalar
from beam_ssj.io.formats.columns import is_row_numbers
from beam_ssj.native.arrays import flags, offsets_of, string_array
from beam_ssj.rows import READY_TOKEN

_UUID_BYTES = 16
_BYTES = pa.binary(), pa.large_binary(), pa.binary_view()


def _is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def _item_type(kind: pa.DataType) -> pa.DataType:
    return _item_type(kind.value_type) if _is_list(kind) else kind


def path_to(fields: Sequence[pa.Field], name: str) -> list[str] | None:
    """Lists the fields that a dotted name goes through. In a map, the last is a key."""
    for index, rest in field_steps([field.name for field in fields], name):
        field = fields[index]
        if rest is None:
            return [field.name]
        if pa.types.is_map(field.type) and pa.types.is_string(field.type.key_type):
            return [field.name, rest]
        kind = _item_type(field.type)
        if pa.types.is_struct(kind) and (path := path_to(list(kind), rest)):
            return [field.name, *path]
    return None


def _leaves(fields: Sequence[pa.Field]) -> Iterator[tuple[list[str], pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(kind := _item_type(field.type)):
            yield from (([field.name, *path], inner) for path, inner in _leaves(list(kind)))
        else:
            yield [field.name], kind


def offered_names(fields: Sequence[pa.Field]) -> list[str]:
    return [".".join(path) for path, _ in _leaves(fields)]


def readable_paths(fields: Sequence[pa.Field]) -> list[list[str]]:
    """Lists the paths to readable values: not to bytes, nor to the row numbers that pandas adds."""
    return [
        path
        for at, (path, kind) in enumerate(_leaves(fields))
        if not (kind in _BYTES or pa.types.is_nested(kind) or is_row_numbers(path[0], at))
    ]


def _is_chat(item: pa.DataType, path: Sequence[str]) -> bool:
    """Tells whether a path through a list of such items leads to messages or typed parts."""
    if not pa.types.is_struct(item):
        return False
    if not path:
        return any(name in item.names for name in ("type", *ROLE_FIELDS, *BODY_FIELDS))
    return path[0] in BODY_FIELDS and any(name in item.names for name in ROLE_FIELDS)


def _chat_texts(chats: pa.Array, name: str) -> pa.Array:
    def encoded(chat: pa.Scalar) -> bytes:
        try:
            value = chat.as_py()
        except UnicodeDecodeError as error:
            return bytes(error.object)  # for the caller to refuse, with its row
        return field_text(reach(value, name) if name else value, name).encode()

    return pa.array(map(encoded, chats), pa.large_binary()).view(pa.large_string())


def text_at(values: pa.Array, path: Sequence[str], may_be_tokens: bool = True) -> pa.Array:
    """A list at the path's end is marked as one. What is gathered through one is joined by spaces.

    Bytes are passed off as text, for the caller to check row by row.
    """
    kind = values.type
    if path and pa.types.is_map(kind):
        return text_at(pc.map_lookup(values, pa.scalar(path[0], kind.key_type), "last"), [])
    if _is_list(kind) and _is_chat(_item_type(kind), path):
        return _chat_texts(values, ".".join(path))
    if _is_list(kind):
        lengths = np.asarray(pc.list_value_length(values).fill_null(0))
        items, offsets = text_at(values.flatten(), path, False).fill_null(""), offsets_of(lengths)
        if may_be_tokens and not path:
            mark = text_scalar(READY_TOKEN)
            tokens = pc.binary_join(pa.LargeListArray.from_arrays(offsets, items), mark)
            return pc.binary_join_element_wise(text_scalar(""), tokens, mark)
        has_text = flags(pc.not_equal(items, ""))
        lists = pa.LargeListArray.from_arrays(offsets_of(has_text)[offsets], items.filter(has_text))
        return pc.binary_join(lists, text_scalar(" "))
    if path:
        return text_at(pc.struct_field(values, [path[0]]), path[1:], may_be_tokens)
    if isinstance(kind, pa.BaseExtensionType):
        return text_at(values.storage, [])
    if pa.types.is_dictionary(kind):
        return text_at(values.dictionary_decode(), [])
    if kind == pa.binary(_UUID_BYTES):
        return string_array(str(uuid.UUID(bytes=x)) if x else "" for x in values.to_pylist())
    if kind in _BYTES:
        return values.cast(pa.large_binary()).view(pa.large_string())
    return values.cast(pa.large_string())
