"""Writing each input file back under its own relative path, in its own format and compression."""

import os
import secrets
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.io.formats.records import Split
from beam_ssj.io.read.read_documents import Reading
from beam_ssj.io.storage.files import File, create_file, require_writable
from beam_ssj.io.write.destination import Destination
from beam_ssj.io.write.layouts.archives import Archive
from beam_ssj.io.write.layouts.base import Layout
from beam_ssj.io.write.layouts.by_format import layout_class
from beam_ssj.io.write.layouts.text import WholeFile
from beam_ssj.io.write.staging import Part
from beam_ssj.io.write.write_back import Changes, Selection, first_usable, layout_of
from beam_ssj.steps.mapping import SideInput, map_batches
from beam_ssj.steps.shuffle import map_groups


class Mirror:
    def __init__(self, files: list[File], reading: Reading, changes: Changes) -> None:
        self._reading, self._changes = reading, changes
        for file in files:
            require_writable(file.name)
            if not layout_class(file, reading.options).keeps_format:
                raise InputError(
                    f"{file.name}: its format is read but not written, so leave out --mirror, "
                    "and end the output's name in .parquet, .csv, .tsv or .jsonl"
                )
        changes.try_on(self._layout(first_usable(files, reading.options)))

    def _layout(self, file: File) -> Layout:
        options = self._reading.options
        return WholeFile(file, options) if options.format == "files" else layout_of(file, options)

    def stage(
        self,
        tasks: beam.PCollection,
        selections: beam.PCollection,
        destination: Destination,
        _launch: SideInput,
    ) -> beam.PCollection:
        """Stages a `Part` for each input file. A task without records still has a selection."""
        root = SideInput(tasks | "Folders" >> map_batches(_common_folder), self._root)
        by_file = selections | "ByFile" >> map_batches(_by_first_file, keyed=True)
        return map_groups(by_file, "Mirror", self._write_files, destination, root, threads=True)

    def _root(self, folders: Iterable[str]) -> str:
        """Finds the lowest folder that holds every input, to which paths are relative."""
        named = [_as_local(location.path) for location in self._reading.locations]
        return os.path.commonpath([*named, *folders])

    def _write_files(
        self, selections: list[Selection], destination: Destination, root: str
    ) -> Iterator[Part]:
        """Writes one large file from all its tasks, or the small files of one task."""
        selections = sorted(selections, key=lambda each: each.source_split.splits[0].start)
        reread = (part for some in selections for each in some.reread() for part in each.by_file())
        by_file = groupby(reread, itemgetter(0))
        kept = {number for each in selections for number in each.file_numbers}
        staged = destination.staged(secrets.token_hex(6))
        for split in selections[0].source_split.splits:
            number, file = split.file_number, split.file
            try:
                layout = self._layout(file)
            except InputError:
                if number in kept or not self._reading.skip:
                    raise
                continue  # it is among the bad records, and has no columns to write
            if isinstance(layout, WholeFile) and number not in kept:
                continue
            own = next(by_file)[1] if number in kept else ()
            blocks = (self._changes.block(each, layout) for _, each in own)
            with destination.naming_a_full_disk():
                path = self._write(layout, blocks, f"{staged}-{number}")
            name = _as_local(file.path)[len(root) :].lstrip(os.sep)
            yield Part([], path, name.replace(os.sep, "/"))

    def _write(self, layout: Layout, blocks: Iterable[Any], path: str) -> str:
        compression = layout.compression
        if isinstance(layout, Archive) and compression == ".gz":
            with create_file(path) as stream:
                layout.write_members(stream, blocks)
            return path
        with create_file(path + compression) as stream:
            layout.write(stream, blocks, self._changes.added)
        return path + compression


def _as_local(path: str) -> str:
    """An address counts as a path that begins with its host or bucket."""
    if "://" in path:
        scheme, _, rest = path.partition("://")
        path = "/" + (rest.partition("?")[0] if scheme.startswith("http") else rest)
    return os.path.normpath(path).replace("//", "/")


def _common_folder(splits: list[Split]) -> Iterator[str]:
    yield os.path.commonpath([os.path.dirname(_as_local(each.file.path)) for each in splits])


def _by_first_file(selection: Selection) -> Iterator[tuple[int, Any]]:
    yield selection.source_split.splits[0].file_number, selection
