"""The decisions about one group of one window, made on one worker as a batch's would be."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.boilerplate import Boilerplate, find_boilerplate
from beam_ssj.dedup.sample import Sampler, cutoff_of
from beam_ssj.dedup.transforms.deciding import Policy, decide_here, rank_keys, reference_ids
from beam_ssj.dedup.transforms.decisions import as_removed, clustered, removals_of
from beam_ssj.dedup.transforms.identical import decide_identical_here
from beam_ssj.io.read.windowed_corpus import Window
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.comparison import Comparison
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.text.tokenizer import Tokenizer
from beam_ssj.text.tokens import Tokens


def boilerplate_here(batches: list[Tokens], similarity: Similarity) -> Boilerplate:
    draws = [Sampler().draw_from(tokens) for tokens in batches if tokens.offsets[-1]]
    cutoff = cutoff_of(draw.histogram for draw in draws)
    sample = [part for draw in draws for part in draw.candidates.below(cutoff)]
    return find_boilerplate(sample, similarity)


@dataclass(frozen=True)
class DeduplicateWindow:
    """Gives the outputs of `Deduplicate` for a `Window`, as tables by name."""

    comparison: Comparison
    policy: Policy
    only_identical: bool

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return self.comparison.tokens.load()

    def __call__(self, window: Window) -> Iterator[tuple[str, pa.Table]]:
        everything = kept = next(iter(window.documents.values())).table
        for decisions in self._decisions(window):
            yield from (("annotations", rows.table) for rows in clustered(decisions))
            for removals in removals_of(decisions):
                yield from (("removed", rows.table) for rows in as_removed(removals))
                kept = kept.filter(pc.invert(pc.is_in(kept["id"], removals.table["id"])))
        count("kept", len(kept))
        count("removed", len(everything) - len(kept))
        yield "kept", kept

    def _decisions(self, window: Window) -> Iterator[Rows]:
        if self.only_identical:
            return decide_identical_here(window.documents, self.policy.preference)
        sides = list(window.documents.values())
        tokens, similarity = list(map(self._tokens, sides)), self.comparison.similarity
        boilerplate = None
        if not self.comparison.count_boilerplate:
            # The sample goes by the real ids, as a batch's does.
            named = [
                replace(each, ids=window.real_ids(each.ids)) for side in tokens for each in side
            ]
            boilerplate = boilerplate_here(named, similarity)
        documents = {"members": next(rank_keys(sides[0], self.policy.preference))}
        if len(sides) == 2 and len(sides[1]):
            documents["reference"] = next(reference_ids(sides[1]))
        return decide_here(tokens, similarity, self.policy, boilerplate, **documents)

    def _tokens(self, documents: DocumentBatch) -> list[Tokens]:
        batches = list(self._tokenizer.tokenize(documents.column("id"), documents.column("text")))
        count("documents", len(documents))
        count(
            "empty_documents", sum(np.count_nonzero(np.diff(each.offsets) == 0) for each in batches)
        )
        return batches
