"""The steps that draw the sample of a corpus, and find its boilerplate on one worker."""

from collections.abc import Iterator, Sequence

import apache_beam as beam

from beam_ssj.dedup.boilerplate import find_boilerplate
from beam_ssj.dedup.sample import Draw, Sample, Sampler, cutoff_of
from beam_ssj.join.measures import Similarity
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.partitions import sum_of
from beam_ssj.steps.shuffle import merged
from beam_ssj.text.tokens import Tokens


def boilerplate_of(
    tokens: Sides,
    similarity: Similarity,
    with_texts: bool = False,
    quick: bool = False,
    more: Sequence[beam.PCollection] = (),
) -> SideInput:
    """Gives a side input with the `Boilerplate` of packed Tokens, and any `more` packed Draws."""
    draws = [
        side | f"Draw{name}" >> map_batches(_drawn, Sampler(with_texts, quick), threads=True)
        for name, side in tokens.items()
    ]
    drawn = merged([*draws, *more], "AllDraws")
    cutoff = sum_of("Priorities", [drawn], lambda draw: draw.histogram, cutoff_of)
    sample = drawn | "Sample" >> map_batches(_sampled, cutoff)
    found = run_once(drawn.pipeline, "FindBoilerplate", _found, SideInput(sample), similarity)
    return SideInput(found, only)


def _drawn(tokens: Tokens, sampler: Sampler) -> Iterator[Draw]:
    yield sampler.draw_from(tokens)


def _sampled(draw: Draw, cutoff: int) -> Iterator[Sample]:
    return draw.candidates.below(cutoff)


def _found(sample: list[Sample], similarity: Similarity) -> Iterator[object]:
    yield find_boilerplate(sample, similarity)
