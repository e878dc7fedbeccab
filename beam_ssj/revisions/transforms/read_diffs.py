"""ReadDiffs: stored diffs, in any output format, as `Diff` rows."""

from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from beam_ssj.errors import require_choice, require_positive
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.read.bad_records import dead_letters, report
from beam_ssj.io.read.splitting import SPLIT_SIZE, plan_splits, require_pipeline
from beam_ssj.io.storage.files import PathLike, locations_of
from beam_ssj.revisions.formats.stored_diffs import diffs_in, read_options
from beam_ssj.revisions.rows import Diff
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import spread
from beam_ssj.steps.transform import Outputs, PackedStep, Transform, with_side_outputs


class ReadDiffs(Transform):
    """Reads the `Diff` rows that `revisions`, or `RevisionDiff` and `WriteTable`, stored.

        pipeline | ReadDiffs("diffs.parquet") | Reconstruct()

    Args:
        paths: files, folders or globs.
        format: "tsv", "csv", "jsonl" or "parquet"; by default each file's extension decides.
        skip_bad_records: count rows that cannot be read, and go on.
        with_errors: go on likewise, and give `diffs` and `errors`, which has a `BadRecord` for
            each such row.
        split_size: the bytes of an uncompressed file that one task reads.
    """

    def __init__(
        self,
        paths: PathLike | Sequence[PathLike],
        format: str | None = None,
        *,
        skip_bad_records: bool = False,
        with_errors: bool = False,
        split_size: int = SPLIT_SIZE,
    ) -> None:
        super().__init__()
        require_choice("format", format, tuple(TABLE_FORMATS))
        require_positive("split_size", split_size)
        self._locations = locations_of(paths)
        self._options = read_options(format)
        self._skip, self._split_size = skip_bad_records, split_size
        self._with_errors = with_errors

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection | Outputs:
        require_pipeline(begin, "ReadDiffs")
        planned = plan_splits(begin.pipeline, self._locations, self._options, self._split_size)
        splits = spread(planned, "SpreadSplits")
        read = beam.ParDo(_ReadFn(self._options, self._skip or self._with_errors))
        batches, bad = with_side_outputs(
            splits, "Read", read, batches=Packed, bad_records=SkippedRecord
        )
        diffs = batches | "Unpack" >> to_rows(Diff)
        attach(diffs, Upstream(self._locations, [bad] if self._skip else []))
        return Outputs(diffs=diffs, errors=dead_letters(bad)) if self._with_errors else diffs


class _ReadFn(PackedStep):
    def __init__(self, options: ReadOptions, skip: bool) -> None:
        self._options, self._skip = options, skip

    def process(self, splits: list[Split]) -> Any:
        for split in splits:
            for found in diffs_in(split, self._options):
                if isinstance(found, SkippedRecord):
                    yield report(found, self._skip)
                else:
                    yield Rows.from_rows(found, Diff)
