"""The steps of an update, wired into a pipeline."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow.compute as pc

from beam_ssj.index.manifest import Manifest, StoredFile
from beam_ssj.index.order import Order
from beam_ssj.index.postings import Posted
from beam_ssj.index.snapshot import NONE
from beam_ssj.index.tables import read_list
from beam_ssj.index.transforms.pinned import Pinned, count_documents, version_at_start
from beam_ssj.index.update import SETS_FILE_BYTES, Coded, Plan, Update, numbered
from beam_ssj.io.formats.records import BLANK_LINE, Framing, read_all
from beam_ssj.io.storage.files import Location, find_files
from beam_ssj.join.transforms.comparison import count_short_documents
from beam_ssj.native.arrays import Array, string_array
from beam_ssj.rows import IndexVersion
from beam_ssj.steps.batches import Rows, to_rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.mapping import SideInput, map_batches, only, run_once
from beam_ssj.steps.metadata import Upstream, attach, upstream_of
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.shuffle import map_groups, merged, spread
from beam_ssj.steps.warnings import warn

Ids = list[str] | tuple[Location, str]  # or their file, with its encoding

_IDS_TO_NAME = 20


@dataclass(frozen=True)
class _Change:
    index: Pinned
    compacts: bool
    step: str  # Tells two updates in one pipeline apart.

    @property
    def update(self) -> Update:
        index = self.index
        return Update(index.folder, index.manifest, index.run + self.step, self.compacts)


def update_index(
    pipeline: beam.Pipeline,
    index: Pinned,
    documents: beam.PCollection | None,
    delete: Ids | None = None,
    compact: bool = False,
    counted: bool = True,
) -> beam.PCollection:
    """Adds these packed DocumentBatches, and gives one IndexVersion row after the commit."""
    base, step = version_at_start(pipeline, index), secrets.token_hex(3)
    change = SideInput(base.collection, lambda pinned: _Change(only(pinned), compact, step))
    gone = SideInput(run_once(pipeline, "FindDeleted", _numbers_of, base, delete or []), ascending)
    coded = []
    if documents is not None:
        coded.append(
            documents | "Code" >> map_batches(_new_sets, change, gone, counted, threads=True)
        )
    if compact or documents is None:
        old = spread(run_once(pipeline, "ListOld", _old_files, change, keyed=True), "SpreadOld")
        coded.append(old | "Recode" >> map_batches(_old_sets, change, gone, threads=True))
    write = map_batches(_write_sets, change, threads=True, coalesce=_share_of_file)
    written = merged(coded, "AllSets") | "WriteSets" >> write.with_output_types(Packed)
    # Behind a shuffle, since the files have other names each time that they are written.
    plans = spread(run_once(pipeline, "Plan", _plan, SideInput(written), keyed=True), "KeepPlan")
    plan = SideInput(plans, only)
    files = spread(plans | "ListNew" >> map_batches(_new_files, keyed=True), "SpreadNew")
    samples = files | "Sample" >> map_batches(_sample, change, plan, threads=True)
    orders = spread(
        run_once(pipeline, "Order", _order, change, SideInput(samples), keyed=True), "KeepOrder"
    )
    loaded = SideInput(orders, lambda stored: Order(read_list(index.folder, only(stored))))
    dealt = files | "Post" >> map_batches(_post, change, plan, loaded, keyed=True, threads=True)
    posted = map_groups(dealt, "WritePostings", _write_postings, change, plan, threads=True)
    checks = [SideInput(each) for each in upstream_of(written).checks]
    waits_for = plan, SideInput(orders, only), SideInput(posted, dict), gone, *checks
    committed = run_once(pipeline, "Commit", _commit, change, *waits_for, keyed=True)
    # Behind a shuffle, so that a retried commit still finds the files that it reads.
    done = map_groups(committed, "ClearUp", _clear_up, change)
    return attach(done | "Unpack" >> to_rows(IndexVersion), Upstream(checks=[done]))


def ascending(parts: Iterable[Array]) -> Array:
    return np.unique(np.concatenate([NONE, *parts]))


def _numbers_of(index: Pinned, ids: Ids) -> Iterator[Array]:
    if isinstance(ids, list):
        blocks: Iterable[Any] = [string_array(ids)] if ids else []
    else:
        records = (read_all(file, Framing(ids[1], BLANK_LINE)) for file in find_files([ids[0]]))
        blocks = (block.content for each in records for block in each)
    named = 0
    for block in blocks:
        numbers = index.snapshot.numbers(block)
        unknown = block.filter(numbers < 0)
        numbers[numbers < 0] = index.snapshot.numbers(pc.utf8_trim_whitespace(unknown))
        count("ids_not_found", np.count_nonzero(numbers < 0))
        for each in block.filter(numbers < 0)[: _IDS_TO_NAME - named].to_pylist():
            warn("warning: not in the index, and so not deleted", f"{each!r:.200}")
            named += 1
        yield numbers[numbers >= 0]


def _new_sets(
    documents: DocumentBatch, change: _Change, gone: Array, counted: bool
) -> Iterator[Coded]:
    snapshot = change.index.snapshot
    for sets in change.index.sets(documents):
        numbers = snapshot.numbers(sets.ids, hidden=gone)
        snapshot.refuse_changed(
            sets.ids.filter((numbers >= 0) & ~snapshot.are_stored_as(sets, numbers))
        )
        new = np.flatnonzero(numbers < 0)
        if counted:
            count_documents(sets)
            count_short_documents(sets.lists.sizes)
            count("already_indexed", (len(numbers) - len(new)))
        count("added", len(new))
        yield change.update.code(sets.take(new))


def _old_files(change: _Change) -> Iterator[tuple[int, tuple[StoredFile, int]]]:
    segments = change.index.manifest.segments if change.compacts else ()
    return enumerate(numbered(file for segment in segments for file in segment.sets))


def _old_sets(file: tuple[StoredFile, int], change: _Change, gone: Array) -> Iterator[Coded]:
    yield change.update.survivors(*file, ascending([change.index.snapshot.deleted, gone]))


def _write_sets(parts: list[Coded], change: _Change) -> Iterator[Any]:
    """Only the files of a bundle that succeeds are passed on."""
    if filled := [part for part in parts if len(part.ids)]:
        yield change.update.write_sets(filled)


def _share_of_file(part: Coded, _change: _Change) -> float:
    return part.nbytes / SETS_FILE_BYTES


def _plan(written: list[Any]) -> Iterator[tuple[int, Plan]]:
    yield 0, Plan.of(written)


def _new_files(plan: Plan) -> Iterator[tuple[int, tuple[StoredFile, int]]]:
    return enumerate(numbered(plan.files))


def _sample(file: tuple[StoredFile, int], change: _Change, plan: Plan) -> Iterator[Array]:
    if change.update.renews_order:
        yield change.update.sample(file[0], plan)


def _order(change: _Change, samples: Iterable[Array]) -> Iterator[tuple[int, StoredFile | None]]:
    update = change.update
    yield 0, update.write_order(samples) if update.renews_order else update.base.order


def _post(
    file: tuple[StoredFile, int], change: _Change, plan: Plan, order: Order
) -> Iterator[tuple[int, tuple[int, Posted]]]:
    return ((number, (number, part)) for number, part in change.update.post(*file, plan, order))


def _write_postings(
    parts: list[tuple[int, Posted]], change: _Change, plan: Plan
) -> Iterator[tuple[int, StoredFile]]:
    number = parts[0][0]
    yield number, change.update.write_postings(number, [part for _, part in parts], plan)


def _commit(
    change: _Change,
    plan: Plan,
    order: StoredFile | None,
    posted: dict[int, StoredFile],
    gone: Array,
    *_checks: object,
) -> Iterator[tuple[int, Manifest]]:
    count("deleted", len(gone))
    yield 0, change.update.commit(plan, order, posted, gone)


def _clear_up(committed: Iterable[Manifest], change: _Change) -> Iterator[Rows]:
    for manifest in committed:
        deleted = len(read_list(change.index.folder, manifest.deleted))
        change.update.clear_up(manifest)
        documents = sum(segment.documents for segment in manifest.segments) - deleted
        row = IndexVersion(manifest.version, documents, len(manifest.segments), manifest.size)
        yield Rows.from_rows([row], IndexVersion)
