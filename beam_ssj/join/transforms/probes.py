"""The steps that run join/probes.py.

Sets wait in buffers while their probes are answered, and only those that get a key are read again.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import Histogram, Plan, buckets_of
from beam_ssj.join.probes import (
    RECOMPUTED,
    HashTallies,
    PartitionRequest,
    PendingSets,
    ProbeRequest,
    SetProbes,
    are_crowded,
    buffers_of,
    keyed_sets,
    partition_requests,
    responses_by_buffer,
    with_crowds_spread,
)
from beam_ssj.join.routing import Entries, add_to_histogram
from beam_ssj.join.sets import Sets
from beam_ssj.join.transforms.blocking import Intake, Tiling, make_blocks
from beam_ssj.native.arrays import groups, narrowed
from beam_ssj.native.hashing import hash_strings
from beam_ssj.steps.counters import count
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.lookup import fetch, source_key_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import Cut, map_groups, share_of_cut
from beam_ssj.steps.transform import with_side_outputs
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import LazyTokens

_BYTES_PER_PROBE, _BYTES_PER_HELD = 48, 16
_HELD_REPEATS = 2.5  # With this many tokens for each distinct one, keeping beats rereading.


class ProbeMethod(NamedTuple):
    # It gives the probes of the sets that are not empty, in their order.
    probe: Callable[[Tokens], Iterable[SetProbes]]
    most_sets: int | None = None  # A hash that more sets have makes no candidates.
    statistics: Callable[[HashTallies], None] = lambda _: None  # counts what a partition holds
    left_out: str | None = None  # the counter of the sets that get no key
    quick: bool = False  # whether `probe` gives the tokens their quick hash
    distinct: bool = False  # whether `probe` drops repeated tokens
    size_ratio: float = 0  # the least ratio of a match's smaller set to its larger one, if known


class _Buffered(NamedTuple):
    sets: LazyTokens | Hashed
    pending: PendingSets
    buffer: int | None = None  # given if all the sets are of one source split

    @property
    def nbytes(self) -> int:
        held = self.sets.lists.hashes.nbytes if isinstance(self.sets, Hashed) else 0
        return held + sum(column.nbytes for column in self.pending)


def candidate_blocks(
    tokens: Sides, method: ProbeMethod, tiling: Tiling, coarse: bool = False
) -> beam.PCollection:
    """Turns packed Tokens into (task, Block) by probing. `Purpose` explains `coarse`."""
    waiting, requests = {}, []
    for side, (name, batches) in enumerate(tokens.items()):
        probe = map_batches(_probe, method.probe, side, threads=True)
        sets, own = with_side_outputs(batches, f"Probe{name}", probe, sets=Packed, requests=Packed)
        waiting[name] = sets
        requests.append(own)
    partitions = partitions_for(
        "Probes", *waiting.values(), weigh=_weight, num_shards=tiling.num_shards
    )
    cut = [Cut(own, partition_requests, partitions) for own in requests]
    responding = _respond, len(tokens) == 2, method.most_sets, method.statistics
    responses = map_groups(cut, "Respond", *responding, threads=True)
    responses |= "ByBuffer" >> map_batches(
        responses_by_buffer,
        keyed=True,
        threads=True,
        coalesce=lambda each: share_of_cut(each, len(each.buffers)),
    )
    answered = {
        name: fetch(
            f"Buffers{name}",
            Cut(sets, _to_buffers, partitions, side),
            responses=responses | f"ResponsesTo{name}" >> map_batches(_of_side, side, keyed=True),
        )
        for side, (name, sets) in enumerate(waiting.items())
    }
    return make_blocks(answered, None, tiling, _Candidates(method, coarse))


def _probe(
    tokens: Tokens, probe: Callable[[Tokens], Iterable[SetProbes]], side: int
) -> Iterator[Any]:
    lengths, lazy_tokens = np.diff(tokens.offsets), tokens.lazy_tokens
    rows = np.flatnonzero(lengths)
    for sets, hashes, size_classes, surplus in probe(tokens) if len(rows) else ():
        own, rows = rows[: len(surplus)], rows[len(surplus) :]
        fingerprints = sets.lists.sums()
        members = hash_strings(sets.ids) + fingerprints
        probed, surplus, sizes = map(narrowed, (hashes.sizes, surplus, sets.lists.sizes))
        pending = PendingSets(members, probed, surplus, sizes, fingerprints)
        is_held = (lazy_tokens is None) | (lengths[own] >= _HELD_REPEATS * sizes)
        buffer = source_key_of(lazy_tokens.source_split) if lazy_tokens else None
        if len(held := np.flatnonzero(is_held)):
            yield _Buffered(sets.take(held), pending.take(held), buffer)
        if len(again := np.flatnonzero(~is_held)):
            yield _Buffered(lazy_tokens.take(own[again]), pending.take(again), buffer)
        yield TaggedOutput("requests", ProbeRequest(members, size_classes, hashes, side, buffer))


def _weight(waiting: _Buffered) -> int:
    held = waiting.pending.sizes.sum() if isinstance(waiting.sets, Hashed) else 0
    return _BYTES_PER_PROBE * int(waiting.pending.probed.sum()) + _BYTES_PER_HELD * int(held)


def _to_buffers(
    batches: list[_Buffered], partitions: int, side: int
) -> Iterator[tuple[int, _Buffered]]:
    for each in batches:
        if each.buffer is not None:
            yield int(buffers_of(each.pending.members[:1], each.buffer, side, partitions)[0]), each
    if loose := [each for each in batches if each.buffer is None]:
        lists, waits, _ = zip(*loose, strict=True)
        sets, pending = Hashed.concatenate(lists), PendingSets.concatenate(waits)
        for buffer, rows in groups(buffers_of(pending.members, None, side, partitions)):
            yield buffer, _Buffered(sets.take(rows), pending.take(rows))


def _respond(
    parts: list[PartitionRequest],
    two_sided: bool,
    most_sets: int | None,
    statistics: Callable[[HashTallies], Any],
) -> Iterator[Any]:
    tallies = HashTallies(parts, two_sided)
    statistics(tallies)
    yield tallies.responses(most_sets)


def _of_side(response: tuple[int, Any], side: int) -> list[Any]:
    return [response] if response[0] & 1 == side else []


class _Candidates(Intake):
    """Reads a buffer's responses, and hands the sets that got keys to the join."""

    def __init__(self, method: ProbeMethod, coarse: bool) -> None:
        self._coarse = coarse
        self._left_out, self._quick, self._distinct = method.left_out, method.quick, method.distinct
        self.size_ratio = method.size_ratio

    def scan(
        self,
        buffer: dict[str, Any],
        side: int,
        _similarity: Similarity | None,
        histogram: Histogram,
    ) -> Iterator[Any]:
        if not buffer["responses"]:
            raise RuntimeError(RECOMPUTED)
        batches = sorted(buffer["held"], key=lambda each: isinstance(each.sets, Hashed))
        pending = PendingSets.concatenate([each.pending for each in batches])
        keys = pending.keys(buffer["responses"])
        if self._coarse:
            keys = with_crowds_spread(keys, pending.fingerprints)
        is_listed = ~(self._coarse & are_crowded(keys.hashes))
        owners = np.repeat(np.arange(len(pending.members)), keys.sizes)[is_listed]
        entries = Entries(owners, buckets_of(keys.hashes[is_listed]), np.ones(len(owners), bool))
        rows = add_to_histogram(entries, pending.sizes, pending.fingerprints, side, histogram)
        if self._left_out:
            count(self._left_out, len(pending.members) - len(rows))
        start = 0
        for kind, alike in groupby(batches, lambda each: type(each.sets)):
            parts, waits, _ = zip(*alike, strict=True)
            stop = start + sum(len(each.members) for each in waits)
            if len(own := rows[(start <= rows) & (rows < stop)]):
                yield kind.concatenate(parts).take(own - start), keys.take(own)
            start = stop

    def share(self, most_bytes: int, waiting: Any, plan: Plan, *_: Any) -> float:
        return 1  # A buffer is large enough to be routed alone.

    def sets(self, waiting: list[tuple[LazyTokens | Hashed, HashLists]]) -> Iterator[Sets]:
        ((sets, keys),) = waiting
        if isinstance(sets, Hashed):
            yield keyed_sets(sets if self._distinct else sets.distinct(), keys, self._coarse)
            return
        for tokens, rows in sets.tokens():
            distinct = Hashed.of(tokens, self._quick, distinct=True)
            yield keyed_sets(distinct, keys.take(rows), self._coarse)
