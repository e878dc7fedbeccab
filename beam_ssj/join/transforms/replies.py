"""Batches of sets that wait while only their keys are grouped, to learn which sets a join needs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import apache_beam as beam
import mmh3
import numpy as np

from beam_ssj.join.hashed import Hashed
from beam_ssj.native.packing import pack_strings
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Recipe
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.packed import Keyed, with_side_outputs
from beam_ssj.wiring.shuffle import flat_map, merged
from beam_ssj.wiring.threaded import listed_groups


class Waiting(NamedTuple):
    sets: Recipe | Hashed
    note: Any  # what it takes to understand the replies


def wait(tokens: Tokens, batch: Hashed, first: int, side: int, note: Any) -> tuple[int, Waiting]:
    """The name under which replies find a batch of the sets that are not empty, from `first` on.

    Batches may share a name, and a runner may form them anew, so a reply must go by content.
    """
    recipe = tokens.recipe
    label = recipe.origin.name if recipe else pack_strings(batch.ids)[1]
    name = mmh3.hash64(label)[0] & ~1 | side
    if recipe is None:
        return name, Waiting(batch, note)
    rows = np.flatnonzero(np.diff(tokens.offsets))[first : first + len(batch.ids)]
    return name, Waiting(recipe.take(rows), note)


def with_replies(
    tokens: Sides,
    ask: Callable[[int], beam.DoFn],
    keys_type: Any,
    reply: Callable[[beam.PCollection], beam.PCollection],
) -> Sides:
    """Lists of the batches that share a name and the replies to them: see `sorted_out`.

    `ask(side)` yields what `wait` gives, and keys under the tag "keys". `reply` turns the keys of
    all sides into (name, reply).
    """
    waiting, keys = {}, []
    for side, (label, batches) in enumerate(tokens.items()):
        waiting[label], own = with_side_outputs(
            batches, f"Keys{label}", beam.ParDo(ask(side)), batches=Keyed, keys=keys_type
        )
        keys.append(own)
    replies, answered = reply(merged(keys, "BothKeys")), {}
    for side, (label, batches) in enumerate(waiting.items()):
        own = replies | f"Replies{label}" >> flat_map(_of_side, side, keyed=True)
        both = merged([batches, own], f"BatchesAndReplies{label}")
        answered[label] = listed_groups(both, f"Answer{label}")
    return answered


def _of_side(reply: tuple[int, Any], side: int) -> list[Any]:
    return [reply] if reply[0] & 1 == side else []


def sorted_out(values: Iterable[Any]) -> tuple[list[Waiting], list[Any]]:
    batches = [value for value in values if isinstance(value, Waiting)]
    return batches, [value for value in values if not isinstance(value, Waiting)]
