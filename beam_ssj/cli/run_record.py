"""What `--metrics` says of a run besides its counters, so that a dataset card can cite it."""

import argparse
import re
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.marked_text import viewed
from beam_ssj.io.read.cuts import cuts_of
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import Reader
from beam_ssj.io.storage.files import Location, Source, find_files
from beam_ssj.io.write.write_records import Written
from beam_ssj.rows import Document
from beam_ssj.runners.metrics import AMOUNTS_NAMESPACE
from beam_ssj.steps.batches import Rows, to_batches, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.lookup import source_key_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import all_metadata
from beam_ssj.steps.shuffle import cogroup
from beam_ssj.version import __version__

_UNITS = "documents", "characters"
# An address may hold a password before its host, and a signature in its query.
_PASSWORD, _QUERY = re.compile(r"(?<=://)[^/\s]*@"), re.compile(r"(https?://[^\s?]*)\?\S*")


class RunRecord:
    """Adds the steps that measure a job's documents, and afterwards describes the run.

    Its settings are the job's own flags. Beam's flags are left out, since they may hold keys.
    """

    def __init__(
        self, name: str, arguments: argparse.Namespace, results: list[beam.PCollection]
    ) -> None:
        readers = all_metadata(results, Reader)
        sources = (each for found in all_metadata(results, Source) for each in found.locations)
        self._known = {
            "version": __version__,
            "job": name,
            "settings": {key: each for key, each in vars(arguments).items() if key != "given"},
            "inputs": [_described(location, readers) for location in dict.fromkeys(sources)],
        }
        self._measured: list[str] = []
        paths = getattr(arguments, "input", None)
        for reader in readers:
            if [each.given for each in reader.reading.locations] == paths:
                self._measure(reader, all_metadata(results, Written))
                break

    def _measure(self, reader: Reader, written: list[Written]) -> None:
        batches = to_batches(reader.documents, "Measured", Document, DocumentBatch)
        read = batches | "MeasureRead" >> map_batches(_read, keyed=True)
        self._measured.append("read")
        if written:
            kept = written[0].batches | "MeasureKept" >> map_batches(_kept, keyed=True)
            cogroup("Measures", read=read, kept=kept) | "MeasureRemoved" >> map_batches(_removed)
            self._measured.append("removed")

    def completed(self, metrics: Mapping[str, Any]) -> Any:
        """Gives the content of the file."""
        amounts = metrics.get("amounts", {})
        measures = {
            name: {unit: amounts.get(f"{name}_{unit}", 0) for unit in _UNITS}
            for name in self._measured
        }
        others = {key: each for key, each in metrics.items() if key != "amounts"}
        return _without_secrets(self._known | measures | others)


def _described(location: Location, readers: list[Reader]) -> dict[str, Any]:
    readings = (each.reading for each in readers if location in each.reading.locations)
    reading = next(readings, None)
    files = find_documents([location], reading.options) if reading else find_files([location])
    return {"path": location.name, "files": len(files), "bytes": sum(file.size for file in files)}


def _lengths(documents: DocumentBatch) -> Iterator[pa.Table]:
    for batch in documents.loaded():
        lengths = pc.utf8_length(viewed(batch.column("text"), "text"))
        yield batch.table.select(["record_position"]).append_column("length", lengths)


def _key(documents: DocumentBatch) -> int:
    assert documents.source_split is not None
    return source_key_of(documents.source_split)


def _read(documents: DocumentBatch) -> Iterator[tuple[int, Rows]]:
    for lengths in _lengths(documents):
        _count("read", len(lengths), int(lengths["length"].to_numpy().sum()))
        yield _key(documents), Rows(lengths)


def _kept(documents: DocumentBatch) -> Iterator[tuple[int, Rows]]:
    """Only texts with cuts are read again. A null length is that of the text as it was read."""
    if cuts_of(documents.source_split):
        yield from ((_key(documents), Rows(lengths)) for lengths in _lengths(documents))
        return
    positions = documents.table.select(["record_position"])
    unchanged = positions.append_column("length", pa.nulls(len(positions), pa.int64()))
    yield _key(documents), Rows(unchanged)


def _removed(group: dict[str, list[Rows]]) -> list[Any]:
    read = whole_table(group["read"])
    kept = whole_table(group["kept"]) if group["kept"] else read[:0]
    before = read["length"].take(pc.index_in(kept["record_position"], read["record_position"]))
    left = np.asarray(pc.coalesce(kept["length"], before)).sum()
    _count("removed", len(read) - len(kept), int(read["length"].to_numpy().sum() - left))
    return []


def _count(name: str, *amounts: int) -> None:
    for unit, amount in zip(_UNITS, amounts, strict=True):
        count(f"{name}_{unit}", amount, AMOUNTS_NAMESPACE)


def _without_secrets(value: Any) -> Any:
    """Gives the value in the types of JSON, with no password or query in any address."""
    if isinstance(value, Mapping):
        return {key: _without_secrets(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_secrets, value))
    if value is None or isinstance(value, int | float):
        return value
    return _QUERY.sub(r"\1", _PASSWORD.sub("", str(value)))
