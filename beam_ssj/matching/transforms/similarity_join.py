"""SimilarityJoin: from token sets to similar pairs in one step."""

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.order import MAX_VOCABULARY
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.transforms.blocking import Blocked, Tiling
from beam_ssj.join.transforms.exact_join import are_mostly_lone, exact_matches
from beam_ssj.join.transforms.frequency_order import Counting, Frequencies
from beam_ssj.join.transforms.pairwise_join import (
    ALL_MATCHES,
    Matched,
    Needs,
    all_pairs,
    expand_matches,
    join_blocks,
    unpack_pairs,
)
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding
from beam_ssj.lsh.transforms.lsh_block import LshSettings, lsh_blocks
from beam_ssj.matching.transforms.best_pairs import best_pairs
from beam_ssj.matching.transforms.report_figures import gather_findings
from beam_ssj.text.transforms import TokenizerSettings, packed_tokens
from beam_ssj.wiring.inputs import Collections, Sides, sides_of
from beam_ssj.wiring.lineage import nearest_notes
from beam_ssj.wiring.transform import Outputs, Transform

METHODS = ("prefix", "pairwise", "lsh")


class SimilarityJoin(Transform):
    """Turns `TokenSet` rows into each `SimilarPair` that reaches the threshold.

        sets | SimilarityJoin(0.8)
        {"left": ours, "right": theirs} | SimilarityJoin(0.5, measure="cosine", top_k=3)

    Args:
        threshold: inclusive, and taken as it is spelled.
        measure: "jaccard", "cosine", "dice", "containment", "braun_blanquet" or "overlap".
        frequencies, max_vocabulary: as for `FrequencyOrder`.
        num_shards, max_task_tokens: as for `PrefixIndex`.
        method: "prefix" and "pairwise" (brute force) are exact. "lsh" may miss pairs.
        recall, num_hashes, rows_per_band, shifted, seed, max_block_size: as for `LshBlock`.
        top_k: keep only the best pairs of each left document.
        one_to_one: of two collections, use each document once, best pairs first.
        with_findings: give `{"pairs": ..., "findings": ...}`, the latter for `WriteReport`.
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
        method: str = "prefix",
        recall: float = DEFAULT_RECALL,
        num_hashes: int | None = None,
        rows_per_band: int | None = None,
        shifted: bool = False,
        seed: int = 0,
        max_block_size: int | None = None,
        top_k: int | None = None,
        one_to_one: bool = False,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        require_choice("method", method, METHODS)
        require_positive("top_k", top_k)
        self.similarity, self._method = Similarity.parse(measure, threshold), method
        self._counting = Counting.checked(frequencies, max_vocabulary, num_shards)
        self._tiling = Tiling(num_shards, max_task_tokens)
        self._top_k, self._one_to_one, self._with_findings = top_k, one_to_one, with_findings
        if frequencies is not None and method != "prefix":
            raise InputError(f"frequencies have no use with the method {method}")
        if method == "lsh":
            if measure != "jaccard":
                raise InputError(f"MinHash blocks serve jaccard, not {measure}")
            banding = Banding.choose(num_hashes, rows_per_band, shifted, threshold, recall)
            self._lsh = LshSettings(banding, seed, max_block_size)
        elif num_hashes or rows_per_band or shifted or max_block_size:
            raise InputError(f"the settings of LSH have no use with the method {method}")

    def expand(self, sets: Collections) -> beam.PCollection | Outputs:
        sides = sides_of(sets, "SimilarityJoin")
        if self._one_to_one and len(sides) == 1:
            raise InputError("one_to_one matches two collections: {'left': ..., 'right': ...}")
        matched = self._matches(sides, Needs(top_k=self._top_k))
        if self._top_k or self._one_to_one:
            pairs = unpack_pairs(best_pairs(matched, self._top_k, self._one_to_one))
        else:
            pairs = unpack_pairs(expand_matches(matched))
        return Outputs(pairs=pairs, findings=matched.findings) if self._with_findings else pairs

    def matches(self, sets: Collections, needs: Needs = ALL_MATCHES) -> Matched:
        """The step before the pairs, for a transform that is given this one to apply."""
        if self._top_k or self._one_to_one:
            raise InputError("a join with top_k or one_to_one must be applied by itself")
        return self._matches(sides_of(sets, "SimilarityJoin"), needs)

    def described(self) -> list[tuple[str, str]]:
        """For a report."""
        method = f"lsh, {self._lsh.banding}" if self._method == "lsh" else f"{self._method}, exact"
        return [("similarity", str(self.similarity)), ("method", method)]

    def _matches(self, sets: Sides, needs: Needs) -> Matched:
        tokens, similarity, tiling = packed_tokens(sets), self.similarity, self._tiling
        if self._with_findings:  # a report shows all matches
            needs = Needs(sets=needs.sets)
        if self._method == "prefix":
            matched = exact_matches(
                tokens, are_mostly_lone(sets), similarity, self._counting, tiling, needs
            )
        elif self._method == "pairwise":
            matched = all_pairs(tokens, similarity, tiling, needs)
        else:
            blocked = Blocked("lsh", similarity, len(tokens) == 2)
            matched = join_blocks(lsh_blocks(tokens, self._lsh, tiling), blocked, similarity, needs)
        if not self._with_findings:
            return matched
        made = nearest_notes(next(iter(sets.values())), TokenizerSettings)
        caption = [*self.described(), *(made[0].described() if made else ())]
        return matched._replace(findings=gather_findings(matched, tokens, caption))
