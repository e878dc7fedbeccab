"""The exact join of token sets, by the way that suits their kind of token."""

from functools import partial

from beam_ssj.join.measures import Similarity
from beam_ssj.join.prefilter import sample_probes, sample_share
from beam_ssj.join.transforms.blocking import FOR_PAIRS, Blocked, Purpose, Tiling, make_blocks
from beam_ssj.join.transforms.frequency_order import Counting, ordered_sets
from beam_ssj.join.transforms.pairwise_join import Blocks
from beam_ssj.join.transforms.probes import ProbeMethod, candidate_blocks
from beam_ssj.steps.inputs import Sides
from beam_ssj.text.transforms import tokenizers_of

_LEAST_RARE_NGRAM = 3


def are_mostly_lone(sets: Sides) -> bool:
    """Says whether the tokens are long shingles, most of which occur once, so sampling pays."""
    made = [each for side in sets.values() for each in tokenizers_of(side)]
    return bool(made) and all(
        each.name != "chars" and each.ngram >= _LEAST_RARE_NGRAM for each in made
    )


def prefilter_share(are_lone: bool, similarity: Similarity, counting: Counting) -> float | None:
    """Gives the share of tokens that the sample prefilter looks at, or None if it is not used."""
    return sample_share(similarity) if are_lone and counting.frequencies is None else None


def exact_blocks(
    tokens: Sides,
    are_lone: bool,
    similarity: Similarity,
    counting: Counting,
    tiling: Tiling,
    purpose: Purpose = FOR_PAIRS,
) -> Blocks:
    """Makes the blocks of packed Tokens, by the sample prefilter or by a frequency order."""
    if share := prefilter_share(are_lone, similarity, counting):
        quick, ratio = purpose.quick, similarity.bound().size_ratio
        probe = partial(sample_probes, similarity, share, quick=quick)
        method = ProbeMethod(
            probe, left_out="sieved_documents", quick=quick, distinct=True, size_ratio=ratio
        )
        blocks = candidate_blocks(tokens, method, tiling, purpose.coarse)
    else:
        blocks = make_blocks(ordered_sets(tokens, counting, keep_words=False), similarity, tiling)
    return Blocks(blocks, Blocked("prefix", similarity, len(tokens) == 2), similarity)


def described_tokens(sets: Sides) -> list[tuple[str, str]]:
    """Lists the settings of the tokenizer that made these sets, if it is known, for a report."""
    made = tokenizers_of(next(iter(sets.values())))
    return made[0].described() if made else []
