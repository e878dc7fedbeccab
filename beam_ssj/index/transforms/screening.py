"""What Deduplicate asks of an index: which documents match it, and which are in it already.

A document that is in it already takes no part on the index's side, so a job that added its
documents sees, when it is run again, the index that it saw the first time.
"""

from collections.abc import Iterator, Sequence

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.index.best import Rule, best_matches
from beam_ssj.index.sets import SortedSets
from beam_ssj.index.snapshot import Snapshot, outside
from beam_ssj.index.tables import Meter
from beam_ssj.index.transforms.pinned import Pinned
from beam_ssj.index.transforms.row_numbers import numbering_prefixes, prefixes_of
from beam_ssj.index.transforms.updating import ascending, update_index
from beam_ssj.native.arrays import Array, flags
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.counters import count
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.metadata import Upstream, attach
from beam_ssj.steps.own_rows import RowFields, lookup_of


def known_numbers(documents: beam.PCollection, version: SideInput, updates: bool) -> SideInput:
    """Gives a side input with the index's numbers for those of the documents that it has."""
    same_ids = SideInput(
        documents | "FindSameIds" >> map_batches(_same_ids, version, updates, threads=True)
    )
    numbering = numbering_prefixes(documents, updates)
    return SideInput(
        run_once(documents.pipeline, "FindKnown", _known, same_ids, numbering), ascending
    )


def screened(sets: SortedSets, snapshot: Snapshot, rule: Rule, known: Array) -> pa.Table:
    """Gives a row for each set.

    Its columns are id, is_indexed and has_match, and right and similarity from `best_matches`.
    """
    is_indexed = ~outside(snapshot.numbers(sets.ids), known)
    # Equal sets ask once, or n copies against m would cost n times m.
    asked, copies = sets.take(np.flatnonzero(~is_indexed)).distinct()
    meter = Meter()
    best, counts = best_matches(asked, snapshot, rule, meter, known)
    matches = np.append(counts, 0)  # The last stands for the sets that are indexed already.
    queries = np.full(len(sets.ids), len(asked.ids))
    queries[~is_indexed] = copies
    askers = asked.ids.take(pa.array(queries, mask=is_indexed))
    table = best.take(pc.index_in(askers, best["left"])).set_column(0, "id", sets.ids)
    table = table.append_column("is_indexed", [is_indexed])
    count("pairs", matches[queries].sum())
    count("comparisons", meter.comparisons)
    count("index_bytes_read", meter.bytes)
    return table.append_column("has_match", [matches[queries] > 0])


def add_kept(documents: beam.PCollection, index: Pinned, checks: Sequence[Upstream]) -> Upstream:
    """Adds the documents once `checks` have passed. Outputs wait for the check that it gives."""
    batches = attach(lookup_of(documents, "Kept", RowFields()).batches, *checks)
    return Upstream(checks=[batches | "Update" >> beam.ptransform_fn(_update)(index)])


def _update(batches: beam.PCollection, index: Pinned) -> beam.PCollection:
    return update_index(batches.pipeline, index, batches, counted=False)


def _same_ids(documents: DocumentBatch, index: Pinned, updates: bool) -> Iterator[Rows]:
    """Gives the number of each document that the index has, and whether its tokens agree."""
    snapshot = index.snapshot
    suspects = documents.table.filter(snapshot.numbers(documents.column("id")) >= 0)
    for sets in (
        index.sets(DocumentBatch(suspects, documents.source_split)) if len(suspects) else ()
    ):
        numbers = snapshot.numbers(sets.ids)
        are_same = snapshot.are_stored_as(sets, numbers)
        if updates:
            snapshot.refuse_changed(sets.ids.filter(~are_same))
        prefixes = prefixes_of(sets.ids).dictionary_encode()
        yield Rows(pa.table({"number": numbers, "is_same": are_same, "prefix": prefixes}))


def _known(same_ids: list[Rows], numbering: frozenset[str]) -> Iterator[Array]:
    """Gives the numbers of the indexed documents that are in the batch too.

    A bare row number does not identify a document. One after a path does, unless some row of that
    file has changed, for the file then holds another batch.
    """
    changed = {""}
    for rows in same_ids:
        changed.update(rows.table["prefix"].filter(~flags(rows.table["is_same"])).to_pylist())
    doubtful = pa.array(changed & numbering, pa.large_string())
    for rows in same_ids:
        is_known = flags(rows.table["is_same"]) & ~flags(pc.is_in(rows.table["prefix"], doubtful))
        count("already_indexed", int(is_known.sum()))
        yield rows.table["number"].to_numpy()[is_known]
