"""The edits between successive texts. Texts are UTF-8, and positions count bytes."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.native.lazy import LazyModule
from beam_ssj.revisions.workspace import Findings, Limits, Vocabulary, workspace

kernels = LazyModule("beam_ssj.revisions.kernels.changes")

LIMITS = Limits()
_BYTE = pa.uint8()
_PADDING = bytes(128)  # what the kernels may read past the last text


class Comparison(NamedTuple):
    """The columns of the diff format that come from comparing two texts."""

    added: int
    removed: int
    similarity: float | None
    edits: str | None  # None if the text is shorter, or has no base
    deleted_text: str | None
    checksum: str


def _joined(texts: list[bytes]) -> Array:
    """Joins the texts with Arrow, since `bytes.join` would hold the GIL."""
    parts = [pa.Array.from_buffers(_BYTE, len(each), [None, pa.py_buffer(each)]) for each in texts]
    joined: Array = pa.concat_arrays(parts).to_numpy()
    return joined


def compared(base: bytes | None, texts: list[bytes], with_deleted_text: bool) -> list[Comparison]:
    """Compares each text with the one before it, nearly all without the GIL."""
    lengths = [len(base or b""), *map(len, texts)]
    content = _joined([base or b"", *texts, _PADDING])
    bounds = np.array([0, *accumulate(lengths)])
    found = Findings.for_texts(len(texts), len(content), LIMITS)
    arrays = workspace(LIMITS), Vocabulary.for_texts(max(lengths)), found
    kernels.compare_texts(content, bounds, base is not None, with_deleted_text, *arrays)
    similarities, checksums = found.similarities.tolist(), found.checksums.tobytes().hex()
    json, start, comparisons = found.json.data, 0, []
    for index, (added, removed, middle, stop) in enumerate(found.statistics.tolist()):
        similarity = similarities[index] if index or base is not None else None
        edits, deleted = str(json[start:middle], "utf-8"), str(json[middle:stop], "utf-8")
        checksum, start = checksums[32 * index : 32 * index + 32], stop
        comparisons.append(
            Comparison(added, removed, similarity, edits or None, deleted or None, checksum)
        )
    return comparisons


def apply_edits(old: bytes, edits: Iterable[tuple[int, int, str]]) -> bytes:
    """Applies edits of (position, bytes deleted, text inserted), which must be ascending."""
    parts: list[bytes] = []
    done = 0
    for position, deleted, inserted in edits:
        if not done <= position <= position + deleted <= len(old):
            raise ValueError(f"the edit at {position} is out of place")
        parts += old[done:position], inserted.encode()
        done = position + deleted
    return b"".join([*parts, old[done:]])
