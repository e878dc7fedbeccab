"""ReadDiffs: stored diffs, in any output format, as `Diff` rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args, get_type_hints

import apache_beam as beam

from beam_ssj.errors import InputError, require_choice, require_positive
from beam_ssj.io.formats.base import Fields, ReadOptions
from beam_ssj.io.formats.names import format_name, format_of
from beam_ssj.io.formats.records import SkippedRecord, Split
from beam_ssj.io.formats.table_formats import TABLE_FORMATS, unguarded
from beam_ssj.io.read.bad_records import Skipped, dead_letters, report
from beam_ssj.io.read.splitting import SPLIT_SIZE, plan_splits, require_pipeline
from beam_ssj.io.storage.files import PathLike, Source, locations_of
from beam_ssj.revisions.diffs import FORMAT_VERSION, TEXT
from beam_ssj.revisions.rows import Diff
from beam_ssj.wiring.batches import Rows, Unpack
from beam_ssj.wiring.lineage import annotate
from beam_ssj.wiring.packed import Packed, PackedFn, with_side_outputs
from beam_ssj.wiring.shuffle import spread
from beam_ssj.wiring.transform import Outputs, Transform


def _whole_number(cell: str) -> int:
    if abs(number := int(cell)) >> 63:
        raise ValueError(f"{cell:.30} is too large")
    return number


def _converter(hint: Any) -> Callable[[str], Any]:
    """In CSV and TSV null and empty text look alike, so no column depends on the difference."""
    if get_args(hint):  # it is optional
        convert = _converter(get_args(hint)[0])
        return lambda cell: convert(cell) if cell else None
    special: dict[type, Callable[[str], Any]] = {
        int: _whole_number,
        bool: lambda cell: cell.lower() == "true",
    }
    return special.get(hint, hint)


_CONVERTERS = {name: _converter(hint) for name, hint in get_type_hints(Diff).items()}
_NOT_DIFFS = "not the diffs that the job revisions writes"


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
        self._options = ReadOptions(format, None, Diff._fields, expected=_NOT_DIFFS)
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
        diffs = batches | "Unpack" >> beam.ParDo(Unpack(Diff))
        skipped = [Skipped(bad)] if self._skip else []
        annotate(diffs, Source(self._locations), *skipped)
        return Outputs(diffs=diffs, errors=dead_letters(bad)) if self._with_errors else diffs


class _ReadFn(PackedFn):
    def __init__(self, options: ReadOptions, skip: bool) -> None:
        self._options, self._skip = options, skip

    def process(self, splits: list[Split]) -> Any:
        for split in splits:
            is_csv = format_name(split.file.path, self._options) == "csv"
            for block in self._blocks(split):
                if isinstance(block, SkippedRecord):
                    yield report(block, self._skip)
                    continue
                diffs = _diffs(block, is_csv)
                yield from (report(record, self._skip) for record in sorted(block.records.bad))
                yield Rows.from_rows(diffs, Diff)

    def _blocks(self, split: Split) -> Iterator[Fields | SkippedRecord]:
        if format_name(split.file.path, self._options) not in TABLE_FORMATS:
            raise InputError(f"{split.file.name}: {_NOT_DIFFS}")
        return format_of(split.file, self._options).fields(split)


def _diffs(block: Fields, is_csv: bool) -> list[Diff]:
    """Converts a block to rows, and rejects from its records those that cannot be used."""
    columns = []
    for name, column in zip(Diff._fields, block.texts, strict=True):
        if is_csv:
            column = unguarded(column, name)
        columns.append(column.fill_null("").to_pylist())
    diffs, causes = [], {}
    for index, cells in enumerate(map(Diff._make, zip(*columns, strict=True))):
        try:
            row = Diff._make(_CONVERTERS[name](getattr(cells, name)) for name in Diff._fields)
        except ValueError as error:
            causes[index] = f"revision {cells.revision_id} is damaged ({error})"
            continue
        if row.format_version > FORMAT_VERSION:
            raise InputError(
                f"{block.records.file.name}: revision {row.revision_id} is in diff format "
                f"{row.format_version}, and this release reads up to {FORMAT_VERSION}"
            )
        diffs.append(row._replace(text="") if row.kind == TEXT and row.text is None else row)
    block.records.reject(list(causes), list(causes.values()))
    return diffs
