"""Normal forms for batches of text.

Most characters have a normal form that does not depend on their neighbours, which a kernel looks
up. Only a text with one of the others goes through Python, which holds the GIL.
"""

import functools
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.native.arrays import Array, binary_array, string_array, string_buffers
from beam_ssj.native.lazy import LazyModule
from beam_ssj.native.locks import process_lock
from beam_ssj.text.alphabet import CODE_POINTS, points_beyond_ascii
from beam_ssj.text.character_classes import ASK
from beam_ssj.text.spelling import TAGS

kernels = LazyModule("beam_ssj.text.kernels")

_HANGUL_VOWELS_AND_FINALS = range(0x1160, 0x1200)
_RARE_SCRIPTS = range(0x10000, 0x20000)  # where Unicode adds letters that compose
_learning = process_lock()


def depends_on_neighbours(character: str) -> bool:
    """Whether it can compose or swap with what precedes it, name a flag, or be a final sigma."""
    parts = unicodedata.normalize("NFKD", character)
    kind, first = unicodedata.category(parts[0])[0], ord(parts[0])
    composes = first in _HANGUL_VOWELS_AND_FINALS or (kind == "L" and first in _RARE_SCRIPTS)
    return kind == "M" or composes or first in TAGS or "σ" in parts.casefold()


class NormalForm:
    """Applies a rule for one text to batches, learning what it does to each character."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule
        # By code point: the UTF-8 of the normal form as a little-endian number.
        self._spellings = np.zeros(CODE_POINTS, np.uint32)
        self._is_known, self._is_changed = np.zeros((2, CODE_POINTS), bool)

    def _learn(self, points: Array) -> None:
        with _learning:
            for point in points[~self._is_known[points]].tolist():
                own, normal = chr(point).encode(), self._rule(chr(point)).encode()
                is_simple = len(normal) <= len(own) and not depends_on_neighbours(chr(point))
                self._spellings[point] = int.from_bytes(normal, "little") if is_simple else ASK
                self._is_known[point] = True
                self._is_changed[point] = not is_simple or normal != own

    def __call__(self, texts: pa.Array) -> tuple[pa.Array, Array]:
        """Gives the normal texts and their code points beyond ASCII. ASCII capitals may remain."""
        points = points_beyond_ascii(texts)
        self._learn(points)
        if not self._is_changed[points].any():
            return texts, points
        texts = self._respelled(texts)
        return texts, points_beyond_ascii(texts)

    def _respelled(self, texts: pa.Array) -> pa.Array:
        content, offsets = string_buffers(texts)
        out = np.empty(offsets[-1] - offsets[0] + kernels.STRIDE, np.uint8)
        ends, is_left = np.zeros(len(offsets), np.int64), np.zeros(len(texts), bool)
        kernels.respell(content, offsets, self._spellings, out, ends, is_left)
        spelled = binary_array(out, ends).view(pa.large_string())
        if not is_left.any():
            return spelled
        rest = string_array(map(self._rule, texts.filter(is_left).to_pylist()))
        return pc.replace_with_mask(spelled, pa.array(is_left), rest)


normal_form = functools.cache(NormalForm)
