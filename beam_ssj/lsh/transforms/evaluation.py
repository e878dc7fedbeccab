"""EvaluateLsh and SweepLsh: what LSH settings find of the true pairs, and at what cost."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError, require_positive
from beam_ssj.io.formats.pair_files import read_truth
from beam_ssj.io.read.unique_ids import has_checked_ids, id_check
from beam_ssj.io.storage.files import Location, PathLike, find_files
from beam_ssj.join.measures import Similarity, Threshold
from beam_ssj.join.order import MAX_VOCABULARY
from beam_ssj.join.transforms.blocking import Tiling
from beam_ssj.join.transforms.exact_join import are_mostly_lone, exact_blocks
from beam_ssj.join.transforms.frequency_order import Counting
from beam_ssj.join.transforms.pairwise_join import expand_matches
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding, refuse_unused_recall
from beam_ssj.lsh.report import LshFindings
from beam_ssj.lsh.tables import LshFigure, LshSetting, settings, statistics
from beam_ssj.lsh.transforms.sampling import Sample
from beam_ssj.lsh.transforms.trials import TryBandings
from beam_ssj.lsh.trials import Score
from beam_ssj.rows import Document
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import map_batches, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.own_rows import lookup_of
from beam_ssj.steps.transform import Outputs, Transform
from beam_ssj.text.transforms import Tokenize, packed_tokens, split_documents

DEFAULT_THRESHOLD = "0.8"


class _Trial(NamedTuple):
    tokenize: Tokenize | None
    threshold: Threshold | None
    truth: PathLike | None
    sample: float | None
    recall: float
    seed: int
    max_block_size: int | None
    with_findings: bool

    def run(
        self,
        documents: beam.PCollection,
        bandings: Sequence[Banding],
        row_type: Any,
        make_rows: Callable[[list[Score]], list[Any]],
    ) -> beam.PCollection | Outputs:
        require_global_window(documents, "An evaluation of LSH")
        require_positive("max_block_size", self.max_block_size)
        tokenize = self.tokenize or Tokenize()
        if tokenize.groups.fields:
            raise InputError("an evaluation of LSH knows no groups: leave group_by out")
        batches = lookup_of(documents, "", tokenize.fields).batches
        sample = Sample(batches, self.sample)
        chosen = sample.of(batches, "SampleDocuments", "id") | to_rows(Document, DocumentBatch)
        sets = {"": split_documents(chosen, "", tokenize.settings)}
        tokens = packed_tokens(sets)
        if self.truth:
            location = Location.of(self.truth)
            least = self.threshold and Similarity.parse("jaccard", self.threshold)
            listed = attach(
                run_once(documents.pipeline, "ReadTruth", _true_pairs, location, least),
                Upstream([location]),
            )
            truth = sample.of(listed, "SampleTruth", "left", "right")
        else:
            similarity = Similarity.parse("jaccard", self.threshold or DEFAULT_THRESHOLD)
            counting = Counting(None, MAX_VOCABULARY, None)
            blocks = exact_blocks(tokens, are_mostly_lone(sets), similarity, counting, Tiling())
            truth = expand_matches(blocks.matches()) | "AsTruth" >> map_batches(_as_truth)
        scores = {"tokens": tokens[""], "truth": truth} | TryBandings(
            bandings, self.seed, self.max_block_size
        )
        tabulate = map_batches(lambda found: [Rows.from_rows(make_rows(found), row_type)])
        rows = scores | "Tabulate" >> tabulate | "UnpackRows" >> to_rows(row_type)
        if not has_checked_ids(documents, tokenize.fields.id):  # pairs are told apart by their ids
            attach(scores, id_check(batches, ""))
        if not self.with_findings:
            return rows
        recall = self.recall
        return Outputs(
            rows=rows,
            findings=scores | "Findings" >> map_batches(lambda found: [LshFindings(found, recall)]),
        )


class EvaluateLsh(Transform):
    """Turns documents into `LshFigure` rows: one setting's recall, precision and block sizes.

        documents | EvaluateLsh(40, 5, tokenize=Tokenize(ngram=3), sample=100_000)

    Args:
        num_hashes, rows_per_band, shifted, recall, seed, max_block_size: as for `LshBlock`.
        tokenize: a `Tokenize`, by default the one of words.
        threshold: the least Jaccard of a true pair: by default 0.8, or all of `truth`.
        truth: a file of the true pairs. By default an exact join finds them.
        sample: use this fraction of the documents or, above 1, about so many.
        with_findings: give `{"rows": ..., "findings": ...}`, the latter for `WriteReport`.
    """

    def __init__(
        self,
        num_hashes: int | None = None,
        rows_per_band: int | None = None,
        *,
        shifted: bool = False,
        tokenize: Tokenize | None = None,
        threshold: Threshold | None = None,
        truth: PathLike | None = None,
        sample: float | None = None,
        recall: float = DEFAULT_RECALL,
        seed: int = 0,
        max_block_size: int | None = None,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        if not with_findings:  # a report says whether the recall is met
            refuse_unused_recall(num_hashes, rows_per_band, recall)
        self._banding = Banding.choose(
            num_hashes, rows_per_band, shifted, threshold or DEFAULT_THRESHOLD, recall
        )
        self._trial = _Trial(
            tokenize, threshold, truth, sample, recall, seed, max_block_size, with_findings
        )

    def expand(self, documents: beam.PCollection) -> beam.PCollection | Outputs:
        return self._trial.run(documents, [self._banding], LshFigure, statistics)


class SweepLsh(Transform):
    """Turns documents into an `LshSetting` row for each of a grid, and marks the cheapest.

        documents | SweepLsh(threshold=0.7, recall=0.95)

    Args:
        min_rows, max_rows: in a band.
        runs: try 1 to this many times the rows as hashes, in plain and in shifted bands.
        tokenize, threshold, truth, sample, recall, seed, max_block_size, with_findings: as for
            `EvaluateLsh`.
    """

    def __init__(
        self,
        min_rows: int = 3,
        max_rows: int = 8,
        runs: int = 12,
        *,
        tokenize: Tokenize | None = None,
        threshold: Threshold | None = None,
        truth: PathLike | None = None,
        sample: float | None = None,
        recall: float = DEFAULT_RECALL,
        seed: int = 0,
        max_block_size: int | None = None,
        with_findings: bool = False,
    ) -> None:
        super().__init__()
        require_positive("min_rows", min_rows)
        require_positive("runs", runs)
        if min_rows > max_rows:
            raise InputError("min_rows cannot exceed max_rows")
        self._grid = [
            Banding(rows * run, rows, shifted)
            for rows in range(min_rows, max_rows + 1)
            for shifted in (False, True)
            for run in range(1, runs + 1)
        ]
        self._trial = _Trial(
            tokenize, threshold, truth, sample, recall, seed, max_block_size, with_findings
        )

    def expand(self, documents: beam.PCollection) -> beam.PCollection | Outputs:
        return self._trial.run(
            documents, self._grid, LshSetting, partial(settings, recall=self._trial.recall)
        )


def _true_pairs(location: Location, least: Similarity | None) -> Iterator[Rows]:
    for file in find_files([location]):
        for pairs in read_truth(file, "utf-8"):
            # Jaccard depends on the overlap and the union alone, so any sizes that fit them do.
            common, union = pairs["common"].to_numpy(), pairs["union"].to_numpy()
            yield Rows(pairs.filter(least.accepts(common, common, union)) if least else pairs)


def _as_truth(rows: Rows) -> Iterator[Rows]:
    pairs = rows.table
    union = pc.subtract(pc.add(pairs["left_size"], pairs["right_size"]), pairs["overlap"])
    columns = pairs["left"], pairs["right"], pairs["overlap"], union
    yield Rows(pa.table(columns, names=["left", "right", "common", "union"]))
