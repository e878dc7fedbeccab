"""Where documents came from, so that a few can be read again instead of all being shuffled."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Chunk, Format, ReadOptions
from beam_ssj.io.formats.names import format_of
from beam_ssj.io.formats.records import Records, Split
from beam_ssj.io.storage.files import compression_of
from beam_ssj.native.arrays import Array, are_among

_POSITION_BITS = 40

T = TypeVar("T")


def places_of(split: Split, positions: Array) -> Array:
    """One number for a file and a position in it. Places ascend in input order."""
    return split.file_number << _POSITION_BITS | positions.astype(np.int64)


def _positions_in(split: Split, ascending: Array) -> Array:
    first = split.file_number << _POSITION_BITS
    start, stop = np.searchsorted(ascending, [first, first + (1 << _POSITION_BITS)])
    return ascending[start:stop] - first


class Origin(NamedTuple):
    """What one reading task read."""

    splits: list[Split]
    options: ReadOptions

    @property
    def name(self) -> str:
        return f"{self.splits[0].file.path} from {self.splits[0].start}"

    @property
    def is_cheap_to_reread(self) -> bool:
        can_split = not any(compression_of(split.file.path) for split in self.splits)
        return can_split and self.options.encoding == "utf-8"

    def by_split(self, places: Array) -> Iterator[tuple[Split, Array]]:
        """Each split that holds some of the places, with those in ascending order."""
        for split, positions in self._wanted(places):
            yield split, places_of(split, positions)

    def documents(self, places: Array) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Blocks of ids and texts, by ascending place."""

        def read(reader: Format, split: Split) -> Iterator[tuple[Chunk, Array]]:
            chunks = (chunk for chunk in reader.read(split) if isinstance(chunk, Chunk))
            return ((chunk, chunk.records.positions) for chunk in chunks)

        for chunk, rows in self._find(places, read):
            yield chunk.ids.take(rows), chunk.texts.take(rows)

    def stored(self, places: Array) -> Iterator[tuple[Records, Array]]:
        return self._find(
            places, lambda reader, split: ((r, r.positions) for r in reader.stored(split))
        )

    def _find(
        self, places: Array, read: Callable[[Format, Split], Iterator[tuple[T, Array]]]
    ) -> Iterator[tuple[T, Array]]:
        """Blocks that hold the documents at these places, and which of their rows those are."""
        for split, wanted in self._wanted(places):
            reader, missing = format_of(split.file, self.options), len(wanted)
            for block, positions in read(reader, split._replace(only=wanted)):
                if len(rows := np.flatnonzero(are_among(positions, wanted))):
                    missing -= len(rows)
                    yield block, rows
            if missing:
                raise InputError(f"{split.file.name}: changed while the job was reading it")

    def _wanted(self, places: Array) -> Iterator[tuple[Split, Array]]:
        ascending = np.sort(places)
        for split in self.splits:
            if len(positions := _positions_in(split, ascending)):
                yield split, positions
