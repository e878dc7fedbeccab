"""Refuses repeated ids in rows that did not come straight from a reader, which checks its own."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam
import pyarrow as pa

from beam_ssj.fields.access import Field
from beam_ssj.ids import require_distinct
from beam_ssj.steps.batches import Rows, whole_table
from beam_ssj.steps.documents import DocumentSource
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import Upstream, metadata_of
from beam_ssj.steps.partitions import partitions_for
from beam_ssj.steps.shuffle import by_column, map_groups


def has_checked_ids(rows: beam.PCollection, id_field: Field | None = None) -> bool:
    """Tells whether a reader has checked these ids, with no step of the user's in between."""
    sources = metadata_of(rows, DocumentSource)
    return id_field in (None, "id") and any(each.has_unique_ids for each in sources)


def id_check(batches: beam.PCollection, label: str) -> Upstream:
    """Fails the pipeline if an id is repeated in packed batches: `Rows`, or any with `ids`.

    Attach the result to an output, so that no writer commits before the check has passed.
    """
    ids = batches | f"IdsToCheck{label}" >> map_batches(_ids)
    parts = by_column(ids, "id", partitions_for(f"IdsToCheck{label}", ids))
    return Upstream(checks=[map_groups(parts, f"RefuseRepeats{label}", _refuse_repeats)])


def _ids(batch: Any) -> list[Rows]:
    return [Rows(batch.select(["id"]) if isinstance(batch, Rows) else pa.table({"id": batch.ids}))]


def _refuse_repeats(parts: Iterable[Rows]) -> list[Any]:
    require_distinct(whole_table(parts)["id"])
    return []
