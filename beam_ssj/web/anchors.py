"""Anchor texts in their normal form: lower case, with white space collapsed."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.entities import decode_entities
from beam_ssj.native.arrays import Array, binary_array, flags, string_array, string_buffers
from beam_ssj.native.lazy import LazyModule

kernels = LazyModule("beam_ssj.web.kernels.anchors")

_COMMON_POINTS = 0x20000
_CAPITAL_SIGMA = "\u03a3"  # its small letter depends on its place in the word


def normal_anchor(text: str) -> str:
    return " ".join(text.lower().split())


def normal_anchors(texts: pa.Array, has_entities: Array) -> pa.Array:
    """Applies `normal_anchor` to each text, after decoding the entities of those that have any."""
    content, offsets = string_buffers(texts)
    out, bounds = np.empty(len(content), np.uint8), np.zeros(len(offsets), np.int64)
    is_left = has_entities.copy()
    if is_left.any():
        is_left &= flags(pc.match_substring(texts, ";"))
    kernels.normalize(content, offsets, _spellings(), out, bounds, is_left)
    rest = zip(texts.filter(is_left).to_pylist(), has_entities[is_left].tolist(), strict=True)
    slow = [normal_anchor(decode_entities(text) if decodes else text) for text, decodes in rest]
    return completed(out, bounds, is_left, slow)


def completed(out: Array, bounds: Array, is_left: Array, rest: list[str]) -> pa.Array:
    """Returns the strings that a kernel wrote, with `rest` in the rows that it left to Python."""
    written = binary_array(out[: bounds[-1]], bounds).view(pa.large_string())
    return pc.replace_with_mask(written, pa.array(is_left), string_array(rest)) if rest else written


@functools.cache
def _spellings() -> Array:
    """Returns each code point's normal form as a number of UTF-8 bytes, or 0 to ask Python."""
    own = [chr(point) for point in range(_COMMON_POINTS)]
    own[0xD800:0xE000] = "\0" * 0x800
    spellings = np.array(list(map(str.encode, own)), "S4").view("<u4")
    for character in [each for each in own if each.isspace() or each.lower() != each]:
        normal = b" " if character.isspace() else character.lower().encode()
        is_simple = len(normal) <= len(character.encode()) and character != _CAPITAL_SIGMA
        spellings[ord(character)] = int.from_bytes(normal, "little") if is_simple else 0
    return spellings
