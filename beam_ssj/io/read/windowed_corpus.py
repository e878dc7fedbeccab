"""The rows of a transform that removes some, in windows: decided on one worker, and given back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.transforms.window import TimestampCombiner

from beam_ssj.fields.groups import Groups
from beam_ssj.ids import id_key
from beam_ssj.io.read.corpus import RankKeys, RowCells
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.inputs import Sides
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.own_rows import DOCUMENT_COLUMNS, RowFields, adapted, all_errors
from beam_ssj.steps.times import TIME, to_timed_rows
from beam_ssj.steps.transform import Outputs
from beam_ssj.steps.windows import by_window

_ID_COLUMNS = "id", "kept_id", "duplicate_of", "first_id"


class Window(NamedTuple):
    """The documents of one group in one window, by side.

    A stream may deliver an event twice, so the ids here are numbers, in the real ids' order.
    """

    documents: dict[str, DocumentBatch]
    ids: pa.Array  # the real ones, by number

    def real_ids(self, numbers: Any) -> Any:
        return self.ids.take(numbers.cast(pa.int64()))


Decide = Callable[[Window], Iterable[tuple[str, pa.Table]]]


class WindowedCorpus:
    """Does for windows what `Corpus` does for a batch. The side "Right" is not given back."""

    def __init__(
        self, sides: Sides, fields: RowFields, keys: RankKeys, groups: Groups, skip: bool
    ) -> None:
        self._rows, self._skip = next(iter(sides.values())), skip
        cells = {
            name: RowCells(side, fields, None if name == "Right" else keys, Groups())
            for name, side in sides.items()
        }
        self._payloads = next(iter(cells.values())).payloads
        self._schemas = {
            name: pa.schema({**DOCUMENT_COLUMNS, **each.columns, TIME: pa.int64()})
            for name, each in cells.items()
        }
        # Rows come back at their own times, so the watermark must wait at the earliest of them.
        windows = self._rows.windowing.windowfn
        held = beam.WindowInto(windows, timestamp_combiner=TimestampCombiner.OUTPUT_AT_EARLIEST)
        keyed, self._errors = {}, []
        for name, side in sides.items():
            checked, bad = adapted(side, name, _keyed_by(groups, cells[name]), Any, skip)
            keyed[name] = checked | f"Time{name}" >> beam.Map(_with_time) | f"Hold{name}" >> held
            self._errors.append(bad)
        self._windows = by_window(keyed)

    def outputs(
        self, decide: Decide, row_types: dict[str, Any], new_texts: bool = False
    ) -> Outputs:
        """`decide` gives tables by name: the documents as "kept", and those of `row_types`.

        Each row of an output has the timestamp and the window of the row that it is about.
        """
        assert self._payloads is not None
        tables = self._windows | "Decide" >> map_batches(_decided, self._schemas, decide)
        outputs = Outputs()
        for name in "kept", *row_types:
            batches = tables | f"Only-{name}" >> map_batches(_named, name)
            if name == "kept":
                rows = self._payloads.restored(batches, "Restore", new_texts)
            else:
                rows = batches | f"Unpack-{name}" >> to_timed_rows(row_types[name])
            outputs[name] = rows | f"OwnWindows-{name}" >> beam.WindowInto(self._rows.windowing)
        if self._skip:
            outputs["errors"] = all_errors(self._rows.pipeline, self._errors)
        return outputs


def _keyed_by(groups: Groups, cells: RowCells) -> Callable[[Any], Any]:
    return lambda row: (groups.key(row), cells(row))


def _with_time(keyed: Any, timestamp: Any = beam.DoFn.TimestampParam) -> Any:
    return keyed[0], (*keyed[1], timestamp.micros)


def _decided(
    sides: dict[str, list[tuple[Any, ...]]], schemas: dict[str, pa.Schema], decide: Decide
) -> Iterator[tuple[str, Rows]]:
    if not next(iter(sides.values())):  # Only the reference has rows.
        return
    documents, times = {}, []
    ids: list[str] = []
    for name, rows in sides.items():
        # The last key leaves nothing to the order of arrival.
        rows = sorted(rows, key=lambda row: (id_key(row[0]), row[-1], repr(row)))
        schema, numbers = schemas[name], np.arange(len(ids), len(ids) + len(rows))
        cells = [[row[at] for row in rows] for at in range(1, len(schema))]
        documents[name] = DocumentBatch(
            pa.table([pa.array(numbers).cast(pa.large_string()), *cells], schema=schema)
        )
        ids += [row[0] for row in rows]
        times += cells[-1]
    window = Window(documents, pa.array(ids, pa.large_string()))
    for name, table in decide(window):
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns[TIME] = pa.array(times).take(table["id"].cast(pa.int64()))
        columns |= {each: window.real_ids(table[each]) for each in _ID_COLUMNS if each in columns}
        yield name, Rows(pa.table(columns))


def _named(result: tuple[str, Rows], name: str) -> Iterator[Rows]:
    if result[0] == name:
        yield result[1]
