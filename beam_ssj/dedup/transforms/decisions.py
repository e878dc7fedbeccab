"""What is decided about each document that has a match, as a table.

The columns id and source_key find the document again, and a report also has its file. Next come
those of an `Annotation`, where `duplicate_of` and `similarity` are null for a document that stays.
`is_saved` is true for one that stays only because boilerplate does not count.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from beam_ssj.native.arrays import Array
from beam_ssj.rows import Annotation, RemovedDocument
from beam_ssj.steps.batches import Rows

_CARRIED = ["id", "source_key", "file"]


def decisions_on(
    documents: pa.Table, kept_ids: Any, similarities: Array, sizes: Array, are_saved: Array
) -> Rows:
    """Leaves out the documents of which there is nothing to say."""
    scores = pa.array(similarities, pa.float64(), mask=np.asarray(kept_ids.is_null()))
    carried = [name for name in _CARRIED if name in documents.column_names]
    columns = [*documents.select(carried).columns, kept_ids, scores, sizes, are_saved]
    table = pa.table(columns, names=[*carried, *Annotation._fields[1:], "is_saved"])
    return Rows(table.filter((sizes > 1) | are_saved))


def matches_elsewhere(
    documents: pa.Table, kept_ids: Any, similarities: Array, are_saved: Array | None = None
) -> Rows:
    """Makes the decisions where survivors are in a reference or an index. Each cluster has two."""
    sizes = 1 + np.asarray(kept_ids.is_valid(), np.int64)
    are_saved = np.zeros(len(sizes), bool) if are_saved is None else are_saved
    return decisions_on(documents, kept_ids, similarities, sizes, are_saved)


def removals_of(decisions: Rows) -> Iterator[Rows]:
    if len(gone := decisions.table.filter(decisions.table["duplicate_of"].is_valid())):
        yield Rows(gone)


def as_removed(removals: Rows) -> Iterator[Rows]:
    yield Rows(
        removals.table.select(Annotation._fields[:3]).rename_columns(RemovedDocument._fields)
    )


def clustered(decisions: Rows) -> Iterator[Rows]:
    yield Rows(decisions.table.filter(decisions.table["cluster_size"].to_numpy() > 1))
