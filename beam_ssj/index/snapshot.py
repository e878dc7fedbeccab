"""One version of an index, open for queries. Its documents are numbered through all segments."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.index import entries
from beam_ssj.index.folder import Folder
from beam_ssj.index.manifest import SEGMENTS, Manifest
from beam_ssj.index.order import Order
from beam_ssj.index.postings import Depth, Postings, Probes
from beam_ssj.index.sets import SortedSets, overlaps
from beam_ssj.index.tables import MemoryBudget, Meter, Table, read_list, require_size
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.native.arrays import Array, are_among, flags, offsets_of, pieces, ranges
from beam_ssj.native.hashing import hash_strings

TOKENS_AT_ONCE = 1 << 21
HELD_BYTES = 256 << 20
NONE = np.zeros(0, np.int64)
_OVERVIEW_RUNS, _OVERVIEW_RUN = 100, 2000
_BYTES_PER_TOKEN = 7


class Found(NamedTuple):
    """Matches, as arrays with an item for each."""

    queries: Array
    numbers: Array
    overlaps: Array
    sizes: Array  # of the indexed set
    are_confirmed: Array


# Takes sets and pairs of their rows, which match, and says which pairs pass a further test.
Confirms = Callable[[HashLists, Array, Array], Array]


def require_files(folder: Folder, manifest: Manifest) -> None:
    sizes = folder.sizes(SEGMENTS)
    for file in manifest.files():
        require_size(folder, file, sizes.get(file.name))


def wanted_similarity(
    folder: Folder, stored: Similarity, threshold: Threshold | None
) -> Similarity:
    wanted = stored if threshold is None else Similarity.parse(stored.measure, threshold)
    if wanted.threshold < stored.threshold:
        raise InputError(
            f"{folder.name} was made for {stored}, and would lose pairs at {threshold}: "
            "ask for that threshold or a higher one"
        )
    return wanted


def outside(numbers: Array, ascending: Array) -> Array:
    return ~are_among(numbers, ascending) if len(ascending) else np.ones(len(numbers), bool)


def _confirmed(
    sets: HashLists, ours: Array, theirs: HashLists, others: Array, confirms: Confirms | None
) -> Array:
    if confirms is None:
        return np.ones(len(ours), bool)
    needed, ours = np.unique(ours, return_inverse=True)
    return confirms(HashLists.concatenate([sets.take(needed), theirs]), ours, others + len(needed))


class Snapshot:
    """Holds the token order and the deleted numbers, and fetches the rest. Threads may share it."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.settings = folder, manifest.settings
        self.tokenizer = manifest.settings.load_tokenizer()
        self.deleted = read_list(folder, manifest.deleted).view(np.int64)
        self.order = Order(read_list(folder, manifest.order))
        segments, budget = manifest.segments, MemoryBudget(HELD_BYTES)
        files = [file for segment in segments for file in segment.sets]
        self._sets = Table(folder, files, budget, sparsely=True)
        self._postings = [Postings(folder, segment, budget) for segment in segments]
        self._firsts = offsets_of(np.array([each.documents for each in segments], np.int64))

    def __len__(self) -> int:
        return len(self._sets) - len(self.deleted)

    def matches(
        self,
        sets: HashLists,
        wanted: Similarity,
        meter: Meter,
        hidden: Array = NONE,
        confirms: Confirms | None = None,
        depth: Depth | None = None,
        longest_prefixes: Array | None = None,
    ) -> Iterator[Found]:
        """Yields the matches in batches of bounded size, but for the ascending `hidden` numbers.

        They are all there, unless `depth` says that it has cut a query's lists, or they share none
        of its first `longest_prefixes` tokens.
        """
        sizes = sets.sizes
        bounds = entries.bounds_for(sizes, wanted, self.settings.similarity)
        if longest_prefixes is not None:
            bounds = bounds._replace(suffixes=np.maximum(bounds.suffixes, sizes - longest_prefixes))
        prefixes = self.order.prefixes(sets, sizes - bounds.suffixes)
        probes = Probes.of(prefixes, entries.partner_classes(sizes, wanted), bounds)
        for queries, classes, numbers in self._candidates(probes, meter, hidden, depth):
            meter.comparisons += len(queries)
            is_first = np.append(True, numbers[1:] != numbers[:-1])
            firsts, rows = np.append(np.flatnonzero(is_first), len(numbers)), is_first.cumsum() - 1
            weights = offsets_of(entries.LEAST_SIZES[classes[is_first]])
            for first, past in pieces(weights, TOKENS_AT_ONCE):
                theirs = self._sets.lists("tokens", numbers[firsts[first:past]], meter=meter)
                own = slice(firsts[first], firsts[past])
                common = overlaps(sets, queries[own], theirs, rows[own] - first)
                columns = queries[own], rows[own] - first, numbers[own], common
                accepted = wanted.accepts(common, sizes[columns[0]], theirs.sizes[columns[1]])
                if accepted.any():
                    ours, others, matched, shared = (column[accepted] for column in columns)
                    confirmed = _confirmed(sets, ours, theirs, others, confirms)
                    yield Found(ours, matched, shared, theirs.sizes[others], confirmed)

    def overview(self, hidden: Array) -> tuple[Array, Array]:
        """Gives the numbers of all documents, or of evenly spaced runs, and about their sizes."""
        gone, count = np.union1d(self.deleted, hidden), len(self._sets)
        # A job that is run again must see the same runs, although it has added documents since.
        count -= int(np.count_nonzero(gone == np.arange(count - len(gone), count)))
        firsts = np.arange(0, count, max(_OVERVIEW_RUN, count // _OVERVIEW_RUNS))
        numbers = ranges(firsts, np.minimum(_OVERVIEW_RUN, count - firsts))
        numbers = numbers[outside(numbers, gone)]
        return numbers, self._sets.lengths("tokens", numbers) // _BYTES_PER_TOKEN

    def sets(self, numbers: Array) -> HashLists:
        return self._sets.lists("tokens", numbers)

    def _candidates(
        self, probes: Probes, meter: Meter, hidden: Array, depth: Depth | None = None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yields candidate pairs as queries, size classes and numbers, by ascending number."""
        for first, postings in zip(self._firsts.tolist(), self._postings, strict=False):
            for queries, classes, numbers in postings.candidates(probes, meter, depth):
                numbers += first
                live = np.flatnonzero(outside(numbers, self.deleted) & outside(numbers, hidden))
                if len(live := live[numbers[live].argsort()]):
                    yield queries[live], classes[live], numbers[live]

    def ids(self, numbers: Array, meter: Meter | None = None) -> pa.Array:
        """Gives the ids of documents by their numbers, which ascend and may repeat."""
        return self._sets.strings("id", numbers, meter)

    def numbers(self, ids: pa.Array, hidden: Array = NONE) -> Array:
        """Gives the number of the document with each id, or -1 where there is none."""
        nothing, similarity = np.zeros(len(ids), np.int64), self.settings.similarity
        classes = np.full((len(ids), 2), entries.ID_CLASS)
        keys = HashLists(np.arange(len(ids) + 1), hash_strings(ids))
        probes = Probes.of(keys, classes, entries.bounds_for(nothing, similarity, similarity))
        found = nothing - 1
        for queries, _, numbers in self._candidates(probes, Meter(), hidden):
            is_same = flags(pc.equal(self.ids(numbers), ids.take(queries)))
            found[queries[is_same]] = numbers[is_same]
        return found

    def are_stored_as(self, sets: SortedSets, numbers: Array) -> Array:
        """Says which sets equal the stored document with their number, which may be -1."""
        rows, same = np.flatnonzero(numbers >= 0), np.zeros(len(numbers), bool)
        rows = rows[numbers[rows].argsort()]
        theirs = self._sets.lists("tokens", numbers[rows])
        common = overlaps(sets.lists, rows, theirs, np.arange(len(rows)))
        same[rows] = (common == theirs.sizes) & (common == sets.lists.sizes[rows])
        return same

    def refuse_changed(self, ids: pa.Array) -> None:
        if len(ids):
            raise InputError(
                f"{self.folder.name} already has the id {ids[0].as_py()!r:.200}, with other "
                "tokens: give the new document an id of its own, or delete the old one first; "
                "where ids are row numbers, --number_rows puts each file's path before them"
            )
