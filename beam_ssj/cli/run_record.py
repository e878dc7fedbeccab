"""What `--metrics` says of a run besides its counters, so that a dataset card can cite it."""

import argparse
import re
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import pyarrow.compute as pc

from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.read.read_documents import Reader
from beam_ssj.io.storage.files import Location, find_files
from beam_ssj.io.write.write_back import characters_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.rows import Document
from beam_ssj.runners.metrics import AMOUNTS_NAMESPACE
from beam_ssj.steps.batches import Rows, to_batches, whole_table
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.lookup import fetch, source_key_of_batch
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import all_metadata, upstream_of
from beam_ssj.version import __version__

_UNITS = "documents", "characters"
# An address may hold a password before its host, and a signature in its query.
_PASSWORD, _QUERY = re.compile(r"(?<=://)[^/\s]*@"), re.compile(r"(https?://[^\s?]*)\?\S*")


class RunRecord:
    """Adds the steps that measure a job's documents, and afterwards describes the run.

    Its settings are the job's own flags. Beam's flags are left out, since they may hold keys.
    """

    def __init__(self, name: str, arguments: argparse.Namespace, outputs: list[Output]) -> None:
        results = [output.rows for output in outputs]
        readers, sources = all_metadata(results, Reader), upstream_of(*results).files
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
                self._measure(reader, outputs[0].documents)
                break

    def _measure(self, reader: Reader, written: beam.PCollection | None) -> None:
        batches = to_batches(reader.documents, "Measured", Document, DocumentBatch)
        read = batches | "MeasureRead" >> map_batches(_read, keyed=True)
        self._measured.append("read")
        if written is not None:
            kept = written | "MeasureKept" >> map_batches(_kept, keyed=True)
            fetch("Measures", read, kept=kept) | "MeasureRemoved" >> map_batches(_removed)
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


def _read(documents: DocumentBatch) -> Iterator[tuple[int, Rows]]:
    lengths = characters_of(documents.column("text"))
    _count("read", len(lengths), int(lengths.sum()))
    positions = documents.table.select(["record_position"])
    yield source_key_of_batch(documents), Rows(positions.append_column("length", [lengths]))


def _kept(documents: DocumentBatch) -> Iterator[tuple[int, Rows]]:
    yield source_key_of_batch(documents), Rows(documents.table.select(["record_position"]))


def _removed(group: dict[str, list[Rows]]) -> list[Any]:
    """Counts the documents that went whole. The writer counts what is cut from the others."""
    gone = whole_table(group["held"])
    if group["kept"]:
        kept = whole_table(group["kept"])["record_position"]
        gone = gone.filter(pc.invert(pc.is_in(gone["record_position"], kept)))
    _count("removed", len(gone), int(gone["length"].to_numpy().sum()))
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
