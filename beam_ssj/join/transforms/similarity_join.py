"""SimilarityJoin: from token sets to similar pairs in one step."""

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.order import MAX_VOCABULARY
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.transforms.best_pairs import best_pairs
from beam_ssj.join.transforms.blocking import FOR_PAIRS, Blocked, Purpose, Tiling
from beam_ssj.join.transforms.exact_join import (
    are_mostly_lone,
    described_tokens,
    exact_blocks,
    prefilter_share,
)
from beam_ssj.join.transforms.findings import gather_findings
from beam_ssj.join.transforms.frequency_order import Counting, Frequencies
from beam_ssj.join.transforms.pairwise_join import Blocks, all_pairs, expand_matches, unpack_pairs
from beam_ssj.join.transforms.verifying import Verifier, verified
from beam_ssj.join.transforms.windows import pairs_by_window
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding, refuse_unused_recall
from beam_ssj.lsh.transforms.lsh_block import LshSettings, lsh_blocks
from beam_ssj.steps.inputs import Collections, Sides, sides_of
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.steps.windows import needs_windows, require_whole_windows
from beam_ssj.text.transforms import unique_tokens

METHODS = ("prefix", "pairwise", "lsh")
_DEFAULT_THRESHOLD = "0.8"
_ANY_SIMILARITY = "1e-9"  # below that of any two sets that share a token


class SimilarityJoin(Transform):
    """Turns `TokenSet` rows into each `SimilarPair` that reaches the threshold.

        sets | SimilarityJoin(0.8)
        {"left": ours, "right": theirs} | SimilarityJoin(0.5, measure="cosine", top_k=3)

    In fixed and session windows, each window is joined by itself.

    Args:
        threshold: inclusive, and taken as it is spelled. The default is 0.8, or none with `top_k`.
        measure: "jaccard", "cosine", "dice", "containment", "braun_blanquet" or "overlap".
        frequencies, max_vocabulary: as for `FrequencyOrder`.
        num_shards, max_task_tokens: as for `PrefixIndex`.
        method: "prefix" and "pairwise" (brute force) are exact. "lsh" may miss pairs.
        recall, num_hashes, rows_per_band, shifted, seed, max_block_size: as for `LshBlock`.
        top_k: keep only the best pairs of each left document.
        one_to_one: of two collections, use each document once, best pairs first.
            With either of these two, it is an error if two sets of a collection have one id.
        verifier: a function of two sets' token lists, in the order of their texts. The pairs that
            reach the threshold are then only candidates. It gives each its similarity, or None.
        with_findings: give `{"pairs": ..., "findings": ...}`, the latter for `WriteReport`.
    """

    def __init__(
        self,
        threshold: Threshold | None = None,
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
        verifier: Verifier | None = None,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        require_choice("method", method, METHODS)
        require_positive("top_k", top_k)
        if verifier and (top_k or one_to_one or with_findings):
            raise InputError("a verifier cannot go with top_k, one_to_one or findings")
        self._verifier = verifier
        if threshold is None and top_k:
            if method == "lsh" or with_findings:
                needs_it = "LSH" if method == "lsh" else "a report, which shows all matches,"
                raise InputError(f"top_k alone has no threshold, but {needs_it} needs one")
            threshold = 1 if measure == "overlap" else _ANY_SIMILARITY
        elif threshold is None:
            threshold = _DEFAULT_THRESHOLD
        self.similarity, self._method = Similarity.parse(measure, threshold), method
        self._counting = Counting.checked(frequencies, max_vocabulary, num_shards)
        self._tiling = Tiling(num_shards, max_task_tokens)
        self._top_k, self._one_to_one, self.with_findings = top_k, one_to_one, with_findings
        if frequencies is not None and method != "prefix":
            raise InputError(f"frequencies have no use with the method {method}")
        if max_vocabulary != MAX_VOCABULARY and method != "prefix":
            raise InputError(f"max_vocabulary has no use with the method {method}")
        if method == "lsh":
            if measure != "jaccard":
                raise InputError(f"MinHash blocks serve jaccard, not {measure}")
            refuse_unused_recall(num_hashes, rows_per_band, recall)
            banding = Banding.choose(num_hashes, rows_per_band, shifted, threshold, recall)
            self._lsh = LshSettings(banding, seed, max_block_size)
        elif num_hashes or rows_per_band or shifted or max_block_size or seed:  # any recall is met
            raise InputError(f"the settings of LSH have no use with the method {method}")

    def expand(self, sets: Collections) -> beam.PCollection | Outputs:
        sides = sides_of(sets, "SimilarityJoin", windows=needs_windows(sets))
        if self._one_to_one and len(sides) == 1:
            raise InputError("one_to_one matches two collections: {'left': ..., 'right': ...}")
        if needs_windows(sets):
            require_whole_windows(sides, "SimilarityJoin", self.with_findings)
            self.require_for_windows(is_lent=False)
            return pairs_by_window(sides, self.similarity, self._top_k, self._one_to_one)
        tokens = unique_tokens(sides)
        blocks = self._blocks(tokens, are_mostly_lone(sides), FOR_PAIRS)
        # A report shows all matches.
        matched = blocks.matches(top_k=None if self.with_findings else self._top_k)
        if self._top_k or self._one_to_one:
            found = best_pairs(matched, self._top_k, self._one_to_one)
        else:
            found = expand_matches(matched)
        pairs = unpack_pairs(verified(found, tokens, self._verifier) if self._verifier else found)
        if not self.with_findings:
            return pairs
        caption = [*self.described(), *described_tokens(sides)]
        return Outputs(pairs=pairs, findings=gather_findings(matched, tokens, caption))

    def blocks(self, tokens: Sides, are_lone: bool, purpose: Purpose) -> Blocks:
        """Makes the candidates of packed Tokens, for a transform that is given this one."""
        self._require_all_pairs()
        return self._blocks(tokens, are_lone, purpose)

    def require_for_windows(self, is_lent: bool) -> None:
        """Refuses what a window cannot honour. A join `is_lent` to a transform that is given it."""
        if self._method == "lsh":
            raise InputError("in windows the search is always exact: leave the method lsh out")
        if self._verifier:
            raise InputError("a verifier needs a bounded collection in the global window")
        if is_lent:
            self._require_all_pairs()

    def _require_all_pairs(self) -> None:
        if self._top_k or self._one_to_one or self._verifier:
            raise InputError(
                "a join with top_k, one_to_one or a verifier must be applied by itself"
            )

    def hashes_quickly(self, are_lone: bool) -> bool:
        """Says whether its blocks have the quick hash of tokens, where that is allowed."""
        share = prefilter_share(are_lone, self.similarity, self._counting)
        return self._method == "prefix" and share is not None

    def described(self) -> list[tuple[str, str]]:
        """Lists the settings, for a report."""
        method = f"lsh, {self._lsh.banding}" if self._method == "lsh" else f"{self._method}, exact"
        return [("similarity", str(self.similarity)), ("method", method)]

    def _blocks(self, tokens: Sides, are_lone: bool, purpose: Purpose) -> Blocks:
        similarity, tiling = self.similarity, self._tiling
        if self._method == "prefix":
            return exact_blocks(tokens, are_lone, similarity, self._counting, tiling, purpose)
        if self._method == "pairwise":
            return all_pairs(tokens, similarity, tiling)
        blocks = lsh_blocks(tokens, self._lsh, tiling, purpose.coarse)
        return Blocks(blocks, Blocked("lsh", similarity, len(tokens) == 2), similarity)
