"""Cuts passages from documents while they are read again from their files."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.fields.marked_text import mark_positions
from beam_ssj.native.arrays import (
    Array,
    are_among,
    binary_array,
    offsets_of,
    ranges,
    span_strings,
    string_buffers,
)
from beam_ssj.steps.documents import SourceSplit


def cut(texts: pa.Array, record_positions: Array, cuts: pa.Table) -> pa.Array:
    """Cuts spans from texts. `cuts` has record_position, start and end in bytes. Both ascend."""
    if len(cuts) and len(record_positions):
        first, stop = np.searchsorted(
            cuts["record_position"].to_numpy(), [record_positions[0], record_positions[-1] + 1]
        )
        cuts = cuts[first:stop]
        cuts = cuts.filter(are_among(cuts["record_position"].to_numpy(), record_positions))
    if not (len(cuts) and len(record_positions)):
        return texts
    content, offsets = string_buffers(texts)
    rows = np.searchsorted(record_positions, cuts["record_position"].to_numpy())
    starts, ends = (offsets[rows] + cuts[name].to_numpy() for name in ("start", "end"))
    if len(marks := mark_positions(texts)):
        return _cut_around(marks, content, offsets, starts, ends)
    left = span_strings(content, np.append(offsets[0], ends), np.append(starts, offsets[-1]))
    gone = offsets_of(ends - starts)[np.searchsorted(rows, np.arange(len(offsets)))]
    return binary_array(string_buffers(left)[0], offsets - offsets[0] - gone).view(
        pa.large_string()
    )


def _cut_around(
    marks: Array, content: Array, offsets: Array, starts: Array, ends: Array
) -> pa.Array:
    """Keeps the marks, so that a list keeps its items even where a cut runs through several."""
    is_kept = np.ones(offsets[-1], bool)
    is_kept[: offsets[0]] = is_kept[ranges(starts, ends - starts)] = False
    is_kept[marks] = True
    left = content[: offsets[-1]][is_kept]
    return binary_array(left, offsets_of(is_kept)[offsets]).view(pa.large_string())


class CutSourceSplit(NamedTuple):
    """Reads what one task read, less these cuts, which are made one table after another."""

    whole: SourceSplit
    cuts: tuple[pa.Table, ...]

    @property
    def name(self) -> str:
        return self.whole.name

    @property
    def is_cheap_to_reread(self) -> bool:
        return self.whole.is_cheap_to_reread

    def located(self, record_positions: Array) -> dict[str, pa.Array]:
        return self.whole.located(record_positions)

    def documents(
        self, record_positions: Array, digests: Array
    ) -> Iterator[tuple[pa.Array, pa.Array]]:
        due = np.sort(record_positions)
        for ids, texts in self.whole.documents(record_positions, digests):
            here, due = due[: len(ids)], due[len(ids) :]
            for cuts in self.cuts:
                texts = cut(texts, here, cuts)
            yield ids, texts


def split_and_cuts(source_split: Any) -> tuple[Any, tuple[pa.Table, ...]]:
    """Gives the source split as it is in its file, and any cuts that are made in its texts."""
    return source_split if isinstance(source_split, CutSourceSplit) else (source_split, ())


def with_cuts(source_split: SourceSplit, cuts: pa.Table) -> CutSourceSplit:
    whole, earlier = split_and_cuts(source_split)
    return CutSourceSplit(whole, (*earlier, cuts))
