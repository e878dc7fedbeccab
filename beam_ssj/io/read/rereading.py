"""Where documents came from, so that a few can be read again instead of all being shuffled."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import Chunk, Format, ReadOptions
from beam_ssj.io.formats.lines import BLOCK_BYTES
from beam_ssj.io.formats.names import format_name, format_named, format_of
from beam_ssj.io.formats.records import Records, SkippedRecord, Split
from beam_ssj.io.storage.files import compression_of
from beam_ssj.native.arrays import Array, are_among

_POSITION_BITS = 40
_QUICK_CODECS = ("", ".zst", ".gz")
_COLUMNS = {
    "id": pa.large_string(),
    "text": pa.large_string(),
    "place": pa.int64(),
    "digest": pa.uint32(),
}

T = TypeVar("T")


def places_of(split: Split, positions: Array) -> Array:
    """One number for a file and a position in it. Places ascend in input order."""
    return split.file_number << _POSITION_BITS | positions.astype(np.int64)


class Documents(NamedTuple):
    """Some megabytes of a task's documents, in input order, and what was left out among them."""

    table: pa.Table  # id, text, place, digest, and `extra_column(name)` for each extra field
    bad: list[SkippedRecord]
    counts: Counter[str]  # what the files hold besides documents, by the counter's name
    ids_can_repeat: bool


def extra_column(field: str) -> str:
    return f"field {field}"


class Origin(NamedTuple):
    """What one reading task read."""

    splits: list[Split]
    options: ReadOptions

    @property
    def name(self) -> str:
        return f"{self.splits[0].file.path} from {self.splits[0].start}"

    @property
    def is_cheap_to_reread(self) -> bool:
        is_quick = all(compression_of(split.file.path) in _QUICK_CODECS for split in self.splits)
        return is_quick and self.options.encoding == "utf-8"

    def read(self) -> Iterator[Documents]:
        """The first reading. A table may have no rows."""
        held: list[Documents] = []
        held_bytes = 0
        for split in self.splits:
            reader = format_of(split.file, self.options)
            for chunk in reader.read(split):
                held.append(self._documents(reader, split, chunk))
                held_bytes += held[-1].table.nbytes
                if held_bytes >= BLOCK_BYTES // 2:
                    yield _merged(held)
                    held, held_bytes = [], 0
        if held:
            yield _merged(held)

    def _documents(self, reader: Format, split: Split, chunk: Chunk | SkippedRecord) -> Documents:
        extra = dict.fromkeys(map(extra_column, self.options.extra_fields), pa.large_string())
        schema = pa.schema(_COLUMNS | extra)
        if isinstance(chunk, SkippedRecord):
            return Documents(schema.empty_table(), [chunk], Counter(), False)
        places = places_of(split, chunk.records.positions)
        columns = [chunk.ids, chunk.texts, places, chunk.digests, *chunk.extra.values()]
        counts = +Counter({reader.blank_counter: chunk.records.blanks})
        table = pa.Table.from_arrays(columns, schema=schema)
        return Documents(table, sorted(chunk.records.bad), counts, chunk.ids_can_repeat)

    def located(self, places: Array) -> dict[str, pa.Array]:
        """The columns file, unit and position, by which a message names each place."""
        numbers = [split.file_number for split in self.splits]
        which = np.searchsorted(numbers, places >> _POSITION_BITS).astype(np.int32)
        files = [split.file for split in self.splits]
        units = [format_named(format_name(file.path, self.options)).unit for file in files]
        return {
            "file": pa.DictionaryArray.from_arrays(which, [file.name for file in files]),
            "unit": pa.DictionaryArray.from_arrays(which, units),
            "position": pa.array(places & (1 << _POSITION_BITS) - 1),
        }

    def by_split(self, places: Array) -> Iterator[tuple[Split, Array]]:
        """Each split that holds some of the places, with their indices by ascending place."""
        order = np.argsort(places)
        firsts = np.array([split.file_number for split in self.splits]) << _POSITION_BITS
        bounds = np.searchsorted(places[order], [firsts, firsts + (1 << _POSITION_BITS)])
        for split, start, stop in zip(self.splits, *bounds.tolist(), strict=True):
            if start < stop:
                yield split, order[start:stop]

    def documents(
        self, places: Array, digests: Array | None = None
    ) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Blocks of ids and texts, by ascending place. Any that has changed is an error."""

        def read(reader: Format, split: Split) -> Iterator[tuple[Chunk, Array, Array]]:
            chunks = (chunk for chunk in reader.read(split) if isinstance(chunk, Chunk))
            return ((chunk, chunk.records.positions, chunk.digests) for chunk in chunks)

        for chunk, rows in self._find(places, digests, self.options, read):
            is_all = len(rows) == len(chunk.ids)
            yield (
                (chunk.ids, chunk.texts)
                if is_all
                else (chunk.ids.take(rows), chunk.texts.take(rows))
            )

    def stored(
        self, places: Array, digests: Array | None = None
    ) -> Iterator[tuple[Records, Array]]:
        """Blocks of records with their `raw` form, and which of their rows are at the places."""

        def read(reader: Format, split: Split) -> Iterator[tuple[Records, Array, Array]]:
            return ((each, each.positions, found) for each, found in reader.stored(split))

        return self._find(places, digests, replace(self.options, keep_raw=True), read)

    def _find(
        self,
        places: Array,
        digests: Array | None,
        options: ReadOptions,
        read: Callable[[Format, Split], Iterator[tuple[T, Array, Array]]],
    ) -> Iterator[tuple[T, Array]]:
        for split, indices in self.by_split(places):
            wanted, done = places[indices] & (1 << _POSITION_BITS) - 1, 0
            changed = InputError(f"{split.file.name}: changed while the job was reading it")
            reader = format_of(split.file, options)
            for block, positions, found in read(reader, split._replace(only=wanted)):
                rows = np.flatnonzero(are_among(positions, wanted))
                due = indices[done : done + len(rows)]
                if digests is not None and not np.array_equal(found[rows], digests[due]):
                    raise changed
                done += len(rows)
                if len(rows):
                    yield block, rows
                if done == len(wanted):
                    break
            else:
                raise changed


def _merged(parts: list[Documents]) -> Documents:
    return Documents(
        pa.concat_tables([part.table for part in parts]),
        [record for part in parts for record in part.bad],
        sum((part.counts for part in parts), Counter()),
        any(part.ids_can_repeat for part in parts),
    )
