"""Keeps the groups of `group_by` apart with a salt: a hash of the group, added to every hash.

Documents of different groups then share no token, so the later steps need not know of groups, and
their number costs nothing.
"""

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.fields.groups import Groups
from beam_ssj.native.arrays import Array, flags, single_chunk
from beam_ssj.native.hashing import hash_strings
from beam_ssj.steps.own_rows import RowFields

GROUP = "group"  # the column of `Groups.key`, in a batch of a user's own rows
_NEEDS_NO_ESCAPE = r"^[ !#-\[\]-~]*$"  # in JSON


def field_names(groups: Groups) -> tuple[str, ...]:
    """Names the fields that a reader must carry for these groups."""
    named = (field.split(",") for field in groups.fields if isinstance(field, str))
    return tuple(name for names in named for name in names)


def come_in_batches(
    rows: beam.PCollection, fields: RowFields, groups: Groups, *further: str
) -> bool:
    """Tells whether a reader's batches have the documents, their groups and any further fields."""
    has_functions = any(map(callable, groups.fields))
    return not has_functions and fields.take_batches_of(rows, *field_names(groups), *further)


def salts_of(documents: pa.Table, groups: Groups) -> Array | None:
    """Gives each document's salt, or None without groups."""
    if not groups.fields:
        return None
    if GROUP in documents.column_names:
        return hash_strings(documents[GROUP])
    return hash_strings(_keys_of_fields(documents, groups))


def _keys_of_fields(documents: pa.Table, groups: Groups) -> pa.Array:
    """Gives `Groups.key` of a reader's documents. Most values need no call for each row."""
    names = field_names(groups)
    columns = [single_chunk(documents[FIELD_PREFIX + name]) for name in names]
    opening, between, closing, nothing = pa.array(['["', '", "', '"]', ""], pa.large_string())
    joined = pc.binary_join_element_wise(*columns, between)
    keys = pc.binary_join_element_wise(opening, joined, closing, nothing)
    plain = [
        flags(pc.match_substring_regex(each, _NEEDS_NO_ESCAPE).fill_null(False)) for each in columns
    ]
    is_other = ~np.logical_and.reduce(plain)
    others = list(zip(*(each.filter(is_other).to_pylist() for each in columns), strict=True))
    known = {row: groups.key(dict(zip(names, row, strict=True))) for row in set(others)}
    return pc.replace_with_mask(keys, is_other, pa.array(map(known.get, others), keys.type))
