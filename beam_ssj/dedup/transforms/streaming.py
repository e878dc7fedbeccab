"""What `Deduplicate` does with `within`, and with an index on a stream."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton, TaggedOutput
from apache_beam.transforms.window import GlobalWindows

from beam_ssj.dedup.boilerplate import NO_BOILERPLATE, Boilerplate, find_boilerplate
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.sample import cutoff_of
from beam_ssj.dedup.transforms.against_index import drawn_from_index
from beam_ssj.dedup.transforms.within import Seconds, Within, micros_of
from beam_ssj.errors import InputError
from beam_ssj.fields.groups import GroupBy, Groups
from beam_ssj.index.snapshot import NONE
from beam_ssj.index.transforms.pinned import Pinned, require_documents, version_at_start
from beam_ssj.index.transforms.screening import screened
from beam_ssj.join.measures import Similarity
from beam_ssj.join.transforms.comparison import Comparison
from beam_ssj.rows import Document, RemovedDocument
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.mapping import run_once
from beam_ssj.steps.options import shard_count
from beam_ssj.steps.own_rows import all_errors, documents_and_rows
from beam_ssj.steps.transform import Outputs, PackedStep, with_side_outputs

# The arguments that a stream cannot honour: the one value that it can, and why.
_ONLY = {
    "keep": ("first", "the earliest row stays, since a better one may always follow"),
    "no_chains": (True, "a later row could connect two that have already come out"),
    "method": ("prefix", "it has one method, which is exact"),
    "recall": (None, "its search is exact"),
    "seed": (None, "its search is exact"),
    "join": (None, "it has a search of its own, so give threshold and measure"),
    "update": (False, "an update is committed at the end of its input; use a batch job for that"),
    "with_annotations": (False, "a cluster's size is never final; use with_removed"),
    "with_findings": (False, "a report needs the whole input"),
}


@dataclass(frozen=True)
class Streaming:
    """The arguments of `Deduplicate` that matter for a stream."""

    micros: int | None
    groups: Groups
    arguments: Mapping[str, Any]

    @classmethod
    def of(cls, within: Seconds | None, group_by: GroupBy, **arguments: Any) -> "Streaming":
        streaming = cls(
            None if within is None else micros_of(within), Groups.of(group_by), arguments
        )
        if group_by is not None and arguments["index"] is not None:
            raise InputError("group_by has no use with an index, which knows no groups")
        if within is not None:
            streaming._refuse_batch_arguments("with within")
        if (
            within is not None
            and arguments["count_boilerplate"] is False
            and not arguments["index"]
        ):
            raise InputError(
                "a stream has no corpus in which to find boilerplate: leave count_boilerplate out, "
                "or give an index of earlier rows"
            )
        return streaming

    def takes(self, given: Any) -> bool:
        is_stream = isinstance(given, beam.PCollection) and not given.is_bounded
        is_global = is_stream and isinstance(given.windowing.windowfn, GlobalWindows)
        has_index = self.arguments["index"] is not None
        return is_global or (is_stream and has_index) or self.micros is not None

    def apply(
        self, rows: Any, comparison: Comparison, index: Pinned | None, asked: list[str]
    ) -> beam.PCollection | Outputs:
        if not isinstance(rows, beam.PCollection):
            raise InputError("within takes one collection; to compare with a reference, give index")
        if self.micros is None and index is None:
            raise InputError(
                "on a stream, Deduplicate needs within, such as within=600 to remove the copies of "
                "the last ten minutes, or an index, or FixedWindows or Sessions"
            )
        self._refuse_batch_arguments("on a stream")
        require_documents(rows)
        parts, boilerplate, skip = [], NO_BOILERPLATE, "errors" in asked
        if index:
            version = version_at_start(rows.pipeline, index)
            if not comparison.count_boilerplate:
                arguments = _boilerplate_of, version, comparison.similarity
                boilerplate = AsSingleton(run_once(rows.pipeline, "FindBoilerplate", *arguments))
            screen = _ScreenFn(comparison.similarity, is_last=self.micros is None)
            step = beam.ParDo(screen, AsSingleton(version.collection), boilerplate)
            parts.append(_against_index(rows, comparison, step, skip))
            rows = parts[-1].kept
        if self.micros is not None:
            shards = shard_count(rows.pipeline, self.arguments["num_shards"])
            within = Within(self.micros, comparison, self.groups, shards)
            parts.append(within.apply(rows, boilerplate, skip))
        outputs = Outputs(kept=parts[-1].kept)
        if "removed" in asked:
            outputs["removed"] = [part.removed for part in parts] | "AllRemoved" >> beam.Flatten()
        if skip:
            outputs["errors"] = all_errors(rows.pipeline, [part.errors for part in parts])
        return outputs if asked else outputs.kept

    def _refuse_batch_arguments(self, where: str) -> None:
        for name, (only, reason) in _ONLY.items():
            if (value := self.arguments[name]) not in (None, only, [only]):
                raise InputError(f"{name}={value!r:.40} is not possible {where}: {reason}")


def _boilerplate_of(index: Pinned, similarity: Similarity) -> Iterator[Boilerplate]:
    (draw,) = drawn_from_index(index, NONE)
    yield find_boilerplate(list(draw.candidates.below(cutoff_of([draw.histogram]))), similarity)


def _against_index(
    rows: beam.PCollection, comparison: Comparison, screen: beam.ParDo, skip: bool
) -> Outputs:
    checked, errors = documents_and_rows(rows, "Rows", comparison.fields, skip)
    kept, removed = with_side_outputs(
        checked, "Screen", screen, kept=rows.element_type or Any, removed=RemovedDocument
    )
    return Outputs(kept=kept, removed=removed, errors=errors)


class _ScreenFn(PackedStep):
    """Answers each row as it comes, so it keeps its time and its window."""

    def __init__(self, similarity: Similarity, is_last: bool) -> None:
        self._similarity, self._is_last = similarity, is_last
        self._rule: Rule | None = None

    def process(
        self, checked: tuple[Document, Any], index: Pinned, boilerplate: Boilerplate
    ) -> Iterator[Any]:
        self._rule = self._rule or Rule(self._similarity, boilerplate.hashes)
        document, row = checked
        (sets,) = index.sets(DocumentBatch.from_rows([document], Document))
        found = screened(sets, index.snapshot, self._rule, NONE)
        (best,) = found.to_pylist()
        stays = best["right"] is None
        if self._is_last or not stays:
            count("documents")
            count("kept" if stays else "removed")
        if stays:
            yield row
        else:
            removed = RemovedDocument(document.id, best["right"], best["similarity"])
            yield TaggedOutput("removed", removed)
