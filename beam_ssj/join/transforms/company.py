"""The steps of join/company.py. Sets wait on shelves, and only those with company are fetched."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import TaggedOutput

from beam_ssj.join.company import (
    UNANSWERED,
    Asked,
    Asking,
    Awaiting,
    Company,
    Question,
    answers_by_shelf,
    are_crowded,
    keyed_sets,
    partition_questions,
    shelves_of,
    with_crowds_spread,
)
from beam_ssj.join.hash_lists import HashLists
from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.plan import Census, Plan, buckets_of
from beam_ssj.join.routing import Entries, take_census
from beam_ssj.join.sets import Sets
from beam_ssj.join.transforms.blocking import Intake, Tiling, make_blocks
from beam_ssj.native.arrays import groups, narrowed
from beam_ssj.native.hashing import hash_strings
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Recipe
from beam_ssj.wiring.counters import Count
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.packed import Packed, with_side_outputs
from beam_ssj.wiring.partitions import in_pools, partitions_for, pool_share, pooled, set_aside
from beam_ssj.wiring.shelves import shelf_of
from beam_ssj.wiring.shuffle import cogrouped, flat_map, merged
from beam_ssj.wiring.threaded import groups_in_threads, in_threads

_BYTES_PER_ASKED, _BYTES_PER_HELD = 48, 16
_HELD_REPEATS = 2.5  # a set of so many tokens for each distinct one is sooner kept than made again


class Method(NamedTuple):
    ask: Callable[[Tokens], Iterable[Asking]]  # for the sets that are not empty, in their order
    most_sets: int | None = None  # a hash that more have brings none of them together
    figures: Callable[[Company], Iterable[Any]] = lambda _: ()  # Counts of each partition
    left_out: str | None = None  # the counter of the sets without company
    quick: bool = False  # which hash `ask` gives the sets' tokens
    distinct: bool = False  # whether it drops their repeats
    size_ratio: float = 0  # of the smaller set of a match to the larger, if it is known


class _Shelved(NamedTuple):
    sets: Recipe | Hashed
    awaiting: Awaiting
    shelf: int | None = None  # of the sets of one reading task

    @property
    def nbytes(self) -> int:
        held = self.sets.lists.hashes.nbytes if isinstance(self.sets, Hashed) else 0
        return held + sum(column.nbytes for column in self.awaiting)


def blocks_of_company(
    tokens: Sides, method: Method, tiling: Tiling, coarse: bool = False
) -> beam.PCollection:
    """From packed Tokens to (task, Block). `Purpose` explains `coarse`."""
    waiting, questions = {}, []
    for side, (name, batches) in enumerate(tokens.items()):
        ask = in_threads(_ask, method.ask, side)
        sets, own = with_side_outputs(batches, f"Ask{name}", ask, sets=Packed, questions=Packed)
        waiting[name] = set_aside(sets, name)
        questions.append(own)
    partitions = partitions_for(
        "Questions", *waiting.values(), weigh=_weight, num_shards=tiling.num_shards
    )
    cut = [
        own | f"ByHash{name}" >> pooled(partition_questions, partitions)
        for name, own in zip(tokens, questions, strict=True)
    ]
    answering = _answer, len(tokens) == 2, method.most_sets, method.figures
    answers = groups_in_threads(merged(cut, "BothQuestions"), "Answer", *answering)
    answers |= "ByShelf" >> in_pools(
        answers_by_shelf, lambda each: pool_share(each, len(each.shelves))
    )
    answered = {
        name: cogrouped(
            f"Shelves{name}",
            sets=sets | f"Shelve{name}" >> pooled(_shelve, partitions, side),
            answers=answers | f"AnswersTo{name}" >> flat_map(_of_side, side, keyed=True),
        )
        for side, (name, sets) in enumerate(waiting.items())
    }
    return make_blocks(answered, None, tiling, _Accompanied(method, coarse))


def _ask(tokens: Tokens, ask: Callable[[Tokens], Iterable[Asking]], side: int) -> Iterator[Any]:
    lengths, recipe = np.diff(tokens.offsets), tokens.recipe
    rows = np.flatnonzero(lengths)
    for sets, hashes, size_classes, surplus in ask(tokens) if len(rows) else ():
        own, rows = rows[: len(surplus)], rows[len(surplus) :]
        fingerprints = sets.lists.sums()
        members = hash_strings(sets.ids) + fingerprints
        asked, surplus, sizes = map(narrowed, (hashes.sizes, surplus, sets.lists.sizes))
        awaiting = Awaiting(members, asked, surplus, sizes, fingerprints)
        is_held = (recipe is None) | (lengths[own] >= _HELD_REPEATS * sizes)
        shelf = shelf_of(recipe.origin) if recipe else None
        if len(held := np.flatnonzero(is_held)):
            yield _Shelved(sets.take(held), awaiting.take(held), shelf)
        if len(again := np.flatnonzero(~is_held)):
            yield _Shelved(recipe.take(own[again]), awaiting.take(again), shelf)
        yield TaggedOutput("questions", Question(members, size_classes, hashes, side, shelf))


def _weight(waiting: _Shelved) -> int:
    held = waiting.awaiting.sizes.sum() if isinstance(waiting.sets, Hashed) else 0
    return _BYTES_PER_ASKED * int(waiting.awaiting.asked.sum()) + _BYTES_PER_HELD * int(held)


def _shelve(batches: list[_Shelved], partitions: int, side: int) -> Iterator[tuple[int, _Shelved]]:
    for each in batches:
        if each.shelf is not None:
            yield int(shelves_of(each.awaiting.members[:1], each.shelf, side, partitions)[0]), each
    if loose := [each for each in batches if each.shelf is None]:
        lists, waits, _ = zip(*loose, strict=True)
        sets, awaiting = Hashed.concatenate(lists), Awaiting.concatenate(waits)
        for shelf, rows in groups(shelves_of(awaiting.members, None, side, partitions)):
            yield shelf, _Shelved(sets.take(rows), awaiting.take(rows))


def _answer(
    parts: list[Asked], two_sided: bool, most_sets: int | None, figures: Callable[[Company], Any]
) -> Iterator[Any]:
    company = Company(parts, two_sided)
    yield from figures(company)
    yield company.answers(most_sets)


def _of_side(answer: tuple[int, Any], side: int) -> list[Any]:
    return [answer] if answer[0] & 1 == side else []


class _Accompanied(Intake):
    """From a shelf's sets and their answers to the sets that a join needs."""

    def __init__(self, method: Method, coarse: bool) -> None:
        self._coarse = coarse
        self._left_out, self._quick, self._distinct = method.left_out, method.quick, method.distinct
        self.size_ratio = method.size_ratio

    def survey(
        self, shelf: dict[str, Any], side: int, _similarity: Similarity | None, census: Census
    ) -> Iterator[Any]:
        if not (shelf["sets"] and shelf["answers"]):
            raise RuntimeError(UNANSWERED)
        batches = sorted(shelf["sets"], key=lambda each: isinstance(each.sets, Hashed))
        awaiting = Awaiting.concatenate([each.awaiting for each in batches])
        keys = awaiting.keys(shelf["answers"])
        if self._coarse:
            keys = with_crowds_spread(keys, awaiting.fingerprints)
        is_listed = ~(self._coarse & are_crowded(keys.hashes))
        owners = np.repeat(np.arange(len(awaiting.members)), keys.sizes)[is_listed]
        entries = Entries(owners, buckets_of(keys.hashes[is_listed]), np.ones(len(owners), bool))
        rows = take_census(entries, awaiting.sizes, awaiting.fingerprints, side, census)
        if self._left_out:
            yield Count(self._left_out, len(awaiting.members) - len(rows))
        start = 0
        for kind, alike in groupby(batches, lambda each: type(each.sets)):
            parts, waits, _ = zip(*alike, strict=True)
            stop = start + sum(len(each.members) for each in waits)
            if len(own := rows[(start <= rows) & (rows < stop)]):
                yield kind.concatenate(parts).take(own - start), keys.take(own)
            start = stop

    def share(self, most_bytes: int, waiting: Any, plan: Plan) -> float:
        return 1  # a shelf is large already

    def sets(self, waiting: list[tuple[Recipe | Hashed, HashLists]]) -> Iterator[Sets]:
        ((sets, keys),) = waiting
        if isinstance(sets, Hashed):
            yield keyed_sets(sets if self._distinct else sets.distinct(), keys, self._coarse)
            return
        for tokens, rows in sets.tokens():
            distinct = Hashed.of(tokens, self._quick).distinct()
            yield keyed_sets(distinct, keys.take(rows), self._coarse)
