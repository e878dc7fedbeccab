"""The steps that draw the sample of a corpus, and find its boilerplate on one worker."""

from collections.abc import Iterator, Sequence

import apache_beam as beam

from beam_ssj.dedup.boilerplate import find_boilerplate
from beam_ssj.dedup.sample import Draw, Sample, Sampler, cutoff_of
from beam_ssj.join.measures import Similarity
from beam_ssj.text.tokens import Tokens
from beam_ssj.wiring.arguments import Once, only
from beam_ssj.wiring.inputs import Sides
from beam_ssj.wiring.partitions import sum_of
from beam_ssj.wiring.shuffle import flat_map, merged, once
from beam_ssj.wiring.threaded import in_threads


def boilerplate_of(
    tokens: Sides,
    similarity: Similarity,
    with_texts: bool = False,
    more: Sequence[beam.PCollection] = (),
) -> Once:
    """Gives a side input with the `Boilerplate` of packed Tokens, and any `more` packed Draws."""
    draws = [
        side | f"Draw{name}" >> in_threads(_drawn, Sampler(with_texts))
        for name, side in tokens.items()
    ]
    drawn = merged([*draws, *more], "AllDraws")
    cutoff = sum_of("Priorities", [drawn], lambda draw: draw.histogram, cutoff_of)
    sample = drawn | "Sample" >> flat_map(_sampled, cutoff)
    found = once(drawn.pipeline, "FindBoilerplate", _found, Once(sample), similarity)
    return Once(found, only)


def _drawn(tokens: Tokens, sampler: Sampler) -> Iterator[Draw]:
    yield sampler.draw_from(tokens)


def _sampled(draw: Draw, cutoff: int) -> Iterator[Sample]:
    return draw.candidates.below(cutoff)


def _found(sample: list[Sample], similarity: Similarity) -> Iterator[object]:
    yield find_boilerplate(sample, similarity)
