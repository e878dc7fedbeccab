"""Cuts the input into ranges that workers read in parallel, each knowing its line number."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import VERSION, Format, ReadOptions
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.names import format_name, format_named, format_of
from beam_ssj.io.formats.records import Position, Split
from beam_ssj.io.formats.small_files import SMALL_FILE_BYTES
from beam_ssj.io.read.folders import find_documents, warn_of_left_out
from beam_ssj.io.read.versions import superseded
from beam_ssj.io.storage.files import File, Location, compression_of, is_remote
from beam_ssj.native.arrays import Array
from beam_ssj.steps.counters import announce_input
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.shuffle import map_groups, spread, stable_key
from beam_ssj.steps.warnings import warn

SPLIT_SIZE = 32 << 20
_COALESCED_BYTES = 4 << 20
_MOST_NAMED = 10
_OPENING_COST = {False: 2 << 10, True: 128 << 10}  # in bytes, for a local and a remote file

_ALL_FILES = -1  # the key of the splits that have versions, in place of a file's number


class _Scanned(NamedTuple):
    splits: list[Split]
    added: dict[bool, Position]
    versions: list[Array]  # of each split, if any of them has some


def require_pipeline(begin: Any, transform: str) -> None:
    """Refuses a collection that is piped into a reader, which would ignore it."""
    if not isinstance(begin, beam.pvalue.PBegin):
        raise InputError(f"{transform} starts a pipeline: write pipeline | {transform}(paths)")


def plan_splits(
    pipeline: beam.Pipeline, locations: list[Location], options: ReadOptions, split_size: int
) -> beam.PCollection:
    """Gives each task's splits under a key: one range of a large file, or some small files.

    Lines are counted in all ranges at once, and the counts are then added up file by file.
    """
    find = map_batches(_ranges, locations, options, split_size, keyed=True)
    ranges = spread(pipeline | "Once" >> beam.Impulse() | "FindFiles" >> find, "SpreadRanges")
    scanned = ranges | "CountLines" >> map_batches(_scan, options, keyed=True, threads=True)
    return map_groups(scanned, "NumberLines", _number, keyed=True)


def _keyed(splits: list[Split]) -> tuple[int, list[Split]]:
    return stable_key(splits[0].file_number, splits[0].start), splits


def _ranges(_: bytes, locations: list[Location], options: ReadOptions, size: int) -> Iterator[Any]:
    files = find_documents(locations, options, warn_of_left_out)
    announce_input(sum(file.size for file in files))
    kinds = [format_name(file.path, options) for file in files]
    _check_plain_lines(files, kinds, options)
    small: list[Split] = []
    small_bytes = 0
    for number, file in enumerate(files):
        if re.search("[\ud800-\udfff]", file.name):
            raise InputError(f"{file.name!a}: the file's name is not UTF-8")
        whole = Split(file, number, len(files) == 1)
        splits = _splits(whole, format_named(kinds[number]), options, size)
        is_small = len(splits) == 1 and file.size < SMALL_FILE_BYTES
        if is_small:
            small += splits
            small_bytes += file.size + _OPENING_COST[is_remote(file.path)]
        # A task's files are neighbours, so that the order of tasks is that of the input.
        if small and (not is_small or small_bytes >= _COALESCED_BYTES):
            yield _keyed(small)
            small, small_bytes = [], 0
        if not is_small:
            yield from (_keyed([split]) for split in splits)
    if small:
        yield _keyed(small)


def _check_plain_lines(files: list[File], kinds: list[str], options: ReadOptions) -> None:
    """Refuses fields for plain lines, and warns of such files among those of another format."""
    plain = [file.name for file, kind in zip(files, kinds, strict=True) if kind == "lines"]
    names_fields = options.id_field or options.text_fields not in (("text",), (EVERY_FIELD,))
    if plain and (names_fields or options.delimiter):
        raise InputError(
            f"{plain[0]}: plain lines have no fields; say --format csv, tsv, jsonl or keyed"
        )
    for name in plain[:_MOST_NAMED] if len(plain) < len(files) else ():
        warn("read as plain lines, among files of another format", name)


def _splits(whole: Split, kind: type[Format], options: ReadOptions, size: int) -> list[Split]:
    if compression_of(whole.file.path) not in kind.splittable_codecs:
        return [whole]
    return kind(whole.file, options).splits(whole, size)


def _scan(splits: list[Split], options: ReadOptions) -> Iterator[tuple[int, _Scanned]]:
    split = splits[0]
    has_versions = [format_named(format_name(s.file.path, options)).has_versions for s in splits]
    if any(has_versions):
        versions = [
            format_of(each.file, options).versions(each) if has else np.empty(0, VERSION)
            for each, has in zip(splits, has_versions, strict=True)
        ]
        yield _ALL_FILES, _Scanned(splits, {}, versions)
    else:
        added = {} if split.stop is None else format_of(split.file, options).scan(split)
        yield split.file_number, _Scanned(splits, added, [])


def _number(ranges: Iterable[_Scanned]) -> Iterator[Any]:
    ranges = sorted(ranges, key=lambda each: (each.splits[0].file_number, each.splits[0].start))
    if ranges[0].versions:
        old = iter(superseded([versions for each in ranges for versions in each.versions]))
        for each in ranges:
            yield _keyed([split._replace(superseded=next(old)) for split in each.splits])
        return
    before = Position()
    for splits, added, _ in ranges:
        yield _keyed([splits[0]._replace(before=before), *splits[1:]])
        lines, rows, in_quotes = added.get(before.in_quotes, Position())
        before = Position(before.lines + lines, before.rows + rows, in_quotes)
