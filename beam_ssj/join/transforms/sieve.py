"""The steps that keep sets without any possible match out of the exact join."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from beam_ssj.join.hashed import Hashed
from beam_ssj.join.measures import Similarity
from beam_ssj.join.sieve import LoneTokens, Sifted, lone_tokens
from beam_ssj.join.transforms.replies import sorted_out, wait, with_replies
from beam_ssj.native.arrays import narrowed
from beam_ssj.text.tokens import Tokens
from beam_ssj.text.transforms import Recipe
from beam_ssj.wiring.counters import Count
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.packed import InThreads, Keyed
from beam_ssj.wiring.threaded import groups_in_threads, in_threads


def sieve(tokens: Sides, similarity: Similarity, share: float, partitions: int) -> Sides:
    """From packed Tokens to the packed Hashed sets that remain."""

    def reply(samples: beam.PCollection) -> beam.PCollection:
        return groups_in_threads(samples, "FindLoneTokens", lone_tokens, keyed=True)

    answered = with_replies(tokens, lambda side: _SampleFn(side, share, partitions), Keyed, reply)
    return {
        name: side | f"Sieve{name}" >> in_threads(_remaining, similarity)
        for name, side in answered.items()
    }


class _SampleFn(InThreads):
    def __init__(self, side: int, share: float, partitions: int) -> None:
        self._side, self._sampling = side, (share, partitions)

    def work(self, tokens: Tokens) -> Iterator[Any]:
        batch = Hashed.of(tokens)
        sifted = Sifted(batch.lists.sums(), narrowed(batch.lists.sizes))
        name, waiting = wait(tokens, batch, 0, self._side, sifted)
        yield name, waiting
        for sample in sifted.samples(batch.lists, name, *self._sampling):
            yield TaggedOutput("keys", sample)


def _remaining(values: list[Any], similarity: Similarity) -> Iterator[Any]:
    batches, replies = sorted_out(values)
    lone, to_reread = LoneTokens(replies), []
    for sets, sifted in batches:
        rows = lone.remaining(sifted, similarity)
        yield Count("sieved_documents", len(sifted.lengths) - len(rows))
        if isinstance(sets, Recipe):
            to_reread.append(sets.take(rows))
        elif len(rows):
            yield sets.take(rows)
    for recipe, _ in Recipe.merged(to_reread):
        for tokens, _ in recipe.tokens():
            yield Hashed.of(tokens)
