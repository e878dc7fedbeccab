"""SimilarityJoin: the exact join in one step."""

import apache_beam as beam

from beam_ssj.errors import require_positive
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.order import MAX_VOCABULARY
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.sieve import sample_share
from beam_ssj.join.transforms.blocking import make_blocks
from beam_ssj.join.transforms.frequency_order import Frequencies, FrequencyOrder
from beam_ssj.join.transforms.pairwise_join import Matched, PairwiseJoin, expand_matches
from beam_ssj.join.transforms.sieve import sieve
from beam_ssj.text.transforms import Tokenized, packed_tokens
from beam_ssj.wiring.inputs import Collections, sides_of
from beam_ssj.wiring.lineage import nearest_notes
from beam_ssj.wiring.shuffle import partition_count
from beam_ssj.wiring.transform import Transform


class SimilarityJoin(Transform):
    """`FrequencyOrder() | PrefixIndex(threshold) | PairwiseJoin(threshold)`, with their arguments.

    sets | SimilarityJoin(0.8)
    {"left": ours, "right": theirs} | SimilarityJoin(0.5, measure="cosine")
    """

    def __init__(
        self,
        threshold: Threshold = 0.8,
        measure: str = "jaccard",
        *,
        frequencies: Frequencies | None = None,
        num_shards: int | None = None,
        max_vocabulary: int = MAX_VOCABULARY,
        max_task_tokens: int = MAX_TASK_TOKENS,
    ) -> None:
        super().__init__()
        require_positive("max_task_tokens", max_task_tokens)
        self._order = FrequencyOrder(
            frequencies, max_vocabulary=max_vocabulary, num_shards=num_shards
        )
        self._similarity = Similarity.parse(measure, threshold)
        self._num_shards, self._max_task_tokens = num_shards, max_task_tokens
        self._join = PairwiseJoin(threshold, measure)

    def expand(self, sets: Collections) -> beam.PCollection:
        return expand_matches(self._matches(sets))

    def _matches(self, sets: Collections) -> Matched:
        sides = sides_of(sets, "SimilarityJoin")
        tokens = packed_tokens(sides)
        origins = [note for side in sides.values() for note in nearest_notes(side, Tokenized)]
        # Under supplied counts a prefix need not begin with the lone tokens.
        share = sample_share(self._similarity) if self._order._frequencies is None else None
        if share and origins and all(map(_are_mostly_lone, origins)):
            partitions = partition_count(next(iter(sides.values())).pipeline, self._num_shards)
            tokens = sieve(tokens, self._similarity, share, partitions)
        # Words are needed only to break ties, and the text of shingles is too much to carry.
        ordered = self._order._order(tokens, all(origin.ngram == 1 for origin in origins))
        tiling = self._num_shards, self._max_task_tokens
        return self._join._matches(make_blocks(ordered, self._similarity, *tiling))


def _are_mostly_lone(tokens: Tokenized) -> bool:
    """Whether a sieve pays: most runs of four words occur only once in a corpus."""
    return tokens.tokenizer != "chars" and tokens.ngram >= 4
