"""Runs the pipeline of a one-call function, and gives its results in the user's terms."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj.errors import DISK_IS_FULL, InputError, StorageError, input_error_message
from beam_ssj.frames.kinds import Column
from beam_ssj.frames.staged import ReadStaged
from beam_ssj.frames.tables import Table
from beam_ssj.io.storage.files import PathLike
from beam_ssj.io.write.write_table import Output, write_outputs
from beam_ssj.reports.transforms import WriteReport
from beam_ssj.rows import BadRecord
from beam_ssj.runners.launch import pipeline_options
from beam_ssj.runners.progress import show_progress
from beam_ssj.steps.batches import arrow_schema, to_rows
from beam_ssj.steps.own_rows import Id, packed_ids

# In a notebook, Beam would ask for the extra that draws collections, which no call here needs.
logging.getLogger("apache_beam.runners.interactive.interactive_environment").addFilter(
    lambda record: not str(record.msg).startswith("Dependencies required for Interactive Beam")
)

Documents = dict[str, beam.PCollection]
Found = dict[str, Any]  # collections, or an Output without a path for one that needs its settings


class Results(dict[str, Any]):
    """The tables of a call that gives several: `result["removed"]` or `result.removed`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"no result {name!r}; there are {', '.join(self)}")
        return self[name]


def run(
    name: str,
    tables: Mapping[str, Table],
    build: Callable[[Documents], Found],
    options: PipelineOptions | None,
    report: PathLike | None = None,
    with_errors: bool = False,
) -> dict[str, pa.Table]:
    """Gives what `build` makes of the tables' documents. Any "findings" go into the report.

    The tables cross to the workers, and the results back, as files in a private folder.
    """
    with _temporary_folder() as folder:
        pipeline = beam.Pipeline(options=options or pipeline_options())
        try:
            with show_progress(name, pipeline.runner), _announce_compiling(), pipeline:
                documents = {
                    side: pipeline
                    | f"Read{at}"
                    >> ReadStaged(f"{folder}/{at}.arrow", table.documents(with_errors))
                    for at, (side, table) in enumerate(tables.items())
                }
                found = build(documents)
                findings = found.pop("findings", None)
                outputs = [
                    (rows if isinstance(rows, Output) else Output(rows, None))._replace(
                        path=f"{folder}/{key}.parquet", is_merged_alone=True
                    )
                    for key, rows in found.items()
                ]
                if report is not None:
                    quoted = {key: documents[key] for key in documents if key in ("left", "right")}
                    outputs.append(WriteReport(report).output({"findings": findings, **quoted}))
                write_outputs(outputs, None)
        except Exception as error:
            if message := input_error_message(error):
                raise InputError(message) from None
            raise
        finally:  # Beam leaves it in a notebook, and when a pipeline is not run.
            shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)
        results = {key: pq.read_table(f"{folder}/{key}.parquet") for key in found}
    if with_errors:
        bad = [each._asdict() for side, table in tables.items() for each in table.errors(side)]
        results["errors"] = pa.Table.from_pylist(bad, arrow_schema(BadRecord))
    return results


@contextmanager
def _temporary_folder() -> Iterator[str]:
    try:
        with tempfile.TemporaryDirectory(prefix="beam_ssj-") as folder:
            yield folder
    except OSError as error:
        if error.errno not in DISK_IS_FULL:
            raise
        raise StorageError(
            f"the temporary folder {tempfile.gettempdir()} is full: "
            "make room there, or name another in TMPDIR before Python starts"
        ) from error


@contextmanager
def _announce_compiling() -> Iterator[None]:
    """Shows the compiler's one message, unless the user's own logging already does."""
    logger, handler = logging.getLogger("beam_ssj.native.compiler"), logging.StreamHandler()
    if logger.isEnabledFor(logging.INFO):
        yield
        return
    level, propagates = logger.level, logger.propagate
    handler.setFormatter(logging.Formatter("beam_ssj: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagates


def asks_findings(report: PathLike | None, settings: Mapping[str, Any]) -> bool:
    if "with_findings" in settings:
        raise InputError('findings are for a pipeline; report="report.html" writes their page')
    return report is not None


def one_or_both(documents: Documents) -> beam.PCollection | Documents:
    """Gives a transform its input: one collection, or "left" and "right"."""
    return documents if len(documents) > 1 else documents["left"]


def by_name(result: Any, main: str) -> Found:
    """Names a transform's output, if it gave only its main one."""
    return dict(result) if isinstance(result, Mapping) else {main: result}


def ids_of(documents: beam.PCollection) -> beam.PCollection:
    return packed_ids(documents, "Kept") | "UnpackKept" >> to_rows(Id)


def in_own_ids(
    found: pa.Table, tables: Mapping[str, Table], with_text: bool = False
) -> dict[str, Column]:
    """Gives a result's columns with the user's own ids. `tables` says whose ids a column has."""
    columns: dict[str, Column] = dict(zip(found.column_names, found.columns, strict=True))
    for name in filter(columns.__contains__, tables):
        columns[name] = tables[name].own_ids(found[name])
        if with_text:
            text = f"{name.removesuffix('id')}text" if name.endswith("id") else f"{name}_text"
            columns[text] = tables[name].texts_of(found[name])
    return columns


def returned(main: str, table: Any, first: Table, others: Mapping[str, dict[str, Column]]) -> Any:
    """Gives the main table, or all by name if more were asked for."""
    made = {name: first.frame.like(columns) for name, columns in others.items()}
    return Results({main: table, **made}) if made else table
