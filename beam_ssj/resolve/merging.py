"""One record for each entity, made of its records' values."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.io.formats.cells import canonical_values
from beam_ssj.native.arrays import Array, flags, single_chunk
from beam_ssj.resolve.tables import starts_of_runs

ADDED_COLUMNS = "entity", "records"


def merged_records(
    entities: pa.ChunkedArray, columns: Mapping[str, pa.ChunkedArray], ranks: Array, by_vote: bool
) -> pa.Table:
    """Gives each column its commonest value that is not missing, or else the most preferred.

    The lowest of the `ranks` is the most preferred record, which also decides a tied vote.
    """
    encoded = single_chunk(entities).dictionary_encode()
    groups, merged = np.asarray(encoded.indices, np.int64), {"entity": encoded.dictionary}
    for name, cells in columns.items():
        values = canonical_values(cells)
        is_missing = flags(pc.equal(values, ""))
        keys = [ranks]
        if by_vote:  # first between values, and then between the spellings of one
            keys += [-_votes(groups, each) for each in (single_chunk(cells).fill_null(""), values)]
        rows = np.lexsort((*keys, is_missing, groups))
        rows = rows[starts_of_runs(groups[rows])]
        merged[name] = cells.take(pa.array(rows, mask=is_missing[rows]))
    return pa.table({**merged, "records": np.bincount(groups)})


def _votes(groups: Array, values: pa.Array) -> Array:
    """Counts, for each record, those of its group that have its value."""
    joint = groups << 32 | np.asarray(values.dictionary_encode().indices)
    _, which, counts = np.unique(joint, return_inverse=True, return_counts=True)
    return counts[which]
