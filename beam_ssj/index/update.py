"""The steps from one version of an index to the next. Each may run anywhere, and more than once.

Sets are written where they are made, and only their prefixes cross a shuffle. Creating, adding
and compacting differ in where the sets come from, and in whether the order is renewed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from beam_ssj.errors import repeated_id
from beam_ssj.index import entries, postings
from beam_ssj.index.folder import Folder
from beam_ssj.index.manifest import (
    Manifest,
    Segment,
    StoredFile,
    commit,
    remove_unused,
    run_folder,
)
from beam_ssj.index.order import Order, common_tokens, draw_sample
from beam_ssj.index.postings import Posted, Shape
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import NONE, outside
from beam_ssj.index.tables import MemoryBudget, Table, encode, read_list, write_file, write_list
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array
from beam_ssj.native.hashing import hash_strings

SETS_FILE_BYTES = 16 << 20


class Coded(NamedTuple):
    """Encoded sets that wait to be written, with their counts of tokens and of postings."""

    ids: pa.Array
    records: pa.Array
    tokens: int
    entries: int

    @property
    def nbytes(self) -> int:
        return int(self.ids.nbytes + self.records.nbytes)


class Written(NamedTuple):
    """A file of sets that has been written, with its counts of tokens and of postings."""

    file: StoredFile
    tokens: int
    entries: int


class Plan(NamedTuple):
    """The new segment's files of sets, in the order that numbers their documents."""

    files: tuple[StoredFile, ...]
    tokens: int
    shape: Shape

    @classmethod
    def of(cls, written: Iterable[Written]) -> "Plan":
        ordered = sorted(written, key=lambda each: each.file.name)
        files = tuple(each.file for each in ordered)
        shape = Shape.to_hold(sum(each.entries for each in ordered), sum(f.rows for f in files))
        return cls(files, sum(each.tokens for each in ordered), shape)


def numbered(files: Iterable[StoredFile]) -> Iterator[tuple[StoredFile, int]]:
    """Pairs each file with the number of its first document."""
    first = 0
    for file in files:
        yield file, first
        first += file.rows


@dataclass(frozen=True)
class Update:
    """One run's change of the version `base`. It writes only into a folder of its own."""

    folder: Folder
    base: Manifest
    run: str
    compacts: bool

    @property
    def renews_order(self) -> bool:
        return self.compacts or not self.base.segments

    def _stem(self, kind: str) -> str:
        return f"{run_folder(self.base.version + 1, self.run)}/{kind}"

    def _read(self, file: StoredFile, first: int = 0, deleted: Array = NONE) -> SortedSets:
        rows = np.flatnonzero(outside(first + np.arange(file.rows), deleted))
        table = Table(self.folder, [file])
        return SortedSets(table.strings("id", rows), table.lists("tokens", rows))

    def code(self, sets: SortedSets) -> Coded:
        prefixes = entries.prefix_lengths(sets.lists.sizes, self.base.settings.similarity)
        count = int(prefixes.sum()) + len(sets.ids)
        return Coded(sets.ids, encode(sets.lists), len(sets.lists.hashes), count)

    def survivors(self, file: StoredFile, first: int, deleted: Array) -> Coded:
        return self.code(self._read(file, first, deleted))

    def write_sets(self, parts: Sequence[Coded]) -> Written:
        ids, records, tokens, counts = zip(*parts, strict=True)
        columns = {"id": pa.concat_arrays(ids), "tokens": pa.concat_arrays(records)}
        file = write_file(self.folder, self._stem("sets"), **columns)
        return Written(file, sum(tokens), sum(counts))

    def sample(self, file: StoredFile, plan: Plan) -> Array:
        return draw_sample(self._read(file), plan.tokens)

    def write_order(self, samples: Iterable[Array]) -> StoredFile:
        common = common_tokens(np.concatenate([np.zeros(0, np.uint64), *samples]))
        return write_list(self.folder, self._stem("order"), common)

    def post(
        self, file: StoredFile, first: int, plan: Plan, order: Order
    ) -> Iterator[tuple[int, Posted]]:
        """Gives the prefixes and ids of a file of sets, keyed by their file of postings."""
        ids, sets = self._read(file)
        numbers, sizes = first + np.arange(len(ids)), sets.sizes
        prefixes = order.prefixes(
            sets, entries.prefix_lengths(sizes, self.base.settings.similarity)
        )
        keys = HashLists(np.arange(len(ids) + 1), hash_strings(ids))
        classes = np.append(entries.size_classes(sizes), np.full(len(ids), entries.ID_CLASS))
        lists = HashLists.concatenate([prefixes, keys])
        return postings.partition(lists, classes, np.tile(numbers, 2), plan.shape)

    def write_postings(self, number: int, parts: Sequence[Posted], plan: Plan) -> StoredFile:
        self._refuse_repeated_ids(parts, plan)
        records = postings.fill_buckets(parts, plan.shape)
        return write_file(self.folder, self._stem(f"postings-{number:05}"), entries=records)

    def _refuse_repeated_ids(self, parts: Sequence[Posted], plan: Plan) -> None:
        """Equal ids have equal hashes, so one file of postings holds all uses of an id."""
        hashes, numbers = [np.zeros(0, np.uint64)], [NONE]
        for owners, counts, tokens in parts:
            are_ids = owners >> plan.shape.number_bits == entries.ID_CLASS
            hashes.append(tokens[np.cumsum(counts, dtype=np.int64)[are_ids] - 1])
            numbers.append(owners[are_ids].view(np.int64))
        _, kinds, uses = np.unique(np.concatenate(hashes), return_inverse=True, return_counts=True)
        if len(suspects := np.sort(np.concatenate(numbers)[uses[kinds] > 1])):
            ids, counts = (
                Table(self.folder, plan.files, MemoryBudget(0))
                .strings("id", suspects)
                .value_counts()
                .flatten()
            )
            if len(repeated := ids.filter(np.asarray(counts) > 1)):
                raise repeated_id(repeated[0].as_py())

    def commit(
        self,
        plan: Plan,
        order: StoredFile | None,
        posted: dict[int, StoredFile],
        newly_deleted: Array,
    ) -> Manifest:
        """Gives the version that holds the result, which is the base if there was nothing to do."""
        base, deletes = self.base, len(newly_deleted) > 0
        if base.version and not (plan.files or deletes or self.compacts):
            return base
        segments, deleted = ((), None) if self.compacts else (base.segments, base.deleted)
        if deletes and not self.compacts:
            earlier = read_list(self.folder, base.deleted).view(np.int64)
            numbers = np.union1d(earlier, newly_deleted)
            deleted = write_list(self.folder, self._stem("deleted"), numbers)
        if plan.files:
            every = range(1 << plan.shape.file_bits)
            files = tuple(posted.get(n) or self.write_postings(n, [], plan) for n in every)
            segments += (Segment(plan.tokens, plan.files, files),)
        manifest = Manifest(base.settings, base.version + 1, self.run, order, deleted, segments)
        return commit(self.folder, manifest)

    def clear_up(self, committed: Manifest) -> None:
        if committed.version > self.base.version:
            remove_unused(self.folder, committed, of_earlier_versions=self.compacts)
        else:
            self.folder.remove(self.folder.sizes(run_folder(committed.version + 1, self.run)))
