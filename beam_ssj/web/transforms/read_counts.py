"""ReadCounts: from the paths of stored counts to their rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import SkippedRecord
from beam_ssj.io.read.bad_records import dead_letters, report
from beam_ssj.io.read.paths import require_paths, spread_files
from beam_ssj.io.storage.files import File
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.transform import Outputs, Transform, with_side_outputs
from beam_ssj.web.formats.count_tables import layout_of, read_counts
from beam_ssj.web.rows import COUNTED_ROWS


class ReadCounts(Transform):
    """From paths of what `CountAnchors`, `CountLinks` or `LinkGraph` gave, to its rows again.

        pipeline | beam.Create(["segments/*.tsv"]) | ReadCounts() | CountAnchors(min_count=5)

    Args:
        columns: those of the rows to give, such as ["host", "anchor", "count"].
        skip_bad_records: count broken rows and go on.
        with_errors: that too, and give `counts` and `errors`.
    """

    def __init__(
        self,
        columns: Sequence[str] = ("anchor", "count"),
        *,
        skip_bad_records: bool = False,
        with_errors: bool = False,
    ) -> None:
        super().__init__()
        if tuple(columns) not in COUNTED_ROWS:
            known = ", ".join(str(list(each)) for each in COUNTED_ROWS)
            raise InputError(f"columns must be one of {known}, not {columns!r}")
        self._columns = tuple(columns)
        self._skip, self._with_errors = skip_bad_records or with_errors, with_errors

    def expand(self, paths: beam.PCollection) -> beam.PCollection | Outputs:
        require_paths(paths, "ReadCounts")
        read = map_batches(_read, self._columns, self._skip)
        batches, bad_records = with_side_outputs(
            spread_files(paths), "Read", read, batches=Packed, bad_records=SkippedRecord
        )
        rows = batches | "Unpack" >> to_rows(COUNTED_ROWS[self._columns])
        if self._skip:
            attach(rows, Upstream(skipped=[bad_records]))
        return Outputs(counts=rows, errors=dead_letters(bad_records)) if self._with_errors else rows


def _read(file: File, columns: Sequence[str], skip: bool) -> Iterator[Any]:
    layout = layout_of(file)
    if not layout.has_counts:
        count("files_without_counts")
        return
    count("files")
    for found in read_counts(file, layout, columns):
        if isinstance(found, SkippedRecord):
            yield report(found, skip)
        else:
            count("input_rows", len(found))
            yield Rows(found)
