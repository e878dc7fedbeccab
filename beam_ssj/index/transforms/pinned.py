"""The one version of an index that a pipeline works on.

A transform opens the index when it is made, to check its arguments against the settings. The
version is chosen only when the pipeline runs, since one transform may serve several pipelines, and
a template runs one pipeline many times.
"""

import functools
import logging
import os
import secrets
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam
import msgspec
import numpy as np

from beam_ssj.errors import InputError
from beam_ssj.index.folder import Folder, local_folder
from beam_ssj.index.manifest import (
    SEGMENTS,
    TOKEN_HASH,
    VERSIONS,
    Manifest,
    Settings,
    latest_version,
    open_latest,
    read_manifest,
    unicode_warning,
)
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Snapshot, require_files, wanted_similarity
from beam_ssj.index.transforms.remote_folder import RemoteFolder
from beam_ssj.io.formats.word_lists import read_word_list
from beam_ssj.io.storage.files import Location, is_remote, real_path, require_storage
from beam_ssj.join.transforms.comparison import Comparison, given_settings
from beam_ssj.native.arrays import pieces, string_buffers
from beam_ssj.native.locks import process_lock
from beam_ssj.native.threads import thread_count
from beam_ssj.rows import TokenSet
from beam_ssj.steps.batches import user_type_of
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.mapping import SideInput, only, run_once
from beam_ssj.steps.metadata import Upstream
from beam_ssj.steps.shuffle import spread
from beam_ssj.text.transforms import BATCH_BYTES, Tokenize, TokenizerSettings

IndexPath = str | os.PathLike[str]

RECORDED = "measure", "tokenizer", "ngram", "stopwords", "fold_accents"
_LEAST_SHARE = 1 << 20
_opening = process_lock()


def folder_at(path: IndexPath) -> Folder:
    location = Location.of(path)
    if not is_remote(location.name):
        return local_folder(path)
    require_storage(location.name)
    return RemoteFolder(location)


def require_free(folder: Folder) -> None:
    """Refuses to replace an index, whose documents may be nowhere else, or any other files."""
    if latest_version(folder):
        raise InputError(
            f"{folder.name}: is an index already; add to it with --update (update=True), "
            "or remove the folder to begin anew"
        )
    for name in sorted(set(folder.entries()) - {SEGMENTS, VERSIONS}):
        if not name.startswith("."):
            raise InputError(f"{folder.name}: holds {name!r}; an index needs a folder of its own")


@dataclass(frozen=True)
class Pinned:
    """Names one version of an index, in few enough bytes for a graph. A process opens it once."""

    folder: Folder
    version: int
    # For version 0. Stopwords are read on a worker, and so stay out of the graph.
    planned: Comparison | None = field(default=None, compare=False)
    # Differs for each run, so that no process keeps an index that has since been made anew.
    run: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def latest(cls, path: IndexPath) -> "Pinned":
        pinned = _latest(folder_at(path))
        if warning := unicode_warning(pinned.folder, pinned.manifest.settings):
            logging.getLogger(__name__).warning("warning: %s", warning)
        return pinned

    @property
    def manifest(self) -> Manifest:
        with _opening:
            return _manifest(self)

    @property
    def snapshot(self) -> Snapshot:
        with _opening:
            return _snapshot(self)

    @property
    def source(self) -> Upstream:
        return Upstream([Location.of(self.folder.name)])

    def completed(self, given: Mapping[str, Any], encoding: str = "utf-8") -> dict[str, Any]:
        """Fills in the index's settings, and refuses any of `given` that contradicts them."""
        stored, given = self.manifest.settings, dict(given)
        fields: dict[str, Any] = {name: given[name] for name in ("id", "text") if name in given}
        if isinstance(tokenize := given.get("tokenizer"), Tokenize):
            own = Comparison.of(given).fields
            fields = given_settings(id=own.id, text=own.text)
            given |= _cutting(tokenize.settings)
        elif "stopwords" in given:
            words = Tokenize(stopwords=given["stopwords"], encoding=encoding).settings
            given["stopwords"] = _cutting(words)["stopwords"]
        recorded = {name: getattr(stored, name) for name in RECORDED}
        for name, value in recorded.items():
            if given.get(name, value) != value:
                made = (
                    "other stopwords"
                    if name == "stopwords"
                    else f"{name} {value}, not {given[name]}"
                )
                raise InputError(
                    f"{self.folder.name} was made with {made}; "
                    f"leave {name} out, and the index's is used"
                )
        wanted = wanted_similarity(self.folder, stored.similarity, given.get("threshold"))
        return (
            recorded
            | fields
            | {
                "threshold": wanted.threshold,
                "view": stored.view,
                "count_boilerplate": given.get("count_boilerplate", stored.count_boilerplate),
            }
        )

    def sets(self, documents: DocumentBatch) -> Iterator[SortedSets]:
        for batch in documents.loaded():
            ids, texts = batch.column("id"), batch.column("text")
            for start, stop in pieces(string_buffers(texts)[1], BATCH_BYTES):
                made = self.snapshot.tokenizer.tokenize(ids[start:stop], texts[start:stop])
                yield from map(SortedSets.of, made)


