"""Ids that are only row numbers, which say nothing of whether a document is in the index."""

from collections.abc import Iterator

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import Reader, Reading
from beam_ssj.io.read.rereading import SourceSplit
from beam_ssj.steps.mapping import SideInput, run_once
from beam_ssj.steps.metadata import all_metadata

_NUMBERED = r"^(?P<prefix>(?:.*:)?)\d+$"


def numbering_prefixes(documents: beam.PCollection, updates: bool) -> SideInput:
    """Gives a side input with the prefixes of the row numbers that the readers use as ids.

    That is "path:" for each file without ids, and "" where the only file has none.
    """
    readings = [reader.reading for reader in all_metadata([documents], Reader)]
    return SideInput(
        run_once(documents.pipeline, "FindNumbering", _prefixes, readings, updates), frozenset
    )


def prefixes_of(ids: pa.Array) -> pa.Array:
    """Gives what stands before the number in each id, or null for an id of any other form."""
    return pc.struct_field(pc.extract_regex(ids, _NUMBERED), "prefix")


def _prefixes(readings: list[Reading], updates: bool) -> Iterator[str]:
    for reading in readings:
        files = find_documents(reading.locations, reading.options)
        if len(files) > 1 or reading.options.number_rows:
            yield from (f"{file.name}:" for file in files)
            continue
        blocks = SourceSplit([Split(files[0], 0, True)], reading.options).read()
        first = next((each for each in blocks if len(each.table)), None)
        if first is None or first.ids_can_repeat or reading.options.format == "files":
            continue
        if updates:
            raise InputError(
                f"{files[0].name}: has no ids, and the next batch would have the same row numbers; "
                "give --number_rows (number_rows=True) to add them to the index as path:number"
            )
        yield ""
