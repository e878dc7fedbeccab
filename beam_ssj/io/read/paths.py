"""Collections of paths, for the transforms that read whole files or plan their own ranges."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from beam_ssj.errors import InputError
from beam_ssj.io.read.folders import warn_of_left_out, without_descriptions
from beam_ssj.io.read.logged_folders import refuse_unfinished_outputs
from beam_ssj.io.storage.files import File, Location, find_files, real_path
from beam_ssj.steps.counters import announce_input
from beam_ssj.steps.inputs import require_global_window
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.shuffle import map_groups, spread, stable_key


def create_paths(pipeline: beam.Pipeline, locations: list[Location]) -> beam.PCollection:
    """Makes a collection of a job's input paths, marked so that no output replaces them."""
    paths = pipeline | "Once" >> beam.Impulse() | "Paths" >> map_batches(lambda _: locations)
    return attach(paths, Upstream(locations))


def require_paths(paths: object, transform: str) -> None:
    if not isinstance(paths, beam.PCollection):
        raise InputError(f"{transform} takes a collection of paths: beam.Create([path])")
    require_global_window(paths, transform)


def spread_files(paths: beam.PCollection) -> beam.PCollection:
    """Deals the files of the paths out to the workers, each file once."""
    # A listing has up to 100,000 names and each costs a request, so the look-ups are dealt out too.
    named = spread(paths | "Name" >> map_batches(_locate, os.getcwd(), keyed=True), "SpreadNames")
    return map_groups(named | "Find" >> map_batches(_find, keyed=True), "SpreadFiles", _distinct)


def _locate(path: Any, folder: str) -> Iterator[tuple[int, Location]]:
    location = _as_location(path, folder)
    yield stable_key(location.name), location


def _find(location: Location) -> Iterator[tuple[int, File]]:
    files = find_files([location], lambda _, found: without_descriptions(found), warn_of_left_out)
    if files[0].name != location.name:  # A listing's many files are spared the requests.
        refuse_unfinished_outputs([location])
    announce_input(sum(file.size for file in files))
    return ((stable_key(real_path(file.path)), file) for file in files)


def _distinct(files: Iterable[File]) -> Iterable[File]:
    return {real_path(file.path): file for file in sorted(files)}.values()


def _as_location(path: Any, folder: str) -> Location:
    """Takes a path relative to `folder`, or a row of one such field, as Beam YAML makes."""
    if isinstance(path, Location):
        return path
    if hasattr(path, "_asdict") and len(fields := list(path._asdict().values())) == 1:
        path = fields[0]
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path, not {path!r:.80}")
    return Location(os.fspath(path), folder)
