"""Reads the named fields of JSON records as text."""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import (
    Array,
    binary_array,
    span_strings,
    string_array,
    string_buffers,
)
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.io.formats.json_kernels")

# Fractions keep their spelling, so that the id 1.10 does not become 1.1.
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=str).decode
_decode_as_python = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=lambda name: None if name == "NaN" else name
).decode
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_PADDING = 64  # what the kernel may write past a text


def plain_fields(records: pa.Array, names: Sequence[str]) -> tuple[list[pa.Array], Array]:
    """Gives a column for each name, and found[name, record]. `decoded` must judge the others."""
    content, offsets = string_buffers(records)
    lowered = pa.array([name.encode().lower() for name in names], pa.large_binary())
    texts, others = (np.empty(offsets[-1] - offsets[0] + _PADDING, np.uint8) for _ in range(2))
    bounds, spans = np.zeros_like(offsets), np.full((len(names), len(records), 2), -1)
    kernels.copy_fields(content, offsets, *string_buffers(lowered), texts, bounds, others, spans)
    found = spans[:, :, 0] >= 0
    spans[~found] = 0
    if bounds[-1] < len(texts) // 2:
        texts = texts[: bounds[-1]].copy()
    first = binary_array(texts[: bounds[-1]], bounds).view(pa.large_string())
    return [first, *(span_strings(others, *each.T) for each in spans[1:])], found


def decoded(record: Any) -> dict[str, Any]:
    """Decodes one record. It may hold what Python's json writes: NaN and lone surrogates."""
    try:
        return _decode(record)
    except (msgspec.DecodeError, RecursionError) as error:
        try:
            if isinstance(found := _decode_as_python(str(record, "utf-8")), dict):
                return found
        except (ValueError, RecursionError):
            pass
        raise ValueError(f"not a JSON object on one line ({error})") from None


def text_column(texts: list[str], are_ids: bool) -> pa.Array:
    """Builds a column. A lone surrogate becomes U+FFFD, but in an id its escape."""
    try:
        return string_array(texts)
    except UnicodeEncodeError:
        if are_ids:
            return string_array(text.encode(errors="backslashreplace").decode() for text in texts)
        return string_array(_HALF_CHARACTER.sub("\ufffd", text) for text in texts)