def version_at_start(pipeline: beam.Pipeline, index: Pinned) -> SideInput:
    """Gives a side input with the `Pinned` version that is the latest when the pipeline runs.

    All transforms of a pipeline share it, so that none of them sees another's update.
    """
    checksum = _settings_checksum(index) if index.version else None
    key = real_path(Location.of(index.folder.name).path), checksum, index.planned and index.run
    chosen = vars(pipeline).setdefault("_beam_ssj_index_versions", {})
    if key not in chosen:
        opened = run_once(pipeline, "OpenIndex", _open_for_run, index, checksum, keyed=True)
        chosen[key] = spread(opened, "KeepVersion")  # The shuffle keeps it through retries.
    return SideInput(chosen[key], only)


def _open_for_run(index: Pinned, checksum: int | None) -> Iterator[tuple[int, Pinned]]:
    if not index.version:
        require_free(index.folder)
        yield 0, Pinned(index.folder, 0, index.planned)
        return
    latest = _latest(index.folder)
    if _settings_checksum(latest) != checksum:
        raise InputError(
            f"{index.folder.name}: has been made anew with other settings since this pipeline "
            "was built; build it again"
        )
    yield 0, latest


def _latest(folder: Folder) -> Pinned:
    """Opens the files at once, so that this process keeps them through a compaction."""

    def opened(version: int) -> Pinned:
        pinned = Pinned(folder, version)
        require_files(folder, pinned.manifest)
        _ = pinned.snapshot
        return pinned

    return open_latest(folder, opened)


def _settings_checksum(index: Pinned) -> int:
    return zlib.crc32(msgspec.json.encode(index.manifest.settings))


def _cutting(tokens: TokenizerSettings) -> dict[str, Any]:
    words = tokens.stopwords
    listed = read_word_list(words, tokens.encoding) if isinstance(words, Location) else words
    return {
        "tokenizer": tokens.name,
        "ngram": tokens.ngram,
        "stopwords": tuple(sorted(set(listed))),
        "fold_accents": bool(tokens.fold_accents),
    }


@functools.lru_cache(maxsize=8)
def _manifest(pinned: Pinned) -> Manifest:
    if pinned.planned is None:
        return read_manifest(pinned.folder, pinned.version)
    similarity, tokens = pinned.planned.similarity, pinned.planned.tokens
    versions: dict[str, Any] = {
        "view": tokens.view,
        "count_boilerplate": pinned.planned.count_boilerplate,
        "unicode_version": unicodedata.unidata_version,
        "token_hash": TOKEN_HASH,
    }
    return Manifest(
        Settings(similarity.measure, str(similarity.threshold), **_cutting(tokens), **versions)
    )


@functools.lru_cache(maxsize=4)
def _snapshot(pinned: Pinned) -> Snapshot:
    return Snapshot(pinned.folder, pinned.manifest)


def shares(documents: DocumentBatch) -> Iterator[DocumentBatch]:
    """Splits a batch evenly for the threads, since a day's documents may all come in one."""
    if "text" not in documents.table.column_names:
        yield documents
        return
    offsets = string_buffers(documents.column("text"))[1]
    size, threads = int(offsets[-1] - offsets[0]), thread_count()
    count = threads * (size // (threads * BATCH_BYTES) + 1)
    for start, stop in pieces(offsets, max(_LEAST_SHARE, size // count + 1)):
        yield replace(documents, table=documents.table.slice(start, stop - start))


def count_documents(sets: SortedSets) -> None:
    count("documents", len(sets.ids))
    count("empty_documents", int(np.count_nonzero(sets.lists.sizes == 0)))


def require_documents(rows: beam.PCollection) -> None:
    if user_type_of(rows) is TokenSet:
        raise InputError("an index cuts documents by its own settings: leave Tokenize out")
